/* gpu/seeding/seeding.h: finds one pass's seeds in its grid. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/seeding/seed.h"

/* With stereo points, the space's grid gets further points, which the seeds name. */
trk_seeds seeding_run(const trk_batch *batch, search_space *space, const trk_measurements *measurements, int pass);
