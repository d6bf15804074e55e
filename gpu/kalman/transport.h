/* gpu/kalman/transport.h: moves a track and its covariance through field and material, with or against its flight. */
#pragma once

#include "gpu/kalman/field.h"
#include "gpu/kalman/material.h"
#include "gpu/math/covariance.h"

typedef struct {
    trk_helix helix;
    trk_covariance covariance;
    float inverse_momentum;   /* for material; kept apart from q/pT, which is wild until a few hits have fixed it */
    float x_over_x0, density; /* of the modules just crossed, which act in the next step */
    float excess;             /* the CKF's: by this share, the variances have so far seemed too small for this track */
    bool is_returning;        /* whether it is beyond its apex */
    bool was_merged;          /* whether its last cluster was more than one track's */
} trk_state;

/* What differs from the unit matrix in a step's Jacobian, each as the derivative of one parameter by another. */
typedef struct {
    float cosine; /* both left by left and phi by phi */
    float left_by_phi, left_by_q_over_pt;
    float z_by_left, z_by_phi, z_by_slope, z_by_q_over_pt;
    float phi_by_left, phi_by_q_over_pt;
    float slope_by_q_over_pt;
} trk_jacobian;

TRK_INLINE void jacobian_apply(const trk_jacobian *j, const float in[PAR_COUNT], float out[PAR_COUNT])
{
    const float left = in[PAR_LEFT], phi = in[PAR_PHI], slope = in[PAR_SLOPE], q_over_pt = in[PAR_Q_OVER_PT];
    out[PAR_LEFT] = fmaf(j->cosine, left, fmaf(j->left_by_phi, phi, j->left_by_q_over_pt * q_over_pt));
    out[PAR_Z] =
        fmaf(j->z_by_left, left,
             fmaf(j->z_by_phi, phi, fmaf(j->z_by_slope, slope, fmaf(j->z_by_q_over_pt, q_over_pt, in[PAR_Z]))));
    out[PAR_PHI] = fmaf(j->phi_by_left, left, fmaf(j->cosine, phi, j->phi_by_q_over_pt * q_over_pt));
    out[PAR_SLOPE] = fmaf(j->slope_by_q_over_pt, q_over_pt, slope);
    out[PAR_Q_OVER_PT] = q_over_pt;
}

TRK_INLINE void jacobian_apply_transposed(const trk_jacobian *j, float v[PAR_COUNT])
{
    const float left = v[PAR_LEFT], z = v[PAR_Z], phi = v[PAR_PHI], slope = v[PAR_SLOPE];
    v[PAR_LEFT] = fmaf(j->cosine, left, fmaf(j->z_by_left, z, j->phi_by_left * phi));
    v[PAR_PHI] = fmaf(j->left_by_phi, left, fmaf(j->z_by_phi, z, j->cosine * phi));
    v[PAR_SLOPE] = fmaf(j->z_by_slope, z, slope);
    v[PAR_Q_OVER_PT] += fmaf(j->left_by_q_over_pt, left,
                             fmaf(j->z_by_q_over_pt, z, fmaf(j->phi_by_q_over_pt, phi, j->slope_by_q_over_pt * slope)));
}

/* Of two steps in a row. */
TRK_INLINE trk_jacobian jacobian_after(const trk_jacobian *second, const trk_jacobian *first)
{
    float left[PAR_COUNT] = {first->cosine, first->z_by_left, first->phi_by_left, 0, 0};
    float phi[PAR_COUNT] = {first->left_by_phi, first->z_by_phi, first->cosine, 0, 0};
    float q_over_pt[PAR_COUNT] = {first->left_by_q_over_pt, first->z_by_q_over_pt, first->phi_by_q_over_pt,
                                  first->slope_by_q_over_pt, 1};
    jacobian_apply(second, left, left);
    jacobian_apply(second, phi, phi);
    jacobian_apply(second, q_over_pt, q_over_pt);
    const trk_jacobian j = {0.5f * (left[PAR_LEFT] + phi[PAR_PHI]),
                            phi[PAR_LEFT],
                            q_over_pt[PAR_LEFT],
                            left[PAR_Z],
                            phi[PAR_Z],
                            first->z_by_slope + second->z_by_slope,
                            q_over_pt[PAR_Z],
                            left[PAR_PHI],
                            q_over_pt[PAR_PHI],
                            q_over_pt[PAR_SLOPE]};
    return j;
}

