/* gpu/ckf/follow.h: a group follows a seed with each lane, all stepping together from layer to layer. The kernel is
 * several times a GPU's instruction cache, and its barriers make the group's warps share each fetch.
 *
 * Seeds differ tenfold in length. So once most of a group's are done, it parks the rest, and a further launch goes on
 * with those of all groups. */
#pragma once

#include "gpu/ckf/legs.h"
#include "gpu/ckf/ranking.h"

enum { GROUP_SEEDS = SHAPE_STEPPING_MAX_THREADS, WARP_SEEDS = 32 };
enum { PARKING_SHARE = 4 }; /* a group parks at most one in so many */

/* A seed's search between two layers. */
typedef struct TRK_ALIGNED {
    ckf_search search;
    ckf_branch branch;
    ckf_leg legs[2];
    waiting_branch waiting[MAX_WAITING];
    uint32_t job;
} parked_seed;

typedef struct {
    seed_jobs jobs;
    const uint32_t *count;      /* of the seeds, of the kinks, or of those resumed */
    uint32_t least_warps;       /* over which they are spread */
    const parked_seed *resumed; /* NULL in the first launch */
    parked_seed *parked;        /* out; NULL in the last */
    uint32_t *parked_count;     /* zeroed */
} follow_seeds_args;

/* What a lane has of its seed. The first two are in shared memory, and the last two in local memory. */
typedef struct {
    ckf_search *search;
    layer_hits *taken;
    ckf_branch *branch;
    ckf_leg *legs;
    branch_stack *stack;
} lane_seed;

TRK_INLINE void park_seed(lane_seed own, uint32_t job, parked_seed *parked)
{
    parked->search = *own.search;
    parked->branch = *own.branch;
    parked->job = job;
    memcpy(parked->legs, own.legs, sizeof parked->legs);
    TRK_ROLLED
    for (uint32_t i = 0; i < own.search->waiting_count; i++)
        parked->waiting[i] = own.stack->at[i];
}

/* Returns its job. */
TRK_INLINE uint32_t resume_seed(lane_seed own, const parked_seed *parked)
{
    *own.search = parked->search;
    *own.branch = parked->branch;
    memcpy(own.legs, parked->legs, sizeof parked->legs);
    TRK_ROLLED
    for (uint32_t i = 0; i < own.search->waiting_count; i++)
        own.stack->at[i] = parked->waiting[i];
    return parked->job;
}

/* Takes each lane that `moves` across its next layer. False for one whose leg is at its end. */
TRK_INLINE bool cross_layers(const ckf_space *ckf, lane_seed own, bool moves)
{
    ckf_search *search = own.search;
    layer_crossing crossing = {TRK_NONE, 0};
    if (moves)
        crossing = aim_at_layer(ckf, search, own.stack, own.branch, &own.legs[search->inwards]);
    group_barrier();
    const bool enters = crossing.layer != TRK_NONE;
    if (enters)
        enter_layer(ckf, search, own.branch, crossing, own.taken);
    for (bool gathers = enters; group_any(gathers);) {
        const trk_layer *layer = gathers && !search->chosen ? &ckf->space.geometry.layers[search->layer] : NULL;
        layer_ranking ranking = {{TRK_NONE, 0}, {TRK_NONE, 0}};
        if (warp_any(layer))
            ranking = rank_hits_together(ckf, &own.branch->state, layer, search->event, own.taken - WARP_LANE,
                                         &search->tries);
        gathers = gathers && gather_hit(ckf, search, own.stack, own.branch, ranking, own.taken);
    }
    if (!moves)
        return false;
    ckf_leg *leg = &own.legs[search->inwards];
    const bool alive = enters && leave_layer(ckf, search, own.stack, own.branch, leg, own.taken);
    return continue_leg(ckf, search, own.stack, own.branch, alive, leg);
}

/* `item` is TRK_NONE for a lane that only helps. */
TRK_INLINE void follow_together(const follow_seeds_args *a, lane_seed own, uint32_t item)
{
    own.search->inwards = false;
    bool begins = item != TRK_NONE && !a->resumed, moves = item != TRK_NONE && a->resumed;
    const uint32_t job = moves ? resume_seed(own, &a->resumed[item]) : item;
    for (;;) {
        if (begins)
            moves = begin_seed(&a->jobs, job, own.search, own.branch, own.legs);
        if (group_votes(moves) <= (a->parked ? TRK_LANES / PARKING_SHARE : 0))
            break;
        const bool goes_on = cross_layers(&a->jobs.ckf, own, moves);
        begins = moves && !goes_on && end_leg(&a->jobs, job, own.search, own.legs);
        moves = goes_on;
    }
    if (moves)
        park_seed(own, job, &a->parked[atomic_add(a->parked_count, 1)]);
}

TRK_KERNEL void follow_seeds(const follow_seeds_args *a, uint32_t group)
{
    const uint32_t count = *a->count, per_warp = least_u32(count / a->least_warps + 1, WARP_SEEDS);
    const uint32_t first = group * (GROUP_SEEDS / WARP_SEEDS) * per_warp;
    if (first >= count)
        return;
    TRK_SHARED ckf_search searches[LANES_OF(SHAPE_STEPPING)];
    TRK_SHARED layer_hits taken[LANES_OF(SHAPE_STEPPING)];
    ckf_branch branch;
    ckf_leg legs[2];
    branch_stack stack;
    const lane_seed own = {&searches[TRK_LANE], &taken[TRK_LANE], &branch, legs, &stack};
    memset(&branch, 0, sizeof branch);
    memset(own.search, 0, sizeof *own.search);
    clear_layer_hits(own.taken);
    FOR_LANES (i, 0, GROUP_SEEDS) {
        const uint32_t item = first + i / WARP_SEEDS * per_warp + i % WARP_SEEDS;
        follow_together(a, own, i % WARP_SEEDS < per_warp && item < count ? item : TRK_NONE);
    }
}
TRK_HOT_GROUP(follow_seeds, SHAPE_STEPPING)
