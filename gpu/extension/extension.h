/* gpu/extension/extension.h: follows stored tracks into the outer layers, and takes in tracks that were found
 * elsewhere.
 */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/fit/fitted.h"
#include "gpu/kalman/transport.h"
#include "gpu/spacepoints/grid.h"

/* Fills an empty store. Returns each track's given state. */
trk_state *given_store(const trk_batch *batch, const given_input *given, const trk_measurements *measurements,
                       const trk_store *store);

/* Adds outer hits to the store's tracks. Each starts from its state in `given`, or from its own hits if that is NULL.
 */
void extension_run(const trk_batch *batch, const trk_measurements *measurements, const trk_grid *grid, trk_state *given,
                   const trk_store *store);

/* Gives one row for each given track. */
trk_fitted given_fit(const trk_batch *batch, const given_input *given, const trk_state *states,
                     const trk_measurements *measurements, const trk_store *store);
