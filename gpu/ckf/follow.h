/* gpu/ckf/follow.h: turns a seed into its best track: outwards first, where false seeds soon die, then inwards.
 * Seeds differ tenfold in length, so a lane that finishes one takes the next, and all lanes step layer by layer. */
#pragma once

#include "gpu/ckf/branch.h"
#include "gpu/order.h"

/* Few seeds finish sooner spread thinly over the whole GPU, where they seldom wait for each other's branches. */
enum { FEW_SEEDS = 5000, SPARSE_LANES = 8 };

enum { INWARD_ROOM = 8 };       /* hits that the outward leg leaves free */
enum { MOST_GAINED_LATER = 8 }; /* score: a track that falls shorter of score_min is given up */

typedef struct {
    ckf_space ckf;
    trk_seeds seeds;
    const uint32_t *order;   /* of the seeds */
    const trk_kink *kinks;   /* if not NULL, only their seeds are followed, again */
    const uint32_t *count;   /* of the seeds, or of the kinks */
    uint32_t *next;          /* zeroed */
    uint32_t *trails;        /* scratch, as the candidates' hits */
    stopped_track *stopped;  /* out, unless it is NULL */
    uint32_t *stopped_count; /* zeroed */
    trk_candidates out;      /* one for each seed */
} follow_seeds_args;

typedef struct {
    search_space space;
    trk_seeds seeds;
    work_order order;
} order_seed_args;

/* A seed that starts further out has an inward leg, and one without a fourth hit mostly ends at once. */
TRK_KERNEL void order_seed(const order_seed_args *a, uint32_t index)
{
    const float second_layer = 1.5f; /* over the first's radius; a wrong guess only costs time */
    const trk_seed *seed = &a->seeds.items[index];
    const trk_point *first = &a->space.grid.points[seed->points[0]], *second = &a->space.grid.points[seed->points[1]];
    const bool is_innermost = first->r < second_layer * a->space.geometry.first_radius;
    order_enter(&a->order, index, (second->z - first->z) / most(second->r - first->r, LEAST_STEP),
                2U * (seed->points[3] == TRK_NONE) + is_innermost);
}
TRK_EACH(order_seed, SHAPE_LIGHT)

TRK_INLINE float d0_sigma_of_seed(const search_space *space, const trk_seed *seed)
{
    return seed_is_pair(seed) ? pass_d0_sigma(space) : seed_d0_sigma(space, &space->grid.points[seed->points[0]]);
}

/* The seed's first parameters, at its first point. */
TRK_INLINE trk_helix seed_helix(const search_space *space, const trk_seed *seed, uint32_t forced)
{
    const trk_point *points = space->grid.points;
    const vec3 first = point_position(&points[seed->points[0]]), second = point_position(&points[seed->points[1]]);
    const vec3 last = forced == FORCED_HITS ? point_position(&points[seed->points[2]]) : second;
    const bool off_beam = space->pass.displaced || starts_late(space, &points[seed->points[0]]);
    const float curvature =
        off_beam && forced == FORCED_HITS ? curvature_through(first, second, last) : curvature_from_beam(first, last);
    trk_helix h = helix_between(first, last, curvature);
    helix_set_curvature(&space->geometry, &h, curvature);
    return h;
}

/* A prompt track starts at the beam, whose width counts as a measurement. */
TRK_INLINE trk_state outward_start(const search_space *space, const trk_seed *seed, trk_helix h)
{
    const float q_over_pt_sigma = rough_q_over_pt_sigma(h.q_over_pt);
    if (space->pass.displaced)
        return state_near(h, FINDER_LEFT_SIGMA, q_over_pt_sigma);
    helix_advance(&h, helix_path_to_beam(&h));
    const float d0 = helix_left(&h, h.position);
    return state_near(h, norm2(d0_sigma_of_seed(space, seed), d0), q_over_pt_sigma);
}

/* At the seed's last point, with the momentum that the outward leg has measured. */
TRK_INLINE trk_state inward_start(const search_space *space, uint32_t point, trk_helix h, const ckf_leg *outward)
{
    /* Shares of q/pT by which it may differ further in: by radiation, or by energy loss, which a soft track feels
     * more. */
    const float radiated = 0.3f, lost_at_1_gev = 0.01f, lost_when_stiff = 0.02f;
    const float outward_sigmas = 2; /* widened, since the seed's hits are taken a second time */
    helix_advance(&h, helix_path_to_point(&h, point_position(&space->grid.points[point])));
    h.q_over_pt = space->pass.electrons ? h.q_over_pt : outward->q_over_pt;
    const float unsure = space->pass.electrons ? radiated : fmaf(lost_at_1_gev, fabsf(h.q_over_pt), lost_when_stiff);
    trk_state state = state_near(h, FINDER_LEFT_SIGMA,
                                 fmaf(fabsf(h.q_over_pt), unsure, outward_sigmas * sqrtf(outward->q_over_pt_variance)));
    state.excess = excess_variance_of(&space->pass, &outward->tally);
    return state;
}

