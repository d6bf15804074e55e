/* gpu/ckf/start.h: where the two legs of each seed start, and in which order the seeds are followed. */
#pragma once

#include "gpu/ckf/branch.h"
#include "gpu/order.h"

typedef struct TRK_ALIGNED {
    trk_helix outward, inward; /* a prompt track's first is at the beam; the second is at the seed's last point */
    float left_sigma;          /* of the first */
    uint32_t event;
    bool has_layer_inside, is_late, is_followed;
} seed_start;

typedef struct {
    search_space space;
    trk_seeds seeds;
    seed_start *starts; /* out, as is the next */
    trk_candidate *candidates;
    work_order order;
} start_seed_args;

TRK_INLINE float d0_sigma_of_seed(const search_space *space, const trk_seed *seed)
{
    return seed_is_pair(seed) ? space->d0_sigma : seed_d0_sigma(space, &space->grid.points[seed->points[0]]);
}

/* Otherwise its track is not held to the beam line. */
TRK_INLINE bool is_prompt(const search_space *space)
{
    return !space->pass.displaced && from_spot(&space->geometry);
}

/* The field that a seed among planes has met may be too weak to tell its momentum, or its own curvature. */
TRK_INLINE trk_helix helix_among_planes(const search_space *space, vec3 first, vec3 last, uint32_t layer,
                                        float curvature)
{
    const float limit = 1.2f / space->pass.pt_min; /* with a margin */
    const float q_over_pt =
                    clamp(q_over_pt_at_plane(&space->geometry, layer, curvature, space->geometry.usual_q_over_pt),
                          -limit, limit),
                bend = space->geometry.plane_fields[layer].bend;
    trk_helix h = helix_between(first, last, curvature_of(q_over_pt, bend));
    h.q_over_pt = q_over_pt;
    h.bend = bend;
    return h;
}

/* The seed's first parameters, at its first point. */
TRK_INLINE trk_helix seed_helix(const search_space *space, const trk_seed *seed, uint32_t forced)
{
    const trk_point *points = space->grid.points;
    const vec3 first = point_position(&points[seed->points[0]]), second = point_position(&points[seed->points[1]]);
    const vec3 last = forced == FORCED_HITS ? point_position(&points[seed->points[2]]) : second;
    const bool off_beam = !is_prompt(space) || starts_late(space, &points[seed->points[0]]);
    const float curvature =
        off_beam && forced == FORCED_HITS ? curvature_through(first, second, last) : curvature_from_beam(first, last);
    if (has_planes(&space->geometry))
        return helix_among_planes(space, first, last, points[seed->points[forced - 1]].layer, curvature);
    trk_helix h = helix_between(first, last, curvature);
    helix_set_curvature(&space->geometry, &h, curvature);
    return h;
}

TRK_INLINE bool has_layer_inside(const search_space *space, const trk_seed *seed, trk_helix h)
{
    const trk_point *p = &space->grid.points[seed->points[0]];
    layer_cursor cursor = cursor_leaving(&space->geometry, p->layer, point_vec3r(p), h.slope, -1);
    const trk_state state = state_near(h, 0, 0);
    return next_layer(&space->geometry, &h, usual_wander(&state), &cursor, TRK_NONE).layer != TRK_NONE;
}

/* A seed that starts further out has an inward leg, and one without a fourth hit mostly ends at once. */
TRK_INLINE uint32_t key_of_seed(const trk_seed *seed, const seed_start *start)
{
    const uint32_t kinds = 4, slopes = ORDER_KEYS / kinds;
    const float steps_an_eta = (float)slopes / 4; /* so the keys reach eta = 4 */
    const float slope = start->inward.slope, eta = rough_log(fabsf(slope) + sqrtf(stretch_of(slope)));
    const uint32_t kind = 2U * (seed->points[3] == TRK_NONE) + !start->has_layer_inside;
    return kind * slopes + bin_of(steps_an_eta * eta, slopes);
}

TRK_KERNEL void start_seed(const start_seed_args *a, uint32_t index)
{
    const search_space *space = &a->space;
    const trk_seed seed = a->seeds.items[index];
    const trk_point *first = &space->grid.points[seed.points[0]];
    const trk_point *last = &space->grid.points[seed_is_pair(&seed) ? seed.points[1] : seed.points[2]];
    const trk_helix h = seed_helix(space, &seed, FORCED_HITS - seed_is_pair(&seed));
    seed_start start = {h,
                        h,
                        FINDER_LEFT_SIGMA,
                        first->event,
                        has_layer_inside(space, &seed, h),
                        starts_late(space, first),
                        may_follow(space, &a->seeds, index, first->event)};
    open_candidate(&a->candidates[index], first->event);
    if (is_prompt(space)) { /* the beam's width counts as a measurement */
        helix_advance(&start.outward, helix_path_to_beam(&h));
        start.left_sigma = norm2(d0_sigma_of_seed(space, &seed), helix_left(&start.outward, start.outward.position));
    }
    helix_advance(&start.inward, helix_path_to_point(&h, point_position(last)));
    a->starts[index] = start;
    order_enter(&a->order, index, key_of_seed(&seed, &start));
}
TRK_EACH(start_seed, SHAPE_SEARCH)

TRK_INLINE trk_state outward_start(const search_space *space, const seed_start *start)
{
    const float q_over_pt = start->outward.q_over_pt,
                unknown = 0.5f * (fabsf(q_over_pt) + most(1 / space->pass.pt_min, 1));
    const bool may_be_unknown = has_planes(&space->geometry);
    trk_state state =
        state_near(start->outward, start->left_sigma, may_be_unknown ? unknown : rough_q_over_pt_sigma(q_over_pt));
    if (may_be_unknown)
        state_doubt_momentum(&space->geometry, &state, space->pass.pt_min);
    return state;
}

/* With the momentum that the outward leg has measured. */
TRK_INLINE trk_state inward_start(const search_space *space, const seed_start *start, const ckf_leg *outward)
{
    /* Shares of q/pT by which it may differ further in: by radiation, or by energy loss, which a soft track feels
     * more. */
    const float radiated = 0.3f, lost_at_1_gev = 0.01f, lost_when_stiff = 0.02f;
    const float outward_sigmas = 2; /* widened, since the seed's hits are taken a second time */
    trk_helix h = start->inward;
    h.q_over_pt = space->pass.electrons ? h.q_over_pt : outward->q_over_pt;
    const float unsure = space->pass.electrons ? radiated : fmaf(lost_at_1_gev, fabsf(h.q_over_pt), lost_when_stiff);
    trk_state state = state_near(h, FINDER_LEFT_SIGMA,
                                 fmaf(fabsf(h.q_over_pt), unsure, outward_sigmas * sqrtf(outward->q_over_pt_variance)));
    if (has_planes(&space->geometry))
        state_doubt_momentum(&space->geometry, &state, space->pass.pt_min);
    state.excess = excess_variance_of(&space->pass, &outward->tally);
    return state;
}
