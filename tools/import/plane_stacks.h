/* tools/import/plane_stacks.h: a telescope's planes may share one volume and layer in ACTS and detray, which navigate
 * by surfaces. Here each must be a layer. */
#pragma once

#include "tools/import/geometry.h"

/* Where the modules of a layer form several planes, one behind the other, each plane gets the next free layer number
 * of its volume. Barrels, staggered discs and stereo pairs stay whole. */
trk_status split_plane_stacks(geometry *g, trk_error *error);
