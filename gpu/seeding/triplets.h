/* gpu/seeding/triplets.h: gives each doublet its best third point and each such triplet its best fourth, and lets the
 * result bid for its second point. Doublets and triplets wait in queues, so that a GPU's lanes do alike. One that finds
 * no room there is worked on without, so the memory that seeding needs does not grow with the combinations. */
#pragma once

#include "gpu/runtime/launch.h"
#include "gpu/seeding/predict.h"

typedef struct __attribute__((aligned(8))) {
    uint32_t inner, middle;
} trk_doublet;

typedef struct TRK_ALIGNED {
    trk_seed seed;
    d0_belief d0;
} trk_triplet;

typedef struct {
    uint32_t *wished; /* zeroed; it goes on counting when there is no more room */
    uint32_t capacity;
} work_queue;

typedef struct {
    search_space space;
    stereo_points stereo;         /* NULL pointers unless the grid is one of stereo points */
    const seed_partner *partners; /* this pass's */
    trk_doublet *doublets;
    trk_triplet *triplets;
    work_queue doublet_queue, triplet_queue;
    uint32_t *first_unqueued;  /* by a warp's first point: of the warp's doublets; TRK_NONE if all have found room */
    uint32_t *unqueued_groups; /* zeroed: up to the last that has such a warp */
    uint64_t *best_inner;      /* by point, zeroed: the highest bid of a seed that has it second */
    uint32_t *seed_count;      /* by point, zeroed: the seeds that have it second; at first only the pairs */
} seeding_args;

typedef seeding_args find_triplet_args, bid_triplet_args, find_stereo_triplet_args, bid_stereo_triplet_args;

/* For the rarer kernels. The two busy ones are compiled with stereo points and without, so that pixels pay nothing. */
TRK_INLINE const stereo_points *stereo_of(const seeding_args *a)
{
    return a->stereo.points ? &a->stereo : NULL;
}

/* Returns the first of `count` places. */
TRK_INLINE uint32_t queue_take(work_queue queue, uint32_t count)
{
    const uint32_t first = atomic_add(queue.wished, count);
    if (first > 1U << 31) /* beyond any memory: keep the count from wrapping */
        atomic_add(queue.wished, 0U - count);
    return first;
}

/* Three points tell the curvature far better than the two that made the doublet. */
TRK_INLINE bool is_stiff_enough(const search_space *space, const trk_point *first, const trk_point *second,
                                const trk_point *third, float slope)
{
    const float margin = 1.01f;       /* on the pass's limit */
    const float d0_reach = 4;         /* d0 adds 2 d0 / (r1 r3) to the curvature from the beam: this is two sigma */
    const float chi2_of_kink = 12;    /* about 3.5 sigma */
    const float hit_weights = 6;      /* 1 + 4 + 1, of three hits' variances in the angle at the middle one */
    if (has_planes(&space->geometry)) /* there a curvature need not tell the momentum, and the windows have cut on it */
        return true;
    const float limit = margin * space->max_curvature + TINY_CURVATURE;
    const float from_beam = curvature_from_beam(point_position(first), point_position(third));
    if (!space->pass.displaced && fabsf(from_beam) < limit)
        return true;
    const float own = curvature_through(point_position(first), point_position(second), point_position(third));
    if (space->pass.displaced)
        return fabsf(own) < limit;
    const float kick = scattering_variance(space, second, q_over_pt_of_curvature(&space->geometry, from_beam), slope);
    if (fabsf(from_beam) < limit + fmaf(d0_reach, space->pass.d0_sigma / first->r, sqrtf(kick)) / third->r)
        return true;
    if (!(fabsf(own) < limit) || !starts_late(space, first))
        return false;
    /* It is stiff if it kinked, unless a soft track from the beam could have scattered so. */
    const float lever = 2 / (third->r - first->r),
                hit = grid_hit_sigma(&space->geometry, &space->grid, second->event, second->layer).x;
    return square(own - from_beam) > chi2_of_kink * square(lever) * fmaf(hit_weights, square(lever * hit), kick);
}

