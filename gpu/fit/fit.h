/* gpu/fit/fit.h: fits every stored track. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/fit/fitted.h"

trk_fitted fit_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store);
