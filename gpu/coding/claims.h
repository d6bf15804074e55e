/* gpu/coding/claims.h: lists the clusters that are coded along tracks. Each hit of each track is a claim on its
 * cluster, and the first claim wins, so that a shared cluster is coded once. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/runtime/launch.h"

/* Marks a claim to drop a cluster, which loses to any claim to keep it. */
#define DROPPING_CLAIM (1U << 31)

typedef struct {
    bool drops;
    trk_store store;
    trk_fitted fitted;
    uint32_t *first_claim;    /* by track; sizes, until they are scanned */
    uint32_t *claimed;        /* by claim: its measurement */
    uint32_t *winners;        /* by measurement; all ones at first */
    uint32_t *winners_before; /* by claim */
    uint32_t *tracked;        /* out: the measurements that were won and are kept */
    uint32_t *tracked_offset; /* out, by event */
} claim_args;

typedef claim_args count_claims_args, make_claims_args, judge_claim_args, list_tracked_args, offset_tracked_args;

TRK_KERNEL void count_claims(const claim_args *a, uint32_t track)
{
    a->first_claim[track] = a->fitted.tracks[track].good ? all_hits_of(&a->fitted.tracks[track]) : 0;
}
TRK_EACH(count_claims, SHAPE_LIGHT)

TRK_INLINE bool is_too_soft_to_keep(const fitted_track *track)
{
    const float softest = 0.05f; /* GeV of pT */
    const int theta = 3, q_over_p = 4;
    return trk_sin(track->parameters[theta]) < softest * fabsf(track->parameters[q_over_p]);
}

TRK_KERNEL void make_claims(const claim_args *a, uint32_t index)
{
    const fitted_track *track = &a->fitted.tracks[index];
    const uint32_t first = a->first_claim[index], count = a->first_claim[index + 1] - first;
    if (count == 0)
        return;
    const uint32_t kept = !a->drops ? count : is_too_soft_to_keep(track) ? 0 : track->found_hits;
    FOR_LANES (k, 0, count) {
        const uint32_t measurement = measurement_of(&a->store, &a->fitted, track, k);
        a->claimed[first + k] = measurement;
        atomic_min(&a->winners[measurement], (first + k) | (k < kept ? 0 : DROPPING_CLAIM));
    }
}
TRK_EACH_GROUP(make_claims, SHAPE_MODULE)

TRK_KERNEL void judge_claim(const claim_args *a, uint32_t claim)
{
    a->winners_before[claim] = a->winners[a->claimed[claim]] == claim;
}
TRK_EACH(judge_claim, SHAPE_LIGHT)

TRK_KERNEL void list_tracked(const claim_args *a, uint32_t claim)
{
    if (a->winners_before[claim + 1] > a->winners_before[claim])
        a->tracked[a->winners_before[claim]] = a->claimed[claim];
}
TRK_EACH(list_tracked, SHAPE_LIGHT)

TRK_KERNEL void offset_tracked(const claim_args *a, uint32_t event)
{
    const uint32_t first_track = a->store.track_index.group_count[event * a->store.passes];
    a->tracked_offset[event] = a->winners_before[a->first_claim[first_track]];
}
TRK_EACH(offset_tracked, SHAPE_LIGHT)