/* Two points trade d0 against curvature, so pt_min rules out part of a wide prior. */
TRK_INLINE d0_belief d0_prior(const search_space *space, const trk_point *inner, const trk_point *middle)
{
    const float sigma_per_range = 0.5f / LATE_D0_SIGMAS; /* as for the whole prior */
    const float least_range = 0.2f;                      /* over the reach, where the two limits leave less or none */
    const float sigma = seed_d0_sigma(space, inner), reach = LATE_D0_SIGMAS * sigma;
    d0_belief prior = {0, square(sigma)};
    const bool has_spot = from_spot(&space->geometry);
    if (has_spot && !starts_late(space, inner))
        return prior;
    const float per_curvature = 0.5f * inner->r * middle->r, allowed = space->max_curvature * per_curvature;
    const float when_straight =
        -fmaf(inner->x, middle->y, -inner->y * middle->x) / norm2(middle->x - inner->x, middle->y - inner->y);
    if (!has_spot) { /* d0 then only stands for the curvature */
        const plane_field field = space->geometry.plane_fields[middle->layer];
        const float most_bend = least(fabsf(field.bend) + field.unevenness, field.most_bend);
        const d0_belief any = {when_straight, square(most_bend * per_curvature / (D0_SIGMAS * space->pass.pt_min))};
        return any;
    }
    const float low = most(when_straight - allowed, -reach), high = least(when_straight + allowed, reach);
    prior.mean = 0.5f * (low + high);
    prior.variance = square(sigma_per_range * most(high - low, least_range * reach));
    return prior;
}

TRK_INLINE const seed_partner *partners_of(const seeding_args *a, const trk_point *middle)
{
    const trk_layer *own = &a->space.geometry.layers[middle->layer];
    return a->partners + (size_t)(own->first_row + layer_row(own, point_along(middle, own))) * MAX_PARTNERS;
}

TRK_INLINE bool may_be_pair(const seeding_args *a, const trk_point *inner, const trk_point *middle)
{
    const seed_partner *partner = partners_of(a, middle);
    while (partner->layer != inner->layer)
        partner++;
    return a->space.pass.seed_hits == 3 && partner->pair_sectors >> sector_of(&a->space.geometry, middle->phi) & 1;
}

/* Where strips come next, two points and the beam spot are a seed, and the filter looks for its third hit. So are two
 * stereo points after which the track leaves: it may have a third where modules overlap. `slid` is NULL for pixels. */
TRK_INLINE trk_pass_count make_pair(const search_space *space, trk_doublet doublet, const trk_point *slid,
                                    trk_triplet *found)
{
    const float margin = 1.1f;            /* on the pass's limit: two points tell the curvature poorly */
    const float most_gained_by_strip = 3; /* score: more lets more pairs into the CKF */
    const trk_point *inner = slid ? &slid[0] : &space->grid.points[doublet.inner];
    const trk_point *middle = slid ? &slid[1] : &space->grid.points[doublet.middle];
    const d0_belief prompt = {0, square(space->d0_sigma)};
    const beam_arc arc = arc_through(space, inner, middle, prompt);
    if (!(fabsf(arc.curvature) < margin * space->max_curvature + TINY_CURVATURE))
        return PASS_too_soft;
    const float score = pair_score(space, &arc, inner, middle);
    const trk_triplet pair = {{{doublet.inner, doublet.middle, TRK_NONE, TRK_NONE}, score, score}, prompt};
    *found = pair;
    return score + most_gained_by_strip > space->pass.seed_score_min ? PASS_seeds : PASS_unconfirmed;
}

/* Ghosts make doublets so many that those which cannot become seeds must end early. The fourth point would gain about
 * as much as the third. */
TRK_INLINE float least_gain_of_third(const search_space *space, float pair)
{
    const float better_fourth = 3; /* score */
    return 0.5f * (space->pass.seed_score_min - pair - better_fourth);
}

/* Returns the cut that removes the doublet, or PASS_seeds. */
TRK_INLINE trk_pass_count add_third(const seeding_args *a, const stereo_points *stereo, trk_doublet doublet,
                                    trk_triplet *triplet)
{
    const search_space *space = &a->space;
    const float most_gained_by_fourth = 8; /* score: more has more triplets look for one */
    TRK_WHOLE(trk_point, first, &space->grid.points[doublet.inner]);
    TRK_WHOLE(trk_point, second, &space->grid.points[doublet.middle]);
    trk_point slid[3];
    const trk_point *inner = stereo ? &slid[0] : first, *middle = stereo ? &slid[1] : second;
    if (stereo && !slide_doublet(stereo->points, first, second, slid))
        return PASS_no_third_hit;
    const d0_belief prior = d0_prior(space, inner, middle);
    const beam_arc arc = arc_through(space, inner, middle, prior);
    const float least_gain = stereo ? least_gain_of_third(space, pair_score(space, &arc, inner, middle)) : 0;
    const next_point third = find_next_point(space, stereo, &arc, inner, middle,
                                             starts_late(space, inner) ? 0 : space->pass.seed_skips, least_gain);
    const bool leaves = stereo && third.point == TRK_NONE && third.layers == 0;
    if ((third.met_strips || leaves) && may_be_pair(a, first, second))
        return make_pair(space, doublet, stereo ? slid : NULL, triplet);
    if (third.point == TRK_NONE)
        return PASS_no_third_hit;
    const trk_point *outer = &space->grid.points[third.point];
    const bool of_strips = stereo && stereo->points[outer->measurement].measurements[1] != TRK_NONE;
    if (of_strips) {
        slid[2] = *outer;
        slide_point(stereo->points, &slid[2], arc.curvature, arc.slope);
    }
    if (!is_stiff_enough(space, inner, middle, of_strips ? &slid[2] : outer, arc.slope))
        return PASS_too_soft;
    const float pair = pair_score(space, &arc, inner, middle);
    /* The filter takes strips one by one, and cannot tell how likely a stereo point is by chance. */
    const float by_chance = of_strips ? pair + fmaf(0.5f, third.chi2, third.score) : pair;
    const trk_triplet found = {{{doublet.inner, doublet.middle, third.point, TRK_NONE}, pair + third.score, by_chance},
                               third.d0};
    *triplet = found;
    return found.seed.score + most_gained_by_fourth > space->pass.seed_score_min ? PASS_seeds : PASS_unconfirmed;
}

