/* gpu/fit/filter.h: one run of the fit's filter, from the last hit to the first, so that it arrives at the perigee with
 * all that the hits tell. */
#pragma once

#include "gpu/dedx/ionisation.h"
#include "gpu/fit/accidents.h"
#include "gpu/fit/between.h"
#include "gpu/fit/fitted.h"
#include "gpu/fit/steps.h"

/* A track's fit so far. */
typedef struct {
    uint32_t track;
    uint8_t outliers, accidents;
} fit_progress;

typedef struct {
    trk_geometry geometry;
    trk_clustering_config clustering;
    trk_fit_config config;
    const trk_measurement *measurements;
    trk_store store;
    const trk_ionisation *ionisation; /* of its tracks, in their final order */
    work_order order;                 /* of its tracks */
    const fit_progress *resumed;      /* what the launch before has deferred; NULL in the first */
    fit_progress *deferred;           /* out; NULL in the last */
    uint32_t *deferred_count;         /* zeroed */
    step_piece *pieces;               /* scratch */
    track_steps *steps;               /* out: by track */
    uint8_t *accidents;               /* scratch, as the store's hits; zeroed */
    filter_prediction *predictions;   /* likewise; NULL unless states are written */
    uint64_t *holes_before;           /* likewise: missed_layers.hole_layers of the step that leads to a hit */
    trk_state *ends;                  /* out: by fitted track; NULL unless the frame is turned */
    trk_fitted out;
} fit_track_args;

typedef struct {
    track_steps steps;
    bool floored;       /* no hit counts as better than its module's clusters */
    bool never_settles; /* the helix stays the one that it starts from, up to the first hit */
    float mass;
    trk_state state;
    float chi2;
    uint32_t coordinates, holes, inner_holes;
} filter_run;

TRK_INLINE void filter_hit(const fit_track_args *a, filter_run *run, float delta[PAR_COUNT], uint32_t hit,
                           const trk_measurement *m, const trk_jacobian *jacobian)
{
    trk_state *state = &run->state;
    trk_match match = match_measurement(&a->geometry, &a->clustering, &state->helix, m);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        if (run->floored)
            match.variance[k] = most(match.variance[k], match.module_variance[k]);
    if (a->predictions) {
        filter_prediction prediction = {state->helix, state->covariance, {0}};
        memcpy(prediction.delta, delta, sizeof prediction.delta);
        a->predictions[hit] = prediction;
    }
    filter_step step;
    step.jacobian = *jacobian;
    step.unused[0] = step.unused[1] = 0;
    memcpy(step.projection, match.projection, sizeof step.projection);
    run->chi2 += update_deviation(state, &match, delta, &step.update);
    save_step(run->steps, hit, &step);
    run->coordinates += (uint32_t)(match.measures[0] + match.measures[1]);
    run->holes += run->inner_holes - (run->inner_holes > 0);
    run->inner_holes = 0;
}

/* An outlier's module still scatters. */
TRK_INLINE void pass_outlier(const fit_track_args *a, filter_run *run, uint32_t hit, const trk_measurement *m,
                             const trk_jacobian *jacobian)
{
    filter_step step;
    memset(&step, 0, sizeof step);
    step.jacobian = *jacobian;
    save_step(run->steps, hit, &step);
    run->state.x_over_x0 += a->geometry.sensors[m->module].x_over_x0;
    run->state.density += a->geometry.sensors[m->module].density;
}

/* A hit's module is known only from its measurement, so that is fetched one step earlier. */
TRK_INLINE void prefetch_next_hits(const fit_track_args *a, track_steps steps, uint32_t hit, uint32_t left)
{
    if (left > 2)
        TRK_PREFETCH(&a->measurements[a->store.hits[hit - 2]].module);
    if (left > 1) {
        TRK_PREFETCH(&a->measurements[a->store.hits[hit - 1]]);
        prefetch_sensor(&a->geometry, a->measurements[a->store.hits[hit - 1]].module);
        TRK_PREFETCH(piece_of(steps, hit - 1, 0));
        TRK_PREFETCH(piece_of(steps, hit - 1, PIECES_A_HIT / 2));
    }
}

