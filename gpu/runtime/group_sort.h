/* gpu/runtime/group_sort.h: a group sorts any number of keys in place. It begins and ends with a barrier. */
#pragma once

#include "gpu/runtime/portable.h"

#ifdef __CUDACC__

/* Bitonic, in the form whose comparisons all point one way, so that the missing keys up to a power of two need no room.
 */
TRK_FUNCTION void group_sort(uint64_t *keys, uint32_t count)
{
    group_barrier();
    for (uint32_t span = 2; span / 2 < count; span *= 2)
        for (uint32_t stride = span / 2; stride > 0; stride /= 2) {
            const uint32_t mask = stride == span / 2 ? span - 1 : stride;
            FOR_LANES (i, 0, count) {
                const uint32_t j = i ^ mask;
                if (j > i && j < count && keys[j] < keys[i]) {
                    const uint64_t low = keys[j];
                    keys[j] = keys[i];
                    keys[i] = low;
                }
            }
            group_barrier(); /* the next stride pairs keys that other lanes have just moved */
        }
}

#else

/* Shell sort: most calls have a few dozen keys, and none may allocate. */
TRK_FUNCTION void group_sort(uint64_t *keys, uint32_t count)
{
    for (uint32_t gap = count; gap > 1;) {
        gap = gap < 12 ? 1 : (uint32_t)((uint64_t)gap * 5 / 13) | 1;
        for (uint32_t i = gap; i < count; i++) {
            const uint64_t key = keys[i];
            uint32_t j = i;
            for (; j >= gap && keys[j - gap] > key; j -= gap)
                keys[j] = keys[j - gap];
            keys[j] = key;
        }
    }
}

#endif
