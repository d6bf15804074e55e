/* gpu/ckf/ckf.h: the combinatorial Kalman filter. It gives one candidate for each seed, in the same order. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/clustering/measurement.h"
#include "gpu/seeding/seed.h"

trk_candidates ckf_run(const trk_batch *batch, const search_space *space, const trk_measurements *measurements,
                       const trk_seeds *seeds);
