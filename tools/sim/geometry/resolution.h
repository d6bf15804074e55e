/* tools/sim/geometry/resolution.h: measures a module's resolution with the simulator's own charge sharing. */
#pragma once

#include "model/detector.h"
#include "tools/sim/vector.h"

#include <stdbool.h>

/* Sets `resolution` to the rms error of a cluster's weighted mean, for stiff tracks from the beam spot that are spread
 * evenly in eta and phi, or that run along `beam_axis` unless that is 0. Clusters that the module's edge cuts short are
 * left out. False if memory ran out. */
bool sim_measure_resolution(trk_module *module, const trk_beam_spot *beam, dvec beam_axis, uint64_t seed);
