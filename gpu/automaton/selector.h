/* gpu/automaton/selector.h: each tracklet keeps the clusters for which the resolver has found it the best claimant, and
 * stays in the running if they are enough for its momentum. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf;
    trk_automaton_config config;
    trk_candidates candidates; /* their hits and fates change */
    const uint64_t *claims;    /* by measurement */
} select_tracklet_args;

TRK_INLINE uint32_t clusters_needed(const trk_automaton_config *config, float q_over_pt)
{
    return (uint32_t)(fabsf(q_over_pt) * config->softest_pt > 1 ? config->min_clusters_softest
                      : fabsf(q_over_pt) * config->soft_pt > 1  ? config->min_clusters_soft
                                                                : config->min_clusters);
}

TRK_KERNEL void select_tracklet(const select_tracklet_args *a, uint32_t index)
{
    trk_candidate *candidate = &a->candidates.items[index];
    if (candidate->fate != TRK_SEED_KEPT)
        return;
    const uint32_t needed = clusters_needed(&a->config, candidate->last.q_over_pt);
    uint32_t *hits = candidate_hits(&a->candidates, index), kept = 0;
    for (uint32_t k = 0; k < candidate->hit_count; k++)
        if (a->claims[hits[k]] == claim_of(candidate, index))
            hits[kept++] = hits[k];
    if (kept < needed) {
        candidate->fate = TRK_SEED_AMBIGUOUS;
        if (candidate->hit_count < needed)
            judge_candidate(candidate, PASS_too_short);
        return;
    }
    candidate->hit_count = (uint16_t)kept;
    candidate->last = helix_arriving(chord_end(&a->ckf, hits + kept - 1, -1, kept),
                                     measurement_position(&a->ckf, hits[kept - 1]), &candidate->last);
}
TRK_EACH(select_tracklet, SHAPE_SEARCH)
