/* gpu/coding/claims.h: lists the clusters that are coded along tracks. Each hit of each track is a claim on its
 * cluster, and the first claim wins, so that a shared cluster is coded once. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/runtime/launch.h"

/* Marks a claim to drop a cluster, which loses to any claim to keep it. */
#define DROPPING_CLAIM (1U << 31)

typedef struct {
    trk_store store;
    const fitted_track *fitted; /* NULL unless clusters are to be dropped */
    uint32_t *first_claim;      /* by track, in the final order; sizes, until they are scanned */
    uint32_t *claimed;          /* by claim: its measurement */
    uint32_t *winners;          /* by measurement; all ones at first */
    uint32_t *winners_before;   /* by claim */
    uint32_t *tracked;          /* out: the measurements that were won and are kept */
    uint32_t *tracked_offset;   /* out, by event */
} claim_args;

typedef claim_args count_claims_args, make_claims_args, judge_claim_args, list_tracked_args, offset_tracked_args;

TRK_KERNEL void count_claims(const claim_args *a, uint32_t index)
{
    const stored_track *track = &a->store.tracks[index];
    const uint32_t place = final_place(&a->store.track_index, track->place);
    const uint32_t later_hits = a->store.later ? a->store.later[place].hit_count : 0;
    a->first_claim[place] = track->is_left_out ? 0 : track->hit_count + later_hits;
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
    const trk_store *store = &a->store;
    const stored_track *track = &store->tracks[index];
    const uint32_t place = final_place(&store->track_index, track->place), first_leg = track->hit_count;
    const uint32_t first = a->first_claim[place], count = a->first_claim[place + 1] - first;
    if (count == 0)
        return;
    const bool keeps_all = !a->fitted || !a->fitted[place].good; /* a failed fit proves nothing */
    const uint32_t kept = keeps_all ? count : is_too_soft_to_keep(&a->fitted[place]) ? 0 : first_leg;
    FOR_LANES (k, 0, count) {
        const uint32_t measurement = k < first_leg ? store->hits[track->first_hit + k]
                                                   : store->later_hits[store->later[place].first_hit + k - first_leg];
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
