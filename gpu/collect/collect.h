/* gpu/collect/collect.h: gathers each pass's tracks and seeds in the store. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/collect/store.h"
#include "gpu/seeding/seed.h"

trk_count stored_tracks(const trk_batch *batch, const trk_store *store);

/* Takes room for the later legs of as many tracks and hits as the store can hold. */
void open_later_legs(const trk_batch *batch, trk_store *store);

void store_tracks(const trk_batch *batch, const trk_store *store, int pass, const trk_candidates *candidates);

/* `candidates` is NULL if the seeds were not followed. */
void store_seeds(const trk_batch *batch, const trk_store *store, int pass, const trk_seeds *seeds, const trk_grid *grid,
                 const trk_measurements *measurements, const trk_candidate *candidates);