/* A hit that seems far ahead of the next one lies more than half a turn before it. */
TRK_INLINE float path_back_to(const trk_helix *h, vec3 target)
{
    const float margin = 0.2f; /* radians by which the fit's turn may exceed the finder's */
    const float s = helix_path_to_point(h, target), curvature = fabsf(helix_curvature(h));
    return curvature * s > 2 * TRK_PI - TRK_MAX_TURN - margin ? s - 2 * TRK_PI / curvature : s;
}

TRK_INLINE uint32_t hits_in_gas(const fit_track_args *a, const stored_track *track)
{
    const trk_geometry *g = &a->geometry;
    if (g->gas_count == 0 || g->gas_count == g->sensor_count)
        return g->gas_count == 0 ? 0 : track->hit_count;
    uint32_t count = 0;
    for (uint32_t hit = track->first_hit; hit < track->first_hit + track->hit_count; hit++)
        count += is_gas(&g->clouds[a->measurements[a->store.hits[hit]].module]);
    return count;
}

/* Three layers fix a helix, but three pad rows are too close and coarse to tell a direction. So a track with a long way
 * through gas waits until it has come some way, and still has most of its hits to come. */
TRK_INLINE float path_to_settle(const fit_track_args *a, const stored_track *track)
{
    const float in_gas = 170;     /* mm */
    const uint32_t long_way = 40; /* hits in gas */
    return hits_in_gas(a, track) > long_way ? in_gas : 0;
}

/* The beam, if there is no hit; among planes, its x is that of the reference. */
TRK_INLINE step_place place_of_hit(const trk_geometry *g, const trk_measurement *stored)
{
    const float before = from_spot(g) ? 0 : 0.1f; /* mm: a plane at the reference scatters, and may be a hole */
    step_place place = {TRK_NONE, vec3_of(g->frame.offset.x - before, 0, 0)};
    if (stored) {
        TRK_WHOLE(trk_measurement, m, stored);
        TRK_WHOLE(trk_sensor, sensor, &g->sensors[m->module]);
        place.layer = sensor->layer;
        place.position = sensor_point(sensor, m->local);
    }
    return place;
}

/* From far out, d0 is mostly error, by which a track would seem to graze the beam pipe. So the helix moves aside to
 * meet the beam, where the track most likely did, and `delta` keeps the difference. */
TRK_INLINE void aim_at_beam(trk_helix *h, float delta[PAR_COUNT])
{
    const float far = 300;      /* mm of path */
    const float widest = 0.05f; /* radians: a few times a soft track's error of direction */
    const float s = helix_path_to_beam(h);
    if (!(fabsf(s) > far))
        return;
    const float d0 = helix_left(h, helix_point(h, s));
    if (!(fabsf(d0) < widest * fabsf(s)))
        return;
    h->position = helix_offset(h, 0, -d0, 0);
    delta[PAR_LEFT] = d0;
}

/* To the perigee, or among planes to the one through the reference. */
TRK_INLINE float path_to_start(const trk_geometry *g, trk_helix *h, float delta[PAR_COUNT], vec3 start)
{
    if (has_planes(g))
        return (start.x - h->position.x) / most(h->cos_phi, FLATTEST_INCIDENCE);
    aim_at_beam(h, delta);
    return helix_path_to_point(h, start);
}

/* Of two slow tracks, the slower has lost more, so they were more alike before. `after` is 1/p behind the material. */
TRK_INLINE void narrow_by_loss(trk_state *state, float mass, float after)
{
    const float narrowing = slowing_rate(state->inverse_momentum, mass) / most(slowing_rate(after, mass), 1e-20f);
    TRK_UNROLL
    for (int k = 0; k < PAR_Q_OVER_PT; k++)
        state->covariance.lower[LOWER(PAR_Q_OVER_PT, k)] *= narrowing;
    state->covariance.diagonal[PAR_Q_OVER_PT] *= square(narrowing);
}

