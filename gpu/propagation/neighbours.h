/* gpu/propagation/neighbours.h: what the fit's Jacobian leaves out, because the next hit makes up for it. Without hits
 * it adds up: a neighbouring track meets another field, at another angle, and loses another share of its momentum. */
#pragma once

#include "gpu/given/forms.h"

/* The pull's derivative by one of the track's parameters. `own` is the pull on the helix itself. */
TRK_INLINE field_pull pull_gradient(const trk_geometry *g, const trk_helix *h, field_pull own, int parameter)
{
    const float shift = parameter <= PAR_Z ? 1 : 0.01f; /* mm, or radians and slope: well above rounding */
    float delta[PAR_COUNT] = {0};
    delta[parameter] = shift;
    trk_helix neighbour = *h;
    helix_correct(&neighbour, delta);
    const field_pull pull = pull_at(g, &neighbour, 0);
    const field_pull gradient = {(pull.bend - own.bend) / shift, (pull.lift - own.lift) / shift};
    return gradient;
}

/* After a step of path `s` from `start`, whose Jacobian was `j`. Its material scales deviations of q/p by `spreading`.
 */
TRK_INLINE void complete_jacobian(const trk_geometry *g, trk_state *state, const trk_helix *start,
                                  const trk_jacobian *j, float s, float spreading)
{
    const trk_helix *h = &state->helix;
    trk_helix middle = *h;
    helix_advance(&middle, -0.5f * s);
    middle.slope = 0.5f * (start->slope + h->slope);
    middle.q_over_pt = 0.5f * (start->q_over_pt + h->q_over_pt);
    const field_pull own = pull_at(g, &middle, 0);

    /* The further kicks in phi and slope, by the deviations in the step's middle, and then by those at its end. */
    float turn[PAR_COUNT] = {0}, rise[PAR_COUNT] = {0};
    TRK_UNROLL
    for (int k = 0; k < PAR_Q_OVER_PT; k++) {
        const field_pull gradient = pull_gradient(g, &middle, own, k);
        turn[k] = gradient.bend * middle.q_over_pt * s;
        rise[k] = gradient.lift * middle.q_over_pt * s;
    }
    rise[PAR_LEFT] -= helix_curvature(h) * own.lift * middle.q_over_pt * s; /* the inner track's way is shorter */
    const trk_jacobian back = helix_jacobian(-0.5f * s, middle.slope, middle.q_over_pt, own.bend, own.lift);
    jacobian_apply_transposed(&back, turn);
    jacobian_apply_transposed(&back, rise);

    /* The field keeps q/p, which is q/pT times sin(theta). */
    const float first_stretch = stretch_of(start->slope), stretch = stretch_of(h->slope);
    const float scale = spreading * sqrtf(stretch / first_stretch);
    const float first_per_slope = start->q_over_pt * start->slope / first_stretch;
    const float per_slope = h->q_over_pt * h->slope / stretch;
    float momentum[PAR_COUNT];
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++)
        momentum[k] = per_slope * rise[k];
    momentum[PAR_SLOPE] += fmaf(-scale, first_per_slope, per_slope);
    momentum[PAR_Q_OVER_PT] += fmaf(scale, fmaf(first_per_slope, j->slope_by_q_over_pt, 1), -1);

    float derivative[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++) {
        derivative[PAR_PHI][k] = fmaf(0.5f * s * own.bend, momentum[k], turn[k]);
        derivative[PAR_SLOPE][k] = fmaf(0.5f * s * own.lift, momentum[k], rise[k]);
        derivative[PAR_LEFT][k] = 0.5f * s * derivative[PAR_PHI][k];
        derivative[PAR_Z][k] = 0.5f * s * derivative[PAR_SLOPE][k];
        derivative[PAR_Q_OVER_PT][k] = fmaf(per_slope, derivative[PAR_SLOPE][k] - rise[k], momentum[k]);
    }
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++)
        derivative[k][k] += 1;
    covariance_transform(&state->covariance, derivative);
}
