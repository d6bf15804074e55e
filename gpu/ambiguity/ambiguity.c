#include "gpu/ambiguity/ambiguity.h"

#include "gpu/ambiguity/claim.h"
#include "gpu/ambiguity/greedy.h"

const uint64_t *ambiguity_claim(const trk_batch *batch, const trk_candidates *candidates, uint32_t measurement_capacity)
{
    const claim_args claim = {.config = batch->config->ambiguity,
                              .candidates = *candidates,
                              .claims = ARENA_ZEROS(batch->stream, uint64_t, measurement_capacity)};
    launch_claim_hits(batch->stream, candidates->count, &claim);
    return claim.claims;
}

void ambiguity_run(const trk_batch *batch, const trk_candidates *candidates, const uint32_t *uses,
                   uint32_t measurement_capacity)
{
    trk_stream *stream = batch->stream;
    const trk_ambiguity_config *config = &batch->config->ambiguity;
    const size_t scratch = arena_save(stream);
    const claim_args claim = {*config, *candidates, ARENA_ZEROS(stream, uint64_t, measurement_capacity), uses,
                              ARENA_ZEROS(stream, uint32_t, measurement_capacity)};
    launch_claim_hits(stream, candidates->count, &claim);
    launch_count_losses(stream, candidates->count, &claim);

    const resolve_event_args greedy = {
        .max_shared = (uint32_t)config->max_shared,
        .candidates = *candidates,
        .faults = batch->faults,
        .users = claim.users,
        .highest = ARENA_ZEROS(stream, uint64_t, measurement_capacity),
        .ranks = ARENA_NEW(stream, uint64_t, candidates->count.capacity),
    };
    launch_resolve_event(stream, exactly(batch->plan.events), &greedy);
    arena_restore(stream, scratch);
}