/* False if the result is no seed. */
TRK_INLINE bool add_fourth(const search_space *space, const stereo_points *stereo, trk_triplet *triplet)
{
    trk_seed *seed = &triplet->seed;
    TRK_WHOLE(trk_point, second, &space->grid.points[seed->points[1]]);
    TRK_WHOLE(trk_point, third, &space->grid.points[seed->points[2]]);
    trk_point slid[2];
    const trk_point *middle = stereo ? &slid[0] : second, *outer = stereo ? &slid[1] : third;
    if (stereo)
        slide_doublet(stereo->points, second, third, slid);
    const beam_arc arc = arc_through(space, middle, outer, triplet->d0);
    const next_point fourth = find_next_point(space, stereo, &arc, middle, outer, space->pass.seed_skips,
                                              space->pass.seed_score_min - seed->score);
    const bool needed = space->pass.seed_hits == 4 && fourth.layers > 0;
    if (fourth.point != TRK_NONE && (needed || fourth.score > 0)) {
        seed->points[3] = fourth.point;
        seed->score += fourth.score;
    }
    return (fourth.point != TRK_NONE || !needed) && seed->score >= space->pass.seed_score_min;
}

TRK_INLINE void try_triplet(const seeding_args *a, const stereo_points *stereo, trk_triplet *triplet)
{
    const bool confirmed = add_fourth(&a->space, stereo, triplet);
    if (confirmed)
        atomic_max64(&a->best_inner[triplet->seed.points[1]], bid_of(triplet->seed.score, triplet->seed.points[0]));
    count_in_pass(&a->space, confirmed ? PASS_outbid : PASS_unconfirmed);
}

TRK_RARE void try_triplet_now(const seeding_args *a, trk_triplet triplet)
{
    try_triplet(a, NULL, &triplet);
}

TRK_RARE void try_stereo_triplet_now(const seeding_args *a, trk_triplet triplet)
{
    try_triplet(a, &a->stereo, &triplet);
}

/* Most doublets end here, so those are counted afterwards, from the others. */
TRK_INLINE void try_doublet(const seeding_args *a, const stereo_points *stereo, trk_doublet doublet)
{
    trk_triplet triplet;
    const trk_pass_count cut = add_third(a, stereo, doublet, &triplet);
    if (cut == PASS_no_third_hit)
        return;
    if (cut != PASS_seeds || seed_is_pair(&triplet.seed)) {
        count_in_pass(&a->space, cut == PASS_seeds ? PASS_outbid : cut);
        if (cut == PASS_seeds)
            atomic_add(&a->seed_count[doublet.middle], 1);
        return;
    }
    const uint32_t place = queue_take(a->triplet_queue, 1);
    if (place < a->triplet_queue.capacity)
        a->triplets[place] = triplet;
    else if (stereo)
        try_stereo_triplet_now(a, triplet);
    else
        try_triplet_now(a, triplet);
}

TRK_KERNEL void find_triplet(const seeding_args *a, uint32_t i)
{
    try_doublet(a, NULL, a->doublets[i]);
}
TRK_HOT(find_triplet, SHAPE_SEARCH)

TRK_KERNEL void bid_triplet(const seeding_args *a, uint32_t i)
{
    try_triplet(a, NULL, &a->triplets[i]);
}
TRK_HOT(bid_triplet, SHAPE_SEARCH)

TRK_KERNEL void find_stereo_triplet(const seeding_args *a, uint32_t i)
{
    try_doublet(a, &a->stereo, a->doublets[i]);
}
TRK_EACH(find_stereo_triplet, SHAPE_SEARCH)

TRK_KERNEL void bid_stereo_triplet(const seeding_args *a, uint32_t i)
{
    try_triplet(a, &a->stereo, &a->triplets[i]);
}
TRK_EACH(bid_stereo_triplet, SHAPE_SEARCH)
