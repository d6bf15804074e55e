/* gpu/geometry/cylinders.h: the cylinders among the layers, which come first and in the order of r. A TPC's pad rows
 * and the chambers beyond are those between two radii that the configuration gives. */
#pragma once

#include "gpu/geometry/navigation.h"

typedef struct {
    int32_t begin, end;
} layer_range;

TRK_INLINE uint32_t cylinder_count(const trk_geometry *g)
{
    return shape_end(g->layer_counts, SURFACE_CYLINDER);
}

TRK_INLINE layer_range cylinders_between(const trk_geometry *g, float r_min, float r_max)
{
    const layer_range range = {first_layer_above(g, SURFACE_CYLINDER, r_min),
                               first_layer_above(g, SURFACE_CYLINDER, r_max)};
    return range;
}

/* Whether that range has the layers `step` below and above this one, without searching for its ends. */
TRK_INLINE bool has_cylinders_around(const trk_geometry *g, uint32_t layer, uint32_t step, float r_min, float r_max)
{
    return layer >= step && layer + step < cylinder_count(g) && g->layers[layer - step].position > r_min &&
           g->layers[layer + step].position <= r_max;
}

TRK_INLINE bool range_has(layer_range range, int32_t layer)
{
    return layer >= range.begin && layer < range.end;
}