TRK_INLINE bool has_layer_inside(const search_space *space, const trk_seed *seed, trk_helix h)
{
    const trk_point *p = &space->grid.points[seed->points[0]];
    layer_cursor cursor = cursor_leaving(&space->geometry, p->layer, point_vec3r(p), h.slope, -1);
    const trk_state state = state_near(h, 0, 0);
    return next_layer(&space->geometry, &h, usual_wander(&state), &cursor, TRK_NONE).layer != TRK_NONE;
}

/* The first that the track fails, or PASS_tracks. */
TRK_INLINE trk_pass_count failed_cut(const trk_pass_config *pass, const ckf_leg *outward, const branch_tally *inward,
                                     float score)
{
    const int layers = outward->tally.layers + inward->layers, holes = outward->tally.holes + inward->holes;
    const int wanted = fabsf(outward->q_over_pt) * pass->soft_pt > 1 ? pass->min_hits_soft : pass->min_hits;
    const bool crossed_all = !outward->stopped && holes == 0;
    if (layers < FORCED_HITS || !(layers >= wanted || crossed_all))
        return PASS_too_short;
    if (!has_few_holes(pass, &outward->tally, inward->holes))
        return PASS_too_many_holes;
    return score >= (layers == FORCED_HITS && crossed_all ? pass->score_min_short : pass->score_min) ? PASS_tracks
                                                                                                     : PASS_low_score;
}

TRK_INLINE void store_candidate(const follow_seeds_args *a, uint32_t index, const ckf_search *search,
                                const ckf_leg legs[2], float score)
{
    const branch_tally outward = legs[0].tally, inward = legs[1].tally;
    uint32_t *hits = candidate_hits(&a->out, index);
    if (inward.hits > 0) {
        for (uint32_t i = 0; i < inward.hits; i++)
            search->hits[i] = hits[outward.hits + i];
        for (uint32_t i = outward.hits; i-- > 0;)
            hits[inward.hits + i] = hits[i];
        for (uint32_t i = 0; i < inward.hits; i++)
            hits[i] = search->hits[inward.hits - 1 - i];
    }
    trk_candidate *out = &a->out.items[index];
    out->last = legs[0].helix;
    out->score = score;
    out->chi2 = outward.chi2 + inward.chi2;
    out->ndf = (uint16_t)(most_u32(outward.coordinates + inward.coordinates + !a->ckf.space.pass.displaced, PAR_COUNT) -
                          PAR_COUNT);
    out->hit_count = (uint16_t)(outward.hits + inward.hits);
    out->holes = (uint8_t)(outward.holes + inward.holes);
}

TRK_INLINE uint32_t seed_of_job(const follow_seeds_args *a, uint32_t job)
{
    return a->kinks ? a->kinks[job].seed : a->order[job];
}

/* Starts a seed's outward leg, or its inward one. False if there is nothing to follow. */
TRK_INLINE bool begin_seed(const follow_seeds_args *a, uint32_t job, ckf_search *search, ckf_branch *b, ckf_leg legs[2])
{
    const search_space *space = &a->ckf.space;
    const uint32_t index = seed_of_job(a, job);
    const trk_seed seed = a->seeds.items[index];
    const uint32_t forced = FORCED_HITS - seed_is_pair(&seed);
    const trk_helix first = seed_helix(space, &seed, forced);
    const bool inwards = search->inwards;
    if (!inwards) {
        search->event = space->grid.points[seed.points[0]].event;
        search->tries = 0;
        search->least_score = space->pass.score_min - seed.pair_score - MOST_GAINED_LATER;
        search->kink.from = TRK_NONE;
        search->kink.score_to_beat = -TRK_HUGE;
        memset(&legs[1].tally, 0, sizeof legs[1].tally);
        if (a->kinks)
            search->kink = a->kinks[job];
        else
            open_candidate(&a->out.items[index], search->event);
    }
    if (inwards ? !has_layer_inside(space, &seed, first) : !may_follow(space, &a->seeds, index, search->event))
        return false;
    const uint32_t last = forced == FORCED_HITS ? seed.points[2] : seed.points[1];
    search->seed_hits = forced;
    search->distrusts = inwards && starts_late(space, &space->grid.points[seed.points[0]]);
    search->seed_points[0] = inwards ? seed.points[0] : last;
    search->seed_points[1] = inwards || forced == FORCED_HITS ? seed.points[1] : seed.points[0];
    search->seed_points[2] = inwards ? last : seed.points[0];
    const uint32_t taken = inwards ? legs[0].tally.hits : 0;
    search->room = a->out.stride - (inwards ? taken : INWARD_ROOM);
    search->hits = a->trails + (size_t)job * a->out.stride;
    search->best_hits = candidate_hits(&a->out, index) + taken;
    search->outward_hits = inwards && legs[0].tally.turnings > 0 ? taken : 0;
    begin_leg(search, inwards ? inward_start(space, last, first, &legs[0]) : outward_start(space, &seed, first),
              inwards ? -TRK_HUGE : search->kink.score_to_beat, b, &legs[inwards]);
    return true;
}

