/* gpu/clustering/conditions.h: sums repeated cells into the first of them, and drops the dead, the faint
 * and those of bad events. */
#pragma once

#include "gpu/clustering/cells.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    trk_cells cells;
    const uint32_t *faults;
    float *activation; /* out: the sum, or CELL_DROPPED */
} apply_conditions_args;

TRK_INLINE bool cell_is_dead(const trk_geometry *g, const trk_conditions *own, uint32_t channels)
{
    if (own->dead_cell_count == 0 || own->dead_cell_count == TRK_NONE)
        return own->dead_cell_count != 0;
    const uint32_t *dead = g->dead_cells + own->first_dead_cell;
    return dead[owner_of(dead, own->dead_cell_count, channels)] == channels;
}

TRK_KERNEL void apply_conditions(const apply_conditions_args *a, uint32_t i)
{
    const uint64_t key = a->cells.key[i];
    if ((i > 0 && a->cells.key[i - 1] == key) || a->faults[cell_slot(key) / a->geometry.sensor_count] != TRK_NONE) {
        a->activation[i] = CELL_DROPPED;
        return;
    }
    float sum = a->cells.activation[i];
    for (uint32_t j = i + 1; j < *a->cells.count.value && a->cells.key[j] == key; j++)
        sum += a->cells.activation[j];
    const trk_conditions *own = &a->geometry.conditions[cell_slot(key) % a->geometry.sensor_count];
    const bool kept = sum >= own->threshold && !cell_is_dead(&a->geometry, own, (uint32_t)key);
    a->activation[i] = kept ? least(sum, 1e20f) : CELL_DROPPED; /* the bound keeps a cluster's sums finite */
}
TRK_EACH(apply_conditions, SHAPE_LIGHT)
