/* tests/gpu/flood_fill.h: clustering done plainly, on a picture of each module, in double. */
#pragma once

#include "model/events.h"
#include "model/results.h"

/* The measurements, their order and the cell links must all be those that a flood fill gives. */
void assert_clusters(const trk_detector *detector, const trk_events *events, const trk_results *results);
