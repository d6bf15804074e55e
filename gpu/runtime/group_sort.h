/* gpu/runtime/group_sort.h: a group sorts any number of keys in place. It begins and ends with a barrier. A wide key
 * has a constant number of words, of which the first counts most. */
#pragma once

#include "gpu/runtime/portable.h"

/* Puts two keys in order; true if they were not. */
TRK_INLINE bool order_keys(uint64_t *low, uint64_t *high, uint32_t words)
{
    bool swaps = false;
    TRK_UNROLL
    for (uint32_t k = words; k-- > 0;)
        swaps = high[k] < low[k] || (high[k] == low[k] && swaps);
    if (!swaps)
        return false;
    TRK_UNROLL
    for (uint32_t k = 0; k < words; k++) {
        const uint64_t word = low[k];
        low[k] = high[k];
        high[k] = word;
    }
    return true;
}

#ifdef __CUDACC__

/* Bitonic, in the form whose comparisons all point one way, so that the missing keys up to a power of two need no room.
 */
TRK_INLINE void group_sort_wide(uint64_t *keys, uint32_t count, uint32_t words)
{
    group_barrier();
    for (uint32_t span = 2; span / 2 < count; span *= 2)
        for (uint32_t stride = span / 2; stride > 0; stride /= 2) {
            const uint32_t mask = stride == span / 2 ? span - 1 : stride;
            FOR_LANES (i, 0, count) {
                const uint32_t j = i ^ mask;
                if (j > i && j < count)
                    order_keys(keys + (size_t)i * words, keys + (size_t)j * words, words);
            }
            group_barrier(); /* the next stride pairs keys that other lanes have just moved */
        }
}

#else

/* Shell sort: most calls have a few dozen keys, and none may allocate. */
TRK_INLINE void group_sort_wide(uint64_t *keys, uint32_t count, uint32_t words)
{
    for (uint32_t gap = count; gap > 1;) {
        gap = gap < 12 ? 1 : (uint32_t)((uint64_t)gap * 5 / 13) | 1;
        for (size_t i = gap; i < count; i++)
            for (size_t j = i; j >= gap && order_keys(keys + (j - gap) * words, keys + j * words, words);)
                j -= gap;
    }
}

#endif

TRK_FUNCTION void group_sort(uint64_t *keys, uint32_t count)
{
    group_sort_wide(keys, count, 1);
}