TRK_INLINE bool may_have_kinked(const search_space *space, const trk_seed *seed, const ckf_leg *leg)
{
    const float most_gained_by_kink = 2; /* score: more has more false seeds searched on */
    const float surely_went_on = 20;     /* score that it has gained beyond the hole */
    const bool whole = !leg->stopped && leg->tally.holes == 0;
    return !whole && leg->stop.score + seed->pair_score + most_gained_by_kink > space->pass.score_min &&
           leg->tally.turnings == 0 && leg->tally.score < leg->stop.score + surely_went_on &&
           !layer_has_strips(&space->geometry.layers[space->grid.points[leg->stop.point].layer]);
}

/* False if the inward leg cannot save it, or if a kink has brought nothing. */
TRK_INLINE bool finish_outward(const follow_seeds_args *a, uint32_t index, const ckf_leg *leg)
{
    const search_space *space = &a->ckf.space;
    const trk_seed *seed = &a->seeds.items[index];
    if (a->stopped && may_have_kinked(space, seed, leg)) {
        const stopped_track track = {leg->stop, index, leg->tally.score};
        a->stopped[atomic_add(a->stopped_count, 1)] = track;
    }
    const bool found = leg->tally.hits > 0,
               hopeful = seed->pair_score + leg->tally.score + MOST_GAINED_LATER > space->pass.score_min;
    if (found || !a->kinks)
        judge_candidate(&a->out.items[index], found ? PASS_low_score : PASS_misfit);
    return found && hopeful;
}

TRK_INLINE void finish_seed(const follow_seeds_args *a, uint32_t index, const ckf_search *search, const ckf_leg legs[2])
{
    const trk_seed *seed = &a->seeds.items[index];
    const float pair_cost = 3; /* score: pairs are many, and strips confirm them in one coordinate only */
    const float score =
        seed->pair_score - (seed_is_pair(seed) ? pair_cost : 0) + legs[0].tally.score + legs[1].tally.score;
    const trk_pass_count cut = failed_cut(&a->ckf.space.pass, &legs[0], &legs[1].tally, score);
    judge_candidate(&a->out.items[index], cut);
    if (cut == PASS_tracks)
        store_candidate(a, index, search, legs, score);
}

TRK_KERNEL void follow_seeds(const follow_seeds_args *a, uint32_t group)
{
    (void)group;
    const uint32_t count = *a->count;
    const bool takes_seeds = *a->seeds.count.value > FEW_SEEDS || TRK_LANE % SPARSE_LANES == 0;
    uint32_t job = takes_seeds ? atomic_add(a->next, 1) : count;
    waiting_branch waiting[MAX_WAITING];
    ckf_leg legs[2];
    ckf_branch branch;
    ckf_search search;
    memset(&search, 0, sizeof search);
    search.waiting = waiting;
    for (bool following = false; group_any(job < count);) { /* which also brings the lanes together again */
        if (job >= count)
            continue;
        const bool began = following || begin_seed(a, job, &search, &branch, legs);
        following = began && advance_leg(&a->ckf, &search, &branch, &legs[search.inwards]);
        if (following)
            continue;
        if (search.inwards)
            finish_seed(a, seed_of_job(a, job), &search, legs);
        search.inwards = !search.inwards && began && finish_outward(a, seed_of_job(a, job), &legs[0]);
        if (!search.inwards)
            job = atomic_add(a->next, 1);
    }
}
TRK_EACH_GROUP(follow_seeds, SHAPE_QUEUE)
