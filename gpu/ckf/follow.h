/* gpu/ckf/follow.h: turns a seed into its best track: outwards first, where false seeds soon die, then inwards.
 * Seeds differ tenfold in length, so a lane that finishes one takes the next, and all lanes step layer by layer. */
#pragma once

#include "gpu/ckf/branch.h"
#include "gpu/runtime/launch.h"

/* Few seeds finish sooner spread thinly over the whole GPU, where they seldom wait for each other's branches. */
enum { FEW_SEEDS = 5000, SPARSE_LANES = 8 };

typedef struct {
    ckf_space ckf;
    trk_seeds seeds;
    uint32_t *next_seed; /* zeroed */
    trk_candidates out;  /* one for each seed */
} follow_seeds_args;

/* The seed's first parameters, at its first point. */
TRK_INLINE trk_helix seed_helix(const search_space *space, const trk_seed *seed)
{
    const trk_point *points = space->grid.points;
    const vec3 first = point_position(&points[seed->points[0]]), second = point_position(&points[seed->points[1]]);
    const vec3 third = point_position(&points[seed->points[2]]);
    const float curvature = space->pass.displaced ? curvature_through(first, second, third)
                                                  : curvature_through(vec3_of(0, 0, 0), first, third);
    trk_helix h = helix_between(first, third, curvature);
    h.bend = space->geometry.central_bend;
    h.kappa = fabsf(h.bend) > 1e-6f ? clamp(curvature / h.bend, -50, 50) : 1; /* without a field, 1 GeV scatters */
    return h;
}

/* A prompt track starts at the beam, whose width counts as a measurement. */
TRK_INLINE trk_state outward_start(const search_space *space, trk_helix h)
{
    const float kappa_sigma = fmaf(0.2f, fabsf(h.kappa), 0.5f);
    if (space->pass.displaced)
        return state_near(h, 5, kappa_sigma);
    helix_advance(&h, helix_path_to_point(&h, vec3_of(0, 0, 0)));
    return state_near(h, pass_d0_sigma(space), kappa_sigma);
}

/* At the seed's third point, with the momentum that the outward leg has measured. */
TRK_INLINE trk_state inward_start(const search_space *space, const trk_seed *seed, trk_helix h, const ckf_leg *outward)
{
    helix_advance(&h, helix_path_to_point(&h, point_position(&space->grid.points[seed->points[2]])));
    h.kappa = outward->helix.kappa;
    return state_near(h, 5, 2 * sqrtf(outward->kappa_variance) + fabsf(h.kappa) * fmaf(0.01f, fabsf(h.kappa), 0.02f));
}

TRK_INLINE bool has_layer_inside(const search_space *space, const trk_seed *seed, trk_helix h)
{
    const trk_point *p = &space->grid.points[seed->points[0]];
    layer_cursor cursor = cursor_leaving(&space->geometry, p->layer, p->r, p->z, -1, h.slope < 0 ? 1 : -1);
    const trk_state state = state_near(h, 0, 0);
    return next_layer(&space->geometry, &state, &cursor, TRK_NONE).layer != TRK_NONE;
}

TRK_INLINE bool passes_cuts(const trk_pass_config *pass, const ckf_leg *outward, const branch_tally *inward,
                            float score)
{
    const int layers = outward->tally.layers + inward->layers, holes = outward->tally.holes + inward->holes;
    const int wanted = fabsf(outward->helix.kappa) * pass->soft_pt > 1 ? pass->min_hits_soft : pass->min_hits;
    const bool crossed_all = !outward->stopped && holes == 0;
    return holes <= pass->max_holes && (layers >= wanted || crossed_all) &&
           score >= (layers == 3 && crossed_all ? pass->score_min_short : pass->score_min);
}

