/* gpu/geometry/cylinders.h: the cylinder layers between two radii, as the configuration chooses pad rows and chambers.
 */
#pragma once

#include "gpu/geometry/navigation.h"

typedef struct {
    int32_t begin, end;
} layer_range;

TRK_INLINE layer_range cylinders_between(const trk_geometry *g, float r_min, float r_max)
{
    const layer_range range = {first_layer_above(g, 0, g->layer_counts.cylinders, r_min),
                               first_layer_above(g, 0, g->layer_counts.cylinders, r_max)};
    return range;
}

TRK_INLINE bool range_has(layer_range range, int32_t layer)
{
    return layer >= range.begin && layer < range.end;
}
