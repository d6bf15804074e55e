/* gpu/seeding/seeding.h: finds one pass's seeds in its grid. */
#pragma once

#include "gpu/seeding/seed.h"

trk_seeds seeding_run(const trk_batch *batch, const search_space *space, int pass);
