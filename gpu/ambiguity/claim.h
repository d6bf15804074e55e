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
    const uint32_t *uses;      /* by measurement: not 0 if a track of an earlier pass has it */
    uint32_t *users;           /* out, zeroed: the candidates still in the running that have each measurement */
} claim_args;

enum { FEWEST_OWN_HITS = 3 }; /* which fix a helix */

typedef claim_args claim_hits_args, count_losses_args;

TRK_KERNEL void claim_hits(const claim_args *a, uint32_t index)
{
    trk_candidate *candidate = &a->candidates.items[index];
    if (candidate->fate == TRK_SEED_KEPT && candidate->hit_count < a->config.min_measurements)
        judge_candidate(candidate, PASS_too_short);
    if (candidate->fate != TRK_SEED_KEPT)
        return;
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    for (uint32_t i = 0; i < candidate->hit_count; i++)
        atomic_max64(&a->claims[hit_measurement(hits[i])], claim_of(candidate, index));
}
TRK_EACH(claim_hits, SHAPE_LIGHT)

TRK_KERNEL void count_losses(const claim_args *a, uint32_t index)
{
    const int borrowed_per_own = 2; /* at most: more keeps more tracks of a jet, and more duplicates */
    trk_candidate *candidate = &a->candidates.items[index];
    if (candidate->fate != TRK_SEED_KEPT)
        return;
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    int lost = 0, borrowed = 0;
    for (uint32_t i = 0; i < candidate->hit_count; i++) {
        const uint32_t measurement = hit_measurement(hits[i]);
        if (a->uses[measurement] > 0 ||
            (a->claims[measurement] != claim_of(candidate, index) && is_common_ground(hits[i], a->config.max_shared)))
            borrowed++;
        else
            lost += a->claims[measurement] != claim_of(candidate, index);
    }
    /* A slow particle's clusters all look merged, so it takes hits of its own to be a second particle. */
    const int own = candidate->hit_count - lost - borrowed;
    if ((float)lost > a->config.max_lost * (float)(lost + own) ||
        (borrowed > 0 && (own < FEWEST_OWN_HITS || borrowed_per_own * own < borrowed))) {
        candidate->fate = TRK_SEED_AMBIGUOUS;
        return;
    }
    for (uint32_t i = 0; i < candidate->hit_count; i++)
        atomic_add(&a->users[hit_measurement(hits[i])], 1);
}
TRK_EACH(count_losses, SHAPE_LIGHT)
