/* gpu/ambiguity/ambiguity.h: decides which of a pass's candidates stay. Their fates tell. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/batch.h"

/* `uses` is the store's. */
void ambiguity_run(const trk_batch *batch, const trk_candidates *candidates, const uint32_t *uses,
                   uint32_t measurement_capacity);

/* Its first step alone, for a finder that settles the rest itself. Returns each measurement's highest claim. */
const uint64_t *ambiguity_claim(const trk_batch *batch, const trk_candidates *candidates,
                                uint32_t measurement_capacity);
