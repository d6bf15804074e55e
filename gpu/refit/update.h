/* gpu/refit/update.h: the fit of a track that was given without hits. The filter runs from the given state through
 * the outer hits, and the smoother brings what they tell back to that state, which then goes to the perigee. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/fit/perigee.h"
#include "gpu/fit/smoother.h"
#include "gpu/given/forms.h"
#include "gpu/kalman/approach.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf; /* without a grid */
    trk_store store;
    const trk_state *states; /* as given */
    filter_step *steps;      /* scratch, as the store's hits */
    trk_fitted out;
} update_given_args;

TRK_INLINE void filter_outer_hit(const update_given_args *a, trk_state *state, uint32_t hit, fitted_track *out)
{
    const trk_geometry *g = &a->ckf.space.geometry;
    const trk_measurement *m = &a->ckf.measurements[a->store.hits[hit]];
    const vec3 target = measurement_position(&a->ckf, a->store.hits[hit]);
    filter_step step;
    step.jacobian = transport(g, state, helix_path_to_point(&state->helix, target), 1);
    const trk_match match = match_measurement(g, &a->ckf.clustering, &state->helix, m);
    memcpy(step.projection, match.projection, sizeof step.projection);
    out->chi2 += update_state(state, &match, &step.update);
    out->ndf = (uint16_t)(out->ndf + match.measures[0] + match.measures[1]);
    a->steps[hit] = step;
}

/* What the hits tell of the given state, as the smoother's adjoints. */
TRK_INLINE adjoint weigh_hits(const update_given_args *a, const stored_track *track, trk_state state, fitted_track *out)
{
    const trk_geometry *g = &a->ckf.space.geometry;
    const float radius = g->layers[measurement_layer(&a->ckf, a->store.hits[track->first_hit])].low;
    trk_jacobian way[APPROACH_STEPS];
    for (int step = 0; step < APPROACH_STEPS; step++)
        way[step] = approach(g, &state, radius);
    for (uint32_t k = 0; k < track->hit_count; k++)
        filter_outer_hit(a, &state, track->first_hit + k, out);

    adjoint back;
    memset(&back, 0, sizeof back);
    for (uint32_t k = track->hit_count; k-- > 0;) {
        const filter_step step = a->steps[track->first_hit + k];
        smoothed_hit unused;
        smooth_hit(&back, &step, &unused);
        undo_transport(&back, &step.jacobian);
    }
    for (int step = APPROACH_STEPS; step-- > 0;)
        undo_transport(&back, &way[step]);
    return back;
}

/* With the covariance as R R^T, the smoothed one is R (1 - R^T matrix R) R^T, whose middle is of order 1. */
TRK_INLINE bool smooth_given(trk_state *state, const adjoint *back)
{
    float root[PAR_COUNT][PAR_COUNT], column[PAR_COUNT][PAR_COUNT], delta[PAR_COUNT] = {0}, middle[TRIANGLE_SIZE];
    for (int j = 0; j < PAR_COUNT; j++)
        for (int i = 0; i < PAR_COUNT; i++)
            root[i][j] = column[j][i] =
                covariance_factor(&state->covariance, i, j) * sqrtf(state->covariance.diagonal[j]);
    for (int i = 0; i < PAR_COUNT; i++) {
        float pulled[PAR_COUNT];
        for (int k = 0; k < PAR_COUNT; k++) {
            pulled[k] = dot5(back->matrix[k], column[i]);
            delta[k] = fmaf(column[i][k], dot5(column[i], back->vector), delta[k]);
        }
        for (int j = 0; j <= i; j++)
            middle[i * (i + 1) / 2 + j] = (float)(i == j) - dot5(column[j], pulled);
    }
    helix_correct(&state->helix, delta);
    const bool sound = covariance_of_triangle(middle, &state->covariance);
    covariance_transform(&state->covariance, (const float(*)[PAR_COUNT])root);
    state_take_momentum(state);
    return sound;
}

TRK_KERNEL void update_given(const update_given_args *a, uint32_t index)
{
    const stored_track track = a->store.tracks[index];
    trk_state state = a->states[index];
    fitted_track out;
    memset(&out, 0, sizeof out);
    out.good = true;
    out.dedx = not_a_number();
    out.mass = a->ckf.space.geometry.mass;
    if (track.hit_count > 0) {
        const adjoint back = weigh_hits(a, &track, state, &out);
        out.good = smooth_given(&state, &back);
    }
    const trk_geometry *g = &a->ckf.space.geometry;
    if (g->frame.is_turned) { /* it has no outer hits, and so has not left the reference */
        finish_at_reference(g, state, &out);
    } else {
        for (int step = APPROACH_STEPS; step > 0; step--)
            transport(g, &state, helix_path_to_beam(&state.helix) / (float)step, -1);
        finish_at_perigee(&state, &out);
    }
    out.first_hit = track.first_hit;
    out.hit_count = out.found_hits = track.hit_count;
    out.holes = track.holes;
    out.good = out.good && is_finite(out.chi2 + dot5(out.parameters, out.parameters));
    a->out.tracks[index] = out;
}
TRK_EACH(update_given, SHAPE_FILTER)
