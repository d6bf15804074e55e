/* gpu/spacepoints/spacepoints.h: builds the layers' grids, and thins them between passes. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/seeding/seed.h"
#include "gpu/spacepoints/stereo_point.h"

typedef struct {
    trk_grid grid;
    trk_point *spare; /* thinning moves the points back and forth between two buffers */
} trk_spacepoints;

trk_spacepoints spacepoints_run(const trk_batch *batch, const trk_measurements *measurements);
void spacepoints_thin(const trk_batch *batch, trk_spacepoints *points, const uint32_t *uses);

/* The grid in which a pass seeds if it makes stereo points, of the strips that its own grid still has. */
trk_grid spacepoints_pair_strips(const trk_batch *batch, const search_space *space,
                                 const trk_measurements *measurements, stereo_points *stereo);
