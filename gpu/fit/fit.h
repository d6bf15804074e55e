/* gpu/fit/fit.h: fits every stored track. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/step.h"

trk_fitted fit_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store);

/* Fills the fit's columns of the results. */
void fit_write(const trk_batch *batch, const trk_fitted *fitted, batch_work *work);