/* A helix's, for the mean bend and the mean d(slope)/ds over the step, both for q/pT = 1. */
TRK_INLINE trk_jacobian helix_jacobian(float s, float slope, float q_over_pt, float bend, float lift)
{
    const float curvature = curvature_of(q_over_pt, bend), turn = curvature * s;
    const float forward = s * sin_ratio(turn), sideways = s * s * cos_remainder(turn);
    trk_jacobian j;
    j.cosine = fmaf(-curvature * curvature, sideways, 1);
    j.left_by_phi = forward;
    j.left_by_q_over_pt = bend * sideways;
    j.z_by_left = -slope * curvature * forward;
    j.z_by_phi = -slope * curvature * sideways;
    j.z_by_slope = s;
    j.z_by_q_over_pt = s * s * (0.5f * lift - slope * bend * turn * sin_remainder(turn));
    j.phi_by_left = -curvature * curvature * forward;
    j.phi_by_q_over_pt = bend * forward;
    j.slope_by_q_over_pt = lift * s;
    return j;
}

typedef struct {
    float bend, lift; /* dphi/ds and d(slope)/ds, over q/pT */
} field_pull;

TRK_INLINE field_pull pull_at(const trk_geometry *g, const trk_helix *h, float s)
{
    const float turn = helix_curvature(h) * s;
    const vec3 b = field_at(g, helix_offset(h, s, 0.5f * s * turn, s * h->slope));
    const float ahead = helix_ahead(h, b), left = helix_left(h, b), cosine = fmaf(-0.5f * turn, turn, 1);
    const field_pull pull = {
        TRK_GEV_PER_TESLA_MM * fmaf(h->slope, fmaf(ahead, cosine, left * turn), -b.z),
        TRK_GEV_PER_TESLA_MM * stretch_of(h->slope) * fmaf(left, cosine, -ahead * turn),
    };
    return pull;
}

/* A helix in the mean of the field at two Gauss points, corrected for their difference: exact to third order in how
 * the field varies. Returns the mean pull, and in `uneven` what the difference adds to left and z, over q/pT. */
TRK_INLINE field_pull move_piece(const trk_geometry *g, trk_helix *h, float s, field_pull *uneven)
{
    const float short_step = 70; /* mm: the field in its middle is enough, which saves a look-up */
    const float gauss_early = 0.21132487f, gauss_late = 0.78867513f; /* 1/2 -+ 1 / sqrt(12) */
    const float gauss_skew = 0.14433757f;                            /* 1 / sqrt(48) */
    const bool is_short = s * s * stretch_of(h->slope) < square(short_step);
    const field_pull early = pull_at(g, h, (is_short ? 0.5f : gauss_early) * s);
    const field_pull late = is_short ? early : pull_at(g, h, gauss_late * s);
    const field_pull mean = {0.5f * (early.bend + late.bend), 0.5f * (early.lift + late.lift)};
    const float rise = mean.lift * h->q_over_pt * s, skew = -gauss_skew * s * s;
    uneven->bend = skew * (late.bend - early.bend);
    uneven->lift = skew * (late.lift - early.lift);
    /* The momentum stays, so pT follows the slope. */
    const float q_over_pt_change = h->q_over_pt * rise * fmaf(0.5f, rise, h->slope) / stretch_of(h->slope);
    h->bend = mean.bend;
    h->q_over_pt += 0.5f * q_over_pt_change;
    helix_advance(h, s);
    const float left = uneven->bend * h->q_over_pt - mean.bend * q_over_pt_change * s * s * (1.f / 12);
    h->position = helix_offset(h, 0, left, fmaf(0.5f * s, rise, uneven->lift * h->q_over_pt));
    h->slope += rise;
    h->q_over_pt += 0.5f * q_over_pt_change;
    return mean;
}

/* Through the field alone. */
TRK_INLINE trk_jacobian move_in_field(const trk_geometry *g, trk_helix *h, float s)
{
    const float widest_turn = 0.6f; /* of one piece, in radians: accuracy against time */
    const float slope = h->slope, q_over_pt = h->q_over_pt;
    const float need =
        most(fabsf(s) * norm2(1, slope) * g->pieces_a_mm, fabsf(helix_curvature(h) * s) * (1 / widest_turn));
    const uint32_t pieces = 1 + bin_of(need, g->most_pieces);
    const float share = 1 / (float)(int32_t)pieces;
    field_pull mean = {0, 0}, uneven = {0, 0};
    for (uint32_t i = 0; i < pieces; i++) {
        field_pull within;
        const field_pull pull = move_piece(g, h, s * share, &within);
        const float earliness = s * s * share * (0.5f - ((float)(int32_t)i + 0.5f) * share);
        mean.bend = fmaf(pull.bend, share, mean.bend);
        mean.lift = fmaf(pull.lift, share, mean.lift);
        uneven.bend += fmaf(pull.bend, earliness, within.bend);
        uneven.lift += fmaf(pull.lift, earliness, within.lift);
    }
    trk_jacobian jacobian = helix_jacobian(s, slope, q_over_pt, mean.bend, mean.lift);
    jacobian.left_by_q_over_pt += uneven.bend;
    jacobian.z_by_q_over_pt += uneven.lift;
    return jacobian;
}

