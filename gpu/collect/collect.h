/* gpu/collect/collect.h: gathers each pass's tracks, and in the end lays the results out as columns. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/fit/fitted.h"
#include "gpu/seeding/seed.h"

trk_store store_open(const trk_batch *batch, uint32_t measurement_capacity);
trk_count stored_tracks(const trk_batch *batch, const trk_store *store);
void store_tracks(const trk_batch *batch, const trk_store *store, int pass, const trk_candidates *candidates);

/* `candidates` is NULL if the seeds were not followed. */
void store_seeds(const trk_batch *batch, const trk_store *store, int pass, const trk_seeds *seeds, const trk_grid *grid,
                 const trk_measurements *measurements, const trk_candidate *candidates);
void store_close(const trk_batch *batch, const trk_store *store);

/* Returns columns on the device, whose lengths go to the batch's control block. `fitted` is zeroed if there was no fit.
 */
trk_results collect_output(const trk_batch *batch, const batch_input *input, const trk_measurements *measurements,
                           const trk_store *store, const trk_fitted *fitted, uint32_t *links);
