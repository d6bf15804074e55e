/* gpu/ambiguity/greedy.h: of the tracks that share too many measurements, evicts the one with the highest shared
 * fraction, then the lowest p-value, then the highest index, and repeats.
 *
 * A track's rank falls only when a neighbour is evicted, and never rises. So a track that outranks all its neighbours
 * is evicted before any of them, whatever happens elsewhere, and evicting all such tracks at once gives exactly the
 * sequential result. One group resolves one event. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/math/p_value.h"
#include "gpu/runtime/launch.h"

typedef struct {
    uint32_t max_shared;
    trk_candidates candidates; /* their fates change */
    const uint32_t *faults;
    uint32_t *users;   /* by measurement */
    uint64_t *highest; /* by measurement, zeroed: the highest rank among its users */
    uint64_t *ranks;   /* by candidate; 0 for one that cannot be evicted any more */
} resolve_event_args;

/* A rank is 16 bits of fraction, which tell any two with denominators below 256 apart, 26 of -log p, and 22 of index.
 */
#define RANK_WITHOUT_FRACTION (((uint64_t)1 << 48) - 1)

TRK_INLINE uint64_t first_rank(const trk_candidate *candidate, uint32_t index_in_event)
{
    if (candidate->fate != TRK_SEED_KEPT)
        return 0;
    const uint32_t improbability = float_bits(fabsf(log_p_value(candidate->chi2, candidate->ndf))) >> 5;
    return (uint64_t)1 << 48 | (uint64_t)improbability << 22 | index_in_event;
}

/* Renews the rank, and posts it on the measurements that the track shares. False if it shares few enough. */
TRK_INLINE bool post_rank(const resolve_event_args *a, uint32_t index)
{
    const uint32_t *hits = candidate_hits(&a->candidates, index), count = a->candidates.items[index].hit_count;
    uint32_t shared = 0;
    for (uint32_t i = 0; i < count; i++)
        shared += a->users[hit_measurement(hits[i])] > 1 && !is_common_ground(hits[i], (int)a->max_shared);
    if (shared <= a->max_shared) {
        a->ranks[index] = 0;
        return false;
    }
    a->ranks[index] = (uint64_t)(shared * 0xffffU / count) << 48 | (a->ranks[index] & RANK_WITHOUT_FRACTION);
    for (uint32_t i = 0; i < count; i++)
        atomic_max64(&a->highest[hit_measurement(hits[i])], a->ranks[index]);
    return true;
}

TRK_INLINE bool outranks_neighbours(const resolve_event_args *a, uint32_t index)
{
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    for (uint32_t i = 0; i < a->candidates.items[index].hit_count; i++)
        if (a->highest[hit_measurement(hits[i])] != a->ranks[index])
            return false;
    return true;
}

TRK_INLINE void end_round(const resolve_event_args *a, uint32_t index)
{
    const trk_candidate *candidate = &a->candidates.items[index];
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    for (uint32_t i = 0; i < candidate->hit_count; i++) {
        a->highest[hit_measurement(hits[i])] = 0;
        if (candidate->fate != TRK_SEED_KEPT)
            atomic_add(&a->users[hit_measurement(hits[i])], ~0U);
    }
    if (candidate->fate != TRK_SEED_KEPT)
        a->ranks[index] = 0;
}

TRK_KERNEL void resolve_event(const resolve_event_args *a, uint32_t event)
{
    if (a->faults[event] != TRK_NONE)
        return;
    const uint32_t begin = a->candidates.event_offset[event], end = a->candidates.event_offset[event + 1];
    FOR_LANES (i, begin, end)
        a->ranks[i] = first_rank(&a->candidates.items[i], i - begin);
    for (;;) {
        bool posted = false;
        FOR_LANES (i, begin, end)
            posted |= a->ranks[i] && post_rank(a, i);
        if (!group_any(posted)) /* also a barrier: every rank is posted before one is compared */
            return;
        FOR_LANES (i, begin, end)
            if (a->ranks[i] && outranks_neighbours(a, i))
                a->candidates.items[i].fate = TRK_SEED_AMBIGUOUS;
        group_barrier(); /* the posts are read before they are cleared */
        FOR_LANES (i, begin, end)
            if (a->ranks[i])
                end_round(a, i);
        group_barrier(); /* the counts of users are final before they are read */
    }
}
TRK_EACH_GROUP(resolve_event, SHAPE_EVENT)