/* The share of its momentum that a track loses to this many g/cm2; negative against its flight. */
TRK_INLINE float share_lost(float inverse_p, float mass, float direction, float density)
{
    const float most_lost = 0.5f; /* in one step, so that no track stops or turns round */
    const float loss = direction * stopping_power(inverse_p, mass) * density;
    return clamp(loss * inverse_p * norm2(1, mass * inverse_p), -most_lost, most_lost);
}

/* dE/dx tells a heavier particle than the one assumed only while it is slow. */
TRK_INLINE bool is_slow(const trk_geometry *g, float mass)
{
    return mass > g->mass;
}

/* The share of its momentum with which a track is taken to cross a step's material. A slow one loses so much that it
 * must be that in the middle. */
TRK_INLINE float share_in_material(const trk_geometry *g, const trk_state *state, float mass,
                                   const crossed_material *crossed, float direction)
{
    return is_slow(g, mass) ? fmaf(-0.5f, share_lost(state->inverse_momentum, mass, direction, crossed->mass[0]), 1)
                            : 1;
}

/* Returns the error that this adds to q/pT. */
TRK_INLINE float lose_energy(const trk_geometry *g, trk_state *state, float mass, const crossed_material *crossed,
                             float direction)
{
    const float straggling = is_slow(g, mass) ? 0.1f : 0.2f; /* spread of a loss over its mean; fast ones have tails */
    trk_helix *h = &state->helix;
    const float inverse_p = state->inverse_momentum, share = share_in_material(g, state, mass, crossed, direction);
    const float lost_share = share * share_lost(inverse_p / share, mass, direction, crossed->mass[0]);
    const float growth = lost_share / (1 - lost_share), change = h->q_over_pt * growth;
    const float turn = h->bend * change / most(crossed->mass[0], 1e-20f);
    const float delta[PAR_COUNT] = {0.5f * turn * crossed->mass[2], 0, turn * crossed->mass[1], 0, change};
    helix_correct(h, delta);
    state->inverse_momentum = fmaf(inverse_p, growth, inverse_p);
    return straggling * change;
}

TRK_INLINE void set_source(error_sources *sources, int k, float variance, float left, float z, float phi, float slope,
                           float q_over_pt)
{
    sources->variance[k] = variance;
    const float column[COLUMN_WIDTH] = {left, z, phi, slope, q_over_pt};
    memcpy(sources->effect[k], column, sizeof column);
}

/* Any number of thin sheets scatter exactly as two do: one at an effective lever, and one at the step's end. */
TRK_INLINE void add_scattering(const trk_state *state, const crossed_material *crossed, float scale,
                               error_sources *sources)
{
    const trk_helix *h = &state->helix;
    const float *moment = crossed->scattering;
    const float lever = moment[1] != 0 ? moment[2] / moment[1] : 0;
    const float early = lever != 0 ? most(moment[1] / lever, 0) : 0, late = most(moment[0] - early, 0);
    const float stretch = stretch_of(h->slope), q_over_pt_per_slope = h->q_over_pt * h->slope / stretch;
    const float in_phi = square(HIGHLAND_GEV * state->inverse_momentum) * scale * stretch, in_slope = in_phi * stretch;
    const trk_jacobian j = helix_jacobian(lever, h->slope, h->q_over_pt, h->bend, 0);
    set_source(sources, PAR_COUNT, in_phi * early, j.left_by_phi, j.z_by_phi, j.cosine, 0, 0);
    set_source(sources, PAR_COUNT + 1, in_slope * early, j.left_by_q_over_pt * q_over_pt_per_slope,
               fmaf(j.z_by_q_over_pt, q_over_pt_per_slope, lever), j.phi_by_q_over_pt * q_over_pt_per_slope, 1,
               q_over_pt_per_slope);
    set_source(sources, PAR_COUNT + 2, in_phi * late, 0, 0, 1, 0, 0);
    set_source(sources, PAR_COUNT + 3, in_slope * late, 0, 0, 0, 1, q_over_pt_per_slope);
}

