/* gpu/alignment/alignment.h: sums the normal equations of an alignment. It is no stage: the fit calls it, while its
 * steps are still there. Nothing after that can halt a batch, so no track counts twice. */
#pragma once

#include "gpu/alignment/table.h"
#include "gpu/fit/filter.h"

void alignment_add_tracks(const trk_batch *batch, const fit_track_args *fit);

/* Lays the table out at the end of the pool, in at most half of it, and leaves in `*pool_bytes` what is left. */
trk_status alignment_place_table(char *pool, size_t *pool_bytes, uint32_t modules, alignment_table *table,
                                 trk_error *error);