/* Ends at the perigee, which is one more step of the same loop.
 * The first few estimates are wild, and linearising about them would invent information. So the helix stays the
 * finder's until some layers have settled the estimate, and never moves between the hits of one layer. */
TRK_INLINE void run_filter(const fit_track_args *a, const stored_track *track, filter_run *run)
{
    const float start_share = 0.5f, start_when_stiff = 1; /* the error of the finder's q/pT, the second in 1/GeV */
    const float settled_share = 0.1f; /* the error of q/pT from which the estimate is a better reference */
    const trk_geometry *g = &a->geometry;
    const uint32_t settling_layers = 3;
    float unsettled_path = run->never_settles ? TRK_HUGE : path_to_settle(a, track);
    uint32_t layers = 0, accidents = 0;
    float delta[PAR_COUNT] = {0};
    trk_state *state = &run->state;
    *state = state_near(track->last, FIT_LEFT_SIGMA, fmaf(start_share, fabsf(track->last.q_over_pt), start_when_stiff));
    run->chi2 = 0;
    run->coordinates = run->holes = run->inner_holes = 0;
    step_place from = {TRK_NONE, state->helix.position};
    for (uint32_t left = track->hit_count;; left--) {
        const uint32_t hit = track->first_hit + left - 1;
        const trk_measurement *m = left ? &a->measurements[a->store.hits[hit]] : NULL;
        prefetch_next_hits(a, run->steps, hit, left);
        const uint32_t accident_here = left ? a->accidents[hit] : 0;
        const bool is_outlier = left && a->out.is_outlier[hit];
        step_place to = place_of_hit(g, m);
        const bool settled = layers >= settling_layers && !(unsettled_path > 0) &&
                             covariance_element(&state->covariance, PAR_Q_OVER_PT, PAR_Q_OVER_PT) <
                                 square(settled_share * state->helix.q_over_pt);
        const bool leaves_layer = to.layer != from.layer;
        if (!left || ((settled || accidents & RADIATION) && leaves_layer)) {
            helix_correct(&state->helix, delta);
            memset(delta, 0, sizeof delta);
            if (accidents & RADIATION || (!left && is_slow(g, run->mass)))
                state_take_momentum(state);
        }
        const float s = !left        ? path_to_start(g, &state->helix, delta, to.position)
                        : layers > 0 ? path_back_to(&state->helix, to.position)
                                     : helix_path_to_point(&state->helix, to.position);
        to.position.z = left ? to.position.z : fmaf(s, state->helix.slope, state->helix.position.z);
        from.layer = layers > 0 ? from.layer : to.layer;
        missed_layers missed =
            layers_missed(g, &state->helix, s, inverse_beta2_of(state->inverse_momentum, run->mass), from, to);
        if (left < track->hit_count)
            a->holes_before[hit + 1] = missed.hole_layers;
        add_kinks(&missed.material, accident_here);
        allow_radiation(state, accident_here);
        const float inverse_momentum = state->inverse_momentum;
        const trk_jacobian jacobian = transport_through(g, state, run->mass, s, -1, &missed.material);
        run->inner_holes += missed.holes + (left && leaves_layer);
        jacobian_apply(&jacobian, delta, delta);
        if (!left) {
            if (delta[PAR_LEFT] != 0)
                helix_correct(&state->helix, delta);
            if (is_slow(g, run->mass))
                narrow_by_loss(state, run->mass, inverse_momentum);
            return;
        }
        allow_radiation(state, accident_here);
        accidents |= accident_here;
        layers += leaves_layer;
        unsettled_path -= fabsf(s);
        from = to;
        note_of(run->steps, hit)->layer = to.layer;
        if (is_outlier)
            pass_outlier(a, run, hit, m, &jacobian);
        else
            filter_hit(a, run, delta, hit, m, &jacobian);
    }
}
