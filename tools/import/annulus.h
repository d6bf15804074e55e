/* tools/import/annulus.h: ACTS's annulus, as a fanned module. Its surface has its origin at the strips' focus, and the
 * coordinates r and phi. The module's v runs outwards along the middle strip and u along phi, so its w is ACTS's -z. */
#pragma once

#include "tools/import/geometry.h"

/* The order of the bounds, in ACTS and in detray. The radii are around the origin, which is given in the frame that is
 * turned by the average phi; the two other angles count from that too. */
enum {
    ANNULUS_MIN_R,
    ANNULUS_MAX_R,
    ANNULUS_MIN_PHI,
    ANNULUS_MAX_PHI,
    ANNULUS_AVERAGE_PHI,
    ANNULUS_ORIGIN_X,
    ANNULUS_ORIGIN_Y,
    ANNULUS_BOUNDS
};

/* `module` comes placed as ACTS's surface is. */
trk_status annulus_set_outline(trk_module *module, module_notes *notes, const double bounds[ANNULUS_BOUNDS],
                               trk_error *error);

/* Makes the outline follow a grid of cells, along phi (axis 0) or r (axis 1). That along r changes fan_radius. */
trk_status annulus_follow_grid(trk_module *module, module_notes *notes, int axis, const double range[2],
                               trk_error *error);
