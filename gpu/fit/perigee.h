/* gpu/fit/perigee.h: takes a state to the beam line, and into ACTS's parameters there: d0, z0, phi, theta and q/p. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/kalman/bound.h"

TRK_INLINE void express_at_perigee(const trk_state *state, fitted_track *out)
{
    const float near_center = 0.01f; /* radii from the circle's centre to the beam line, where no perigee is defined */
    const trk_helix *h = &state->helix;
    const float d0 = helix_left(h, h->position), curvature = helix_curvature(h);
    const float stretch = stretch_of(h->slope), sin_theta = 1 / sqrtf(stretch);
    out->parameters[0] = d0;
    out->parameters[1] = h->position.z;
    out->parameters[2] = trk_atan2(h->sin_phi, h->cos_phi);
    out->parameters[3] = trk_atan2(1, h->slope);
    out->parameters[4] = h->q_over_pt * sin_theta;

    const float slide =
        -d0 / most(fmaf(curvature, d0, 1), near_center); /* of the perigee along the track, as phi changes */
    float effect[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++) {
        const trk_covariance *c = &state->covariance;
        const float phi = covariance_factor(c, PAR_PHI, k), slope = covariance_factor(c, PAR_SLOPE, k) / stretch;
        effect[0][k] = covariance_factor(c, PAR_LEFT, k);
        effect[1][k] = fmaf(h->slope * slide, phi, covariance_factor(c, PAR_Z, k));
        effect[2][k] = fmaf(curvature * slide, phi, phi);
        effect[3][k] = -slope;
        effect[4][k] = sin_theta * fmaf(-h->q_over_pt * h->slope, slope, covariance_factor(c, PAR_Q_OVER_PT, k));
    }
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        TRK_UNROLL
        for (int j = 0; j <= i; j++)
            out->covariance[i * (i + 1) / 2 + j] = covariance_between(&state->covariance, effect[i], effect[j]);
    }
}

/* For a track whose momentum no field has measured. */
TRK_INLINE void forget_momentum(fitted_track *out)
{
    out->parameters[4] = not_a_number();
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++)
        out->covariance[TRIANGLE_LAST_ROW + j] = not_a_number();
}

/* The first step's length assumes the field at its start, so a short second step finishes it. */
TRK_INLINE void finish_at_perigee(trk_state *state, fitted_track *out)
{
    helix_advance(&state->helix, helix_path_to_beam(&state->helix));
    express_at_perigee(state, out);
}

/* Through the field alone, from nearby. */
TRK_INLINE void drift_to(const trk_geometry *g, const bound_surface *surface, trk_state *state)
{
    const int steps = 4;
    trk_helix *h = &state->helix;
    TRK_ROLLED
    for (int step = 0; step < steps; step++) {
        const float s =
            surface->is_plane ? (surface->center.x - h->position.x) / h->cos_phi : path_to_line(g, h, surface->center);
        const trk_jacobian jacobian = move_in_field(g, h, clamp(s, -longest_path(g), longest_path(g)));
        float derivative[PAR_COUNT][PAR_COUNT] = {{0}};
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++) {
            derivative[i][i] = 1;
            jacobian_apply_transposed(&jacobian, derivative[i]);
        }
        covariance_transform(&state->covariance, derivative);
    }
}

/* The same in a turned frame, or on a plane. */
TRK_INLINE void finish_at_reference(const trk_geometry *g, trk_state state, fitted_track *out)
{
    const bound_surface surface = reference_surface(g);
    drift_to(g, &surface, &state);
    express_bound(g, &surface, &state, pull_at(g, &state.helix, 0).lift * state.helix.q_over_pt, out->parameters,
                  out->covariance);
}
