/* gpu/seeding/settle.h: hands seeds of stereo points to the CKF, which knows only measurements. It gets the pass's own
 * grid, and behind that, where no window reaches, each seed's hits at the places that its helix gives them. */
#pragma once

#include "gpu/runtime/launch.h"
#include "gpu/seeding/seed.h"
#include "gpu/spacepoints/stereo_point.h"

enum { SETTLED_POINTS = 2 * TRK_SEED_HITS }; /* room for each seed */

typedef struct {
    trk_grid grid, stereo_grid;
    const stereo_point *stereo;
    trk_seeds seeds;   /* their points change */
    trk_point *points; /* out */
} settle_args;

typedef settle_args copy_point_args, settle_seed_args;

TRK_KERNEL void copy_point(const settle_args *a, uint32_t i)
{
    a->points[i] = a->grid.points[i];
}
TRK_EACH(copy_point, SHAPE_LIGHT)

TRK_KERNEL void settle_seed(const settle_args *a, uint32_t index)
{
    trk_seed *seed = &a->seeds.items[index];
    const trk_point *points = a->stereo_grid.points;
    trk_point ends[2];
    slide_doublet(a->stereo, &points[seed->points[0]], &points[seed->points[seed_is_pair(seed) ? 1 : 2]], ends);
    const prompt_course course = course_through(ends);
    for (uint32_t k = 0; k < TRK_SEED_HITS && seed->points[k] != TRK_NONE; k++) {
        trk_point p = points[seed->points[k]];
        slide_point(a->stereo, &p, course.curvature, course.slope);
        const uint32_t *measurements = a->stereo[p.measurement].measurements;
        const uint32_t place = seed->points[k] = a->grid.count.capacity + index * SETTLED_POINTS + 2 * k;
        const uint8_t flags = p.flags;
        p.measurement = measurements[0];
        p.flags = measurements[1] == TRK_NONE ? flags : (uint8_t)(flags | POINT_FIRST_STRIP);
        a->points[place] = p;
        p.measurement = measurements[1];
        p.flags = (uint8_t)(flags | POINT_SECOND_STRIP);
        a->points[place + 1] = p;
    }
}
TRK_EACH(settle_seed, SHAPE_LIGHT)
