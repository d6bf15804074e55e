/* gpu/fit/reference.h: gives the tracks of a turned frame their parameters in the detector's. This is a launch of its
 * own, so that a barrel's fit does not carry it. */
#pragma once

#include "gpu/fit/perigee.h"
#include "gpu/kalman/bound.h"
#include "gpu/runtime/launch.h"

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

TRK_INLINE void finish_at_reference(const trk_geometry *g, trk_state state, fitted_track *out)
{
    const bound_surface surface = reference_surface(g);
    drift_to(g, &surface, &state);
    express_bound(g, &surface, &state, pull_at(g, &state.helix, 0).lift * state.helix.q_over_pt, out->parameters,
                  out->covariance);
}

typedef struct {
    trk_geometry geometry;
    trk_beam_config beam;
    const trk_state *ends; /* by fitted track: near the reference */
    trk_fitted fitted;     /* changes */
} express_turned_args;

TRK_KERNEL void express_turned(const express_turned_args *a, uint32_t row)
{
    fitted_track *track = &a->fitted.tracks[row];
    if (!track->good)
        return;
    const bool has_momentum = !isnan(track->parameters[4]);
    finish_at_reference(&a->geometry, a->ends[row], track);
    track->good = is_sound(track);
    if (has_momentum)
        return;
    if (a->beam.momentum == 0) {
        forget_momentum(track);
        return;
    }
    track->parameters[4] = 1 / a->beam.momentum;
    set_momentum_row(track->covariance, square(a->beam.momentum_spread / a->beam.momentum));
}
TRK_EACH(express_turned, SHAPE_FILTER)
