/* gpu/clustering/clustering.h: from the batch's input to its measurements. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"

/* `links` is NULL, or has room for each input cell's measurement. */
trk_measurements clustering_run(const trk_batch *batch, const batch_input *input, uint32_t *links);
