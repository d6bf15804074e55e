/* gpu/fit/fit_track.h: the final fit. The filter runs from the last hit to the first, so it arrives at the perigee with
 * all that the hits tell. The smoother then looks for the worst hit, and if that is an outlier the fit runs again. */
#pragma once

#include "gpu/fit/perigee.h"
#include "gpu/fit/smoother.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    trk_clustering_config clustering;
    trk_fit_config config;
    const trk_measurement *measurements;
    trk_store store;
    filter_step *steps;             /* scratch, as the store's hits */
    filter_prediction *predictions; /* likewise; NULL unless states are written */
    trk_fitted out;
} fit_track_args;

TRK_INLINE float filter_hit(const fit_track_args *a, trk_state *state, float delta[PAR_COUNT], uint32_t hit,
                            const trk_measurement *m, const trk_jacobian *jacobian, uint32_t *coordinates)
{
    const trk_match match = match_measurement(&a->geometry, &a->clustering, &state->helix, m);
    if (a->predictions) {
        filter_prediction prediction = {state->helix, state->covariance, {0}};
        memcpy(prediction.delta, delta, sizeof prediction.delta);
        a->predictions[hit] = prediction;
    }
    filter_step step;
    step.jacobian = *jacobian;
    memcpy(step.projection, match.projection, sizeof step.projection);
    const float chi2 = update_deviation(&a->geometry, state, &match, m->module, delta, &step.update);
    a->steps[hit] = step;
    *coordinates += (uint32_t)(match.measures[0] + match.measures[1]);
    return chi2;
}

/* An outlier's module still scatters. */
TRK_INLINE void pass_outlier(const fit_track_args *a, trk_state *state, uint32_t hit, const trk_measurement *m,
                             const trk_jacobian *jacobian)
{
    a->steps[hit].jacobian = *jacobian;
    state->x_over_x0 += a->geometry.sensors[m->module].x_over_x0;
    state->density += a->geometry.sensors[m->module].density;
}

/* A hit's module is known only from its measurement, so that is fetched one step earlier. */
TRK_INLINE void prefetch_next_hits(const fit_track_args *a, uint32_t hit, uint32_t left)
{
    if (left > 2)
        TRK_PREFETCH(&a->measurements[a->store.hits[hit - 2]].module);
    if (left > 1) {
        TRK_PREFETCH(&a->measurements[a->store.hits[hit - 1]]);
        prefetch_sensor(&a->geometry, a->measurements[a->store.hits[hit - 1]].module);
        TRK_PREFETCH(&a->steps[hit - 1]);
        TRK_PREFETCH(&a->steps[hit - 1].update);
    }
}

/* Ends at the perigee, which is one more step of the same loop. Returns the measured coordinates.
 * The first few estimates are wild, and linearising about them would invent information. So the helix stays the
 * finder's until some layers have settled the estimate, and never moves between the hits of one layer. */
TRK_INLINE uint32_t run_filter(const fit_track_args *a, const stored_track *track, trk_state *state, float *chi2)
{
    const uint32_t layers_to_settle = track->hit_count > 40 ? 16 : 3; /* so many hits are close and coarse: pad rows */
    const trk_geometry *g = &a->geometry;
    uint32_t coordinates = 0, layers = 0, last_layer = TRK_NONE;
    float delta[PAR_COUNT] = {0};
    *state = state_near(track->last, 10, fmaf(0.5f, fabsf(track->last.kappa), 1));
    *chi2 = 0;
    for (uint32_t left = track->hit_count;; left--) {
        const uint32_t hit = track->first_hit + left - 1;
        const trk_measurement *m = left ? &a->measurements[a->store.hits[hit]] : NULL;
        prefetch_next_hits(a, hit, left);
        const uint32_t layer = left ? g->sensors[m->module].layer : TRK_NONE;
        const bool settled =
            layers >= layers_to_settle &&
            covariance_element(&state->covariance, PAR_KAPPA, PAR_KAPPA) < square(0.1f * state->helix.kappa);
        layers += layer != last_layer;
        if (!left || (settled && layer != last_layer)) {
            helix_correct(&state->helix, delta);
            memset(delta, 0, sizeof delta);
        }
        last_layer = layer;
        const vec3 target = left ? sensor_point(&g->sensors[m->module], m->local) : vec3_of(0, 0, 0);
        const trk_jacobian jacobian = transport(g, state, helix_path_to_point(&state->helix, target), -1);
        if (!left)
            return coordinates;
        jacobian_apply(&jacobian, delta, delta);
        if (a->out.is_outlier[hit])
            pass_outlier(a, state, hit, m, &jacobian);
        else
            *chi2 += filter_hit(a, state, delta, hit, m, &jacobian, &coordinates);
    }
}

