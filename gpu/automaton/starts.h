/* gpu/automaton/starts.h: makes a seed of each point at which a long enough chain begins. Seeds keep the grid's order,
 * by event, row, phi and z, so they are the same in every run, and neighbouring threads walk the same rows. */
#pragma once

#include "gpu/automaton/links.h"

typedef struct {
    search_space space;
    const point_links *links;
    uint32_t *starts_before; /* by point */
    trk_seeds out;
} starts_args;

typedef starts_args flag_start_args, list_start_args, offset_starts_args;

TRK_KERNEL void flag_start(const starts_args *a, uint32_t i)
{
    int length = 0;
    if (a->links[i].down == TRK_NONE)
        for (uint32_t point = i; point != TRK_NONE && length < a->space.pass.chain_min; point = a->links[point].up)
            length++;
    a->starts_before[i] = length == a->space.pass.chain_min;
}
TRK_EACH(flag_start, SHAPE_LIGHT)

TRK_KERNEL void list_start(const starts_args *a, uint32_t i)
{
    if (a->starts_before[i + 1] == a->starts_before[i])
        return;
    trk_seed seed;
    memset(&seed, 0, sizeof seed);
    for (uint32_t k = 0, point = i; k < TRK_SEED_HITS; k++) {
        seed.points[k] = point;
        point = point == TRK_NONE ? point : a->links[point].up;
    }
    a->out.items[a->starts_before[i]] = seed;
}
TRK_EACH(list_start, SHAPE_LIGHT)

TRK_KERNEL void offset_starts(const starts_args *a, uint32_t event)
{
    a->out.event_offset[event] = a->starts_before[grid_first_point(&a->space.geometry, &a->space.grid, event)];
}
TRK_EACH(offset_starts, SHAPE_LIGHT)
