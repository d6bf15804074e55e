/* gpu/join/join.h: makes one track of the pieces that different passes have found before and after a kink. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/collect/store.h"

/* Does nothing unless a displaced pass follows kinks. */
void join_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store);
