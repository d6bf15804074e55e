/* gpu/clustering/cells.h: the batch's cells as keys that sort by event, module, channel1 and channel0.
 * No channel is 65535, so a neighbour's key is a plain sum that never lands in another row or module. */
#pragma once

#include "gpu/batch.h"

#define CELL_ROW ((uint64_t)1 << 16)
#define CELL_DROPPED (-1.f) /* in place of an activation */

typedef struct {
    uint64_t *key;
    float *activation;
    trk_count count;
} trk_cells;

/* A slot is a module in one event. */
TRK_INLINE uint64_t cell_key(uint32_t slot, uint32_t channel0, uint32_t channel1)
{
    return (uint64_t)slot << 32 | channel1 << 16 | channel0;
}

TRK_INLINE uint32_t cell_slot(uint64_t key)
{
    return (uint32_t)(key >> 32);
}

TRK_INLINE uint32_t cell_channel(uint64_t key, int axis)
{
    return (uint32_t)(key >> 16 * axis) & 0xffff;
}

TRK_INLINE bool cell_is_gas(const trk_geometry *g, uint64_t key)
{
    if (g->gas_count == g->sensor_count)
        return true;
    return is_gas(&g->clouds[cell_slot(key) % g->sensor_count]);
}

/* The first cell before `end` whose key is at least `key`, or `end`. Gallops, as it is mostly a few cells back. */
TRK_INLINE uint32_t first_cell_from(const uint64_t *keys, uint32_t end, uint64_t key)
{
    uint32_t stride = 1;
    for (; stride <= end && keys[end - stride] >= key; stride *= 2)
        end -= stride;
    while (stride /= 2)
        if (stride <= end && keys[end - stride] >= key)
            end -= stride;
    return end;
}

/* Likewise forwards: the first cell after `start` and before `end` whose key is at least `key`, or `end`. */
TRK_INLINE uint32_t first_cell_after(const uint64_t *keys, uint32_t start, uint32_t end, uint64_t key)
{
    uint32_t stride = 1;
    for (; start + stride < end && keys[start + stride] < key; stride *= 2)
        start += stride;
    while (stride /= 2)
        if (start + stride < end && keys[start + stride] < key)
            start += stride;
    return start + 1;
}
