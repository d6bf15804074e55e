/* gpu/spacepoints/thin.h: takes the measurements that tracks have used out of the grid, and keeps the rest in order. */
#pragma once

#include "gpu/runtime/launch.h"
#include "gpu/spacepoints/grid.h"

typedef struct {
    trk_geometry geometry;
    const uint32_t *uses; /* by measurement */
    trk_grid grid;        /* its offsets and counts change in place */
    uint32_t *kept_before;
    trk_point *kept; /* out */
} thin_args;

typedef thin_args flag_unused_args, move_unused_args, shift_bin_args;

TRK_KERNEL void flag_unused(const thin_args *a, uint32_t i)
{
    const trk_point *p = &a->grid.points[i];
    const bool unused = a->uses[p->measurement] < USE_WHOLE;
    a->kept_before[i] = unused;
    if (!unused)
        atomic_add(grid_row_count(&a->geometry, &a->grid, p), ~0U);
}
TRK_EACH(flag_unused, SHAPE_LIGHT)

TRK_KERNEL void move_unused(const thin_args *a, uint32_t i)
{
    if (a->kept_before[i + 1] != a->kept_before[i])
        a->kept[a->kept_before[i]] = a->grid.points[i];
}
TRK_EACH(move_unused, SHAPE_LIGHT)

TRK_KERNEL void shift_bin(const thin_args *a, uint32_t bin)
{
    a->grid.bin_offset[bin] = a->kept_before[a->grid.bin_offset[bin]];
}
TRK_EACH(shift_bin, SHAPE_LIGHT)
