/* gpu/ambiguity/claim.h: each measurement goes to the best-scored candidate that has it, and candidates that lose too
 * many drop out. Without this, a true track that several false ones borrow from has the highest shared fraction. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/runtime/launch.h"
#include "model/config.h"

typedef struct {
    trk_ambiguity_config config;
    trk_candidates candidates; /* their fates change */
    uint64_t *claims;          /* by measurement, zeroed */
    uint32_t *users;           /* out, zeroed: the candidates still in the running that have each measurement */
} claim_args;

typedef claim_args claim_hits_args, count_losses_args;

TRK_KERNEL void claim_hits(const claim_args *a, uint32_t index)
{
    trk_candidate *candidate = &a->candidates.items[index];
    if (candidate->fate == TRK_SEED_KEPT && candidate->hit_count < a->config.min_measurements)
        candidate->fate = TRK_SEED_NO_TRACK;
    if (candidate->fate != TRK_SEED_KEPT)
        return;
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    for (uint32_t i = 0; i < candidate->hit_count; i++)
        atomic_max64(&a->claims[hit_measurement(hits[i])], claim_of(candidate, index));
}
TRK_EACH(claim_hits, SHAPE_LIGHT)

TRK_KERNEL void count_losses(const claim_args *a, uint32_t index)
{
    trk_candidate *candidate = &a->candidates.items[index];
    if (candidate->fate != TRK_SEED_KEPT)
        return;
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    int lost = 0;
    for (uint32_t i = 0; i < candidate->hit_count; i++)
        lost += a->claims[hit_measurement(hits[i])] != claim_of(candidate, index);
    if ((float)lost > a->config.max_lost * (float)candidate->hit_count) {
        candidate->fate = TRK_SEED_AMBIGUOUS;
        return;
    }
    for (uint32_t i = 0; i < candidate->hit_count; i++)
        atomic_add(&a->users[hit_measurement(hits[i])], 1);
}
TRK_EACH(count_losses, SHAPE_LIGHT)
