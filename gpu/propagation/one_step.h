/* gpu/propagation/one_step.h: a step of the fit's transport, through the sheets and the modules, with the corrections
 * that a long way without hits needs. */
#pragma once

#include "gpu/fit/between.h"
#include "gpu/propagation/neighbours.h"

typedef struct {
    trk_state state;
    float mass;
    bool has_momentum; /* else it goes straight, and scatters as at assumed_pt */
    bool left_field;   /* it has been beyond the field's map */
    float rise;        /* d(slope)/ds where it is */
    float path, turn;  /* so far: in space with a sign, and in radians without */
    vec3 searched;     /* how far layers have been sought; a step's true end differs a little */
} track_flight;

TRK_INLINE crossed_material modules_on_step(const trk_geometry *g, track_flight *flight, float s)
{
    const trk_helix *h = &flight->state.helix;
    const step_place from = {TRK_NONE, flight->searched}, to = {TRK_NONE, helix_point(h, s)};
    const float inverse_beta2 = inverse_beta2_of(flight->state.inverse_momentum, flight->mass);
    missed_layers crossed = {{{0}, {0}}, 0, 0};
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
        miss_layers(g, shape, h, s, inverse_beta2, from, to, &crossed);
    flight->searched = to.position;
    return crossed.material;
}

/* The length of a step over its transverse path, by Simpson's rule. */
TRK_INLINE float step_length_ratio(float first_slope, float last_slope)
{
    return (norm2(1, first_slope) + 4 * norm2(1, 0.5f * (first_slope + last_slope)) + norm2(1, last_slope)) / 6;
}

/* At the same momentum. */
TRK_INLINE void helix_set_slope(trk_helix *h, float slope)
{
    h->q_over_pt *= sqrtf(stretch_of(slope) / stretch_of(h->slope));
    h->slope = slope;
}

typedef struct {
    float turn, rise; /* of phi and the slope */
} track_kick;

/* The transport takes the field's pull at the slope with which a step starts. This is what that misses. */
TRK_INLINE track_kick kick_of_rising(const trk_geometry *g, const trk_helix *h, float rise, float s)
{
    trk_helix middle = *h;
    helix_set_slope(&middle, fmaf(0.5f * s, rise, h->slope));
    const field_pull taken = pull_at(g, h, 0.5f * s), real = pull_at(g, &middle, 0.5f * s);
    const track_kick kick = {(real.bend - taken.bend) * middle.q_over_pt * s,
                             (real.lift * middle.q_over_pt - taken.lift * h->q_over_pt) * s};
    return kick;
}

TRK_INLINE void apply_kick(trk_helix *h, track_kick kick, float share)
{
    helix_turn(h, share * kick.turn);
    helix_set_slope(h, fmaf(share, kick.rise, h->slope));
}

/* False if the track stops. One that loses so much at once has hardly any range left. */
TRK_INLINE bool take_step(const trk_geometry *g, track_flight *flight, float s)
{
    const float least_kept = 0.7f; /* of its momentum */
    trk_state *state = &flight->state;
    trk_helix *h = &state->helix;
    const trk_helix start = *h;
    const float before = state->inverse_momentum, mass = flight->mass;
    const crossed_material modules = modules_on_step(g, flight, s);
    const track_kick kick = kick_of_rising(g, h, flight->rise, s);
    apply_kick(h, kick, 1.f / 3); /* it grows along the step, so its mean lever is a third */
    const trk_jacobian jacobian = transport_through(g, state, mass, s, s < 0 ? -1.f : 1.f, &modules);
    apply_kick(h, kick, 2.f / 3);
    flight->path = fmaf(s, step_length_ratio(start.slope, h->slope), flight->path);
    flight->turn += fabsf(helix_curvature(&start) * s);
    if (!flight->has_momentum) {
        state->inverse_momentum = before;
        return true;
    }
    /* The transport keeps p only to first order in the slope's change. */
    const float after = state->inverse_momentum;
    h->q_over_pt = start.q_over_pt * (after / before) * sqrtf(stretch_of(h->slope) / stretch_of(start.slope));
    const float spreading = after == before ? 1 : slowing_rate(after, mass) / slowing_rate(before, mass);
    complete_jacobian(g, state, &start, &jacobian, s, spreading);
    return !(after > before && (least_kept * after > before || after > TRK_MAX_Q_OVER_PT));
}

/* Too short for the field to change, or the errors by more than their leading terms. */
TRK_INLINE void take_last_step(track_flight *flight, float s)
{
    trk_helix *h = &flight->state.helix;
    const float derivative[PAR_COUNT][PAR_COUNT] = {
        {1, 0, s, 0, 0}, {0, 1, 0, s, 0}, {0, 0, 1, 0, h->bend * s}, {0, 0, 0, 1, 0}, {0, 0, 0, 0, 1},
    };
    covariance_transform(&flight->state.covariance, derivative);
    helix_advance(h, s);
    flight->path = fmaf(s, norm2(1, h->slope), flight->path);
}
