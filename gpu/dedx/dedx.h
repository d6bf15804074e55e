/* gpu/dedx/dedx.h: each stored track's dE/dx, and the mass that it is to be fitted with. Both come from the hits alone,
 * so the fit runs once. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/collect/store.h"
#include "gpu/dedx/ionisation.h"

/* In the tracks' final order. */
const trk_ionisation *dedx_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store);