/* Sheets are found on the chord in r-z, so r must only rise or only fall. `crossed` is the material beside them. */
TRK_INLINE trk_jacobian transport_piece(const trk_geometry *g, trk_state *state, float mass, float s, float direction,
                                        crossed_material crossed)
{
    trk_helix *h = &state->helix;
    const step_end from = step_end_of(g, h);
    const trk_jacobian jacobian = move_in_field(g, h, s);
    const step_end to = step_end_of(g, h);

    const float inverse_beta2 = inverse_beta2_of(state->inverse_momentum, mass);
    add_sheet(&crossed, state->x_over_x0, state->density, inverse_beta2, s);
    state->x_over_x0 = state->density = 0;
    cross_sheets(g, from, to, h->slope, s, inverse_beta2, AT_OWN_PHI, &crossed);

    error_sources sources;
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++) {
        float column[PAR_COUNT];
        TRK_UNROLL
        for (int row = 0; row < PAR_COUNT; row++)
            column[row] = covariance_factor(&state->covariance, row, k);
        jacobian_apply(&jacobian, column, column);
        set_source(&sources, k, state->covariance.diagonal[k], column[0], column[1], column[2], column[3], column[4]);
    }
    const float share = share_in_material(g, state, mass, &crossed, direction);
    const float slowness = inverse_beta2_of(state->inverse_momentum / share, mass) / square(share);
    add_scattering(state, &crossed, square(g->scattering) * slowness, &sources);
    covariance_from_sources(&state->covariance, &sources);
    state->covariance.diagonal[PAR_Q_OVER_PT] += square(lose_energy(g, state, mass, &crossed, direction));
    return jacobian;
}

/* `direction` is +1 while the filter runs with the flight and -1 against it, whatever the sign of one short step.
 * `unlisted` is material that is in no sheet, with its levers as shares of the step. */
TRK_INLINE trk_jacobian transport_through(const trk_geometry *g, trk_state *state, float mass, float s, float direction,
                                          const crossed_material *unlisted)
{
    trk_jacobian whole;
    float rest = s;
    for (int turnings = 0;; turnings++) {
        const float piece = turnings < 2 ? helix_path_to_turning(&state->helix, rest) : rest;
        const bool last = !(fabsf(piece) < fabsf(rest));
        const float share = turnings == 0 && last ? 1 : piece / s;
        const trk_jacobian step =
            transport_piece(g, state, mass, piece, direction, material_over(unlisted, share, piece));
        whole = turnings == 0 ? step : jacobian_after(&step, &whole);
        if (last)
            return whole;
        rest -= piece;
    }
}

TRK_INLINE trk_jacobian transport(const trk_geometry *g, trk_state *state, float s, float direction)
{
    const crossed_material none = {{0}, {0}};
    return transport_through(g, state, g->mass, s, direction, &none);
}

/* Trusts q/pT for the material from here on. The floor keeps a straight track's formulas finite. */
TRK_INLINE void state_take_momentum(trk_state *state)
{
    const float stiffest = 1e-4f; /* 1/GeV */
    state->inverse_momentum =
        clamp(fabsf(state->helix.q_over_pt) / norm2(1, state->helix.slope), stiffest, TRK_MAX_Q_OVER_PT);
}

/* Whether a track among planes has crossed enough field for its q/pT to be better than the one assumed. */
TRK_INLINE bool momentum_is_measured(const trk_geometry *g, float q_over_pt, float variance)
{
    const float share = 0.3f;
    return variance < square(share * most(fabsf(q_over_pt), least(fabsf(1 / g->assumed_pt), 1)));
}

/* Among planes the magnet may be yet to come. Until then, the momentum for the material is the one assumed. */
TRK_INLINE void state_doubt_momentum(const trk_geometry *g, trk_state *state, float softest)
{
    const float q_over_pt = state->helix.q_over_pt,
                variance = covariance_element(&state->covariance, PAR_Q_OVER_PT, PAR_Q_OVER_PT);
    state->inverse_momentum =
        momentum_is_measured(g, q_over_pt, variance)
            ? least(sqrtf(fmaf(q_over_pt, q_over_pt, variance) / stretch_of(state->helix.slope)), TRK_MAX_Q_OVER_PT)
            : least(fabsf(1 / g->assumed_pt), 1 / softest);
}

/* For state_near, in mm: where a seed or a chain starts, and where a fit does, which should owe nothing to its
 * start. */
#define FINDER_LEFT_SIGMA 5.f
#define FIT_LEFT_SIGMA 10.f

/* Likewise, in 1/GeV, for a q/pT that a few hits have given. */
TRK_INLINE float rough_q_over_pt_sigma(float q_over_pt)
{
    const float share = 0.2f, when_stiff = 0.5f;
    return fmaf(share, fabsf(q_over_pt), when_stiff);
}

/* A state that knows little more than where to linearise: its errors are many times what three hits leave, yet small
 * enough that the first updates cannot throw it far. */
TRK_INLINE trk_state state_near(trk_helix helix, float left_sigma, float q_over_pt_sigma)
{
    const float z_sigma = 10;                                      /* mm, at right angles to the track */
    const float angle_at_1_gev = 0.015f, angle_when_stiff = 0.03f; /* radians */
    const float stretch = norm2(1, helix.slope), angle = fmaf(angle_at_1_gev, fabsf(helix.q_over_pt), angle_when_stiff);
    trk_state state = {
        helix, covariance_of_sigmas(left_sigma, z_sigma * stretch, angle, angle * stretch, q_over_pt_sigma),
        0,     0,
        0,     0,
        false, false};
    state_take_momentum(&state);
    return state;
}