TRK_INLINE void store_candidate(const follow_seeds_args *a, uint32_t index, const ckf_leg legs[2], float score)
{
    const branch_tally outward = legs[0].tally, inward = legs[1].tally;
    uint32_t *hits = candidate_hits(&a->out, index);
    for (uint32_t i = 0; i < inward.hits; i++)
        hits[i] = legs[1].hits[inward.hits - 1 - i];
    for (uint32_t i = 0; i < outward.hits; i++)
        hits[inward.hits + i] = legs[0].hits[i];
    trk_candidate *out = &a->out.items[index];
    out->last = legs[0].helix;
    out->score = score;
    out->chi2 = outward.chi2 + inward.chi2;
    out->ndf = (uint16_t)(outward.coordinates + inward.coordinates - PAR_COUNT + !a->ckf.space.pass.displaced);
    out->hit_count = (uint8_t)(outward.hits + inward.hits);
    out->holes = (uint8_t)(outward.holes + inward.holes);
    out->fate = TRK_SEED_KEPT;
}

/* Starts a seed's outward leg, or its inward one. False if there is nothing to follow. */
TRK_INLINE bool begin_seed(const follow_seeds_args *a, uint32_t index, ckf_search *search, ckf_branch *b,
                           ckf_leg legs[2])
{
    const search_space *space = &a->ckf.space;
    const trk_seed seed = a->seeds.items[index];
    const trk_helix first = seed_helix(space, &seed);
    const bool inwards = search->inwards;
    if (!inwards) {
        search->event = space->grid.points[seed.points[0]].event;
        search->tries = 0;
        memset(&legs[1].tally, 0, sizeof legs[1].tally);
        a->out.items[index].event = (uint16_t)search->event;
        a->out.items[index].fate = TRK_SEED_NO_TRACK;
    }
    if (inwards ? !has_layer_inside(space, &seed, first) : space->faults[search->event] != TRK_NONE)
        return false;
    TRK_UNROLL
    for (int k = 0; k < FORCED_HITS; k++)
        search->seed_points[k] = inwards ? seed.points[FORCED_HITS - 1 - k] : seed.points[k];
    search->room = MAX_TRACK_HITS - (inwards ? legs[0].tally.hits : 0);
    begin_leg(search, inwards ? inward_start(space, &seed, first, &legs[0]) : outward_start(space, first), b,
              &legs[inwards]);
    return true;
}

TRK_INLINE void finish_seed(const follow_seeds_args *a, uint32_t index, const ckf_leg legs[2])
{
    const float score = a->seeds.items[index].pair_score + legs[0].tally.score + legs[1].tally.score;
    if (passes_cuts(&a->ckf.space.pass, &legs[0], &legs[1].tally, score))
        store_candidate(a, index, legs, score);
}

TRK_KERNEL void follow_seeds(const follow_seeds_args *a, uint32_t group)
{
    (void)group;
    const float most_gained_inwards = 20;
    const uint32_t count = *a->seeds.count.value;
    const bool takes_seeds = count > FEW_SEEDS || TRK_LANE % SPARSE_LANES == 0;
    uint32_t hits[MAX_TRACK_HITS], index = takes_seeds ? atomic_add(a->next_seed, 1) : count;
    waiting_branch waiting[MAX_WAITING];
    ckf_leg legs[2];
    ckf_branch branch;
    ckf_search search;
    memset(&search, 0, sizeof search);
    search.hits = hits;
    search.waiting = waiting;
    for (bool following = false; group_any(index < count);) { /* which also brings the lanes together again */
        if (index >= count)
            continue;
        const bool began = following || begin_seed(a, index, &search, &branch, legs);
        following = began && advance_leg(&a->ckf, &search, &branch, &legs[search.inwards]);
        if (following)
            continue;
        if (search.inwards)
            finish_seed(a, index, legs);
        search.inwards =
            !search.inwards && began && legs[0].tally.score + most_gained_inwards > a->ckf.space.pass.score_min;
        if (!search.inwards)
            index = atomic_add(a->next_seed, 1);
    }
}
TRK_EACH_GROUP(follow_seeds, SHAPE_QUEUE)