/* Returns the hit that is furthest beyond the outlier cut, or TRK_NONE. */
TRK_INLINE uint32_t run_smoother(const fit_track_args *a, const stored_track *track)
{
    adjoint back;
    memset(&back, 0, sizeof back);
    float highest = a->config.outlier_chi2;
    uint32_t worst = TRK_NONE;
    for (uint32_t hit = track->first_hit; hit < track->first_hit + track->hit_count; hit++) {
        const filter_step step = a->steps[hit];
        if (!a->out.is_outlier[hit]) {
            smoothed_hit smoothed;
            const float chi2 = smooth_hit(&back, &step, &smoothed);
            worst = chi2 > highest ? hit : worst;
            highest = most(chi2, highest);
            if (a->predictions) {
                smooth_state(&a->geometry, &a->clustering, &back, &a->predictions[hit],
                             &a->measurements[a->store.hits[hit]], &smoothed);
                a->out.smoothed[hit] = smoothed;
            }
        }
        undo_transport(&back, &step.jacobian);
    }
    return worst;
}

TRK_INLINE bool is_sound(const fitted_track *track)
{
    float sum = track->chi2;
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        sum += fabsf(track->parameters[i]) + track->covariance[i * (i + 3) / 2];
    return is_finite(sum);
}

TRK_INLINE vec3 hit_position(const fit_track_args *a, uint32_t hit)
{
    const trk_measurement *m = &a->measurements[a->store.hits[hit]];
    return sensor_point(&a->geometry.sensors[m->module], m->local);
}

/* A fit that no outlier explains has nearly always lost its way in one long step, to a hit that chance put in a wide
 * window. Ends the track before its longest step, and starts afresh from the hits that remain. */
TRK_INLINE void cut_at_longest_step(const fit_track_args *a, stored_track *track)
{
    const uint32_t first = track->first_hit, end = first + track->hit_count;
    uint32_t last = first + 2;
    float longest = 0;
    for (uint32_t hit = first + 2; hit + 1 < end; hit++) {
        const vec3 step = vec3_sub(hit_position(a, hit + 1), hit_position(a, hit));
        last = vec3_dot(step, step) > longest ? hit : last;
        longest = most(vec3_dot(step, step), longest);
    }
    for (uint32_t hit = first; hit < end; hit++)
        a->out.is_outlier[hit] = hit > last;
    track->hit_count = (uint8_t)(last + 1 - first);
    const vec3 middle = hit_position(a, (first + last) / 2), outer = hit_position(a, last);
    const float curvature = curvature_through(hit_position(a, first), middle, outer);
    const float bend = a->geometry.central_bend, kappa = fabsf(bend) > 1e-6f ? curvature / bend : track->last.kappa;
    track->last = helix_between(middle, outer, curvature);
    track->last.bend = bend;
    track->last.kappa = clamp(kappa, -50, 50);
    helix_advance(&track->last, helix_path_to_point(&track->last, outer));
}

TRK_KERNEL void fit_track(const fit_track_args *a, uint32_t index)
{
    const uint32_t fewest_coordinates = 8; /* from which a hit can be told to be the wrong one, and spared */
    stored_track track = a->store.tracks[index];
    fitted_track out;
    out.outliers = 0;
    trk_state state;
    uint32_t coordinates;
    bool lost = false;
    for (int cuts_left = 2;;) {
        coordinates = run_filter(a, &track, &state, &out.chi2);
        /* No hit's chi-square can exceed the whole track's. */
        const bool suspect = out.chi2 > a->config.outlier_chi2 && out.outliers < a->config.max_outliers &&
                             coordinates >= fewest_coordinates;
        const uint32_t worst = suspect || a->predictions ? run_smoother(a, &track) : TRK_NONE;
        if (suspect && worst != TRK_NONE) {
            a->out.is_outlier[worst] = 1;
            out.outliers++;
            continue;
        }
        lost = a->config.max_outliers > 0 && !(out.chi2 < fmaf(4, (float)coordinates, 3 * a->config.outlier_chi2));
        if (!lost || cuts_left-- == 0 || track.hit_count <= 3)
            break;
        cut_at_longest_step(a, &track);
        out.outliers = 0;
    }
    finish_at_perigee(&state, &out);
    out.first_hit = track.first_hit;
    out.hit_count = track.hit_count;
    out.ndf = (uint16_t)(most_u32(coordinates, PAR_COUNT) - PAR_COUNT);
    out.holes = track.holes;
    out.pass = (uint8_t)(track.place.group % a->store.passes);
    out.good = !lost && is_sound(&out);
    a->out.tracks[final_place(&a->store.track_index, track.place)] = out;
}
TRK_EACH(fit_track, SHAPE_FILTER)
