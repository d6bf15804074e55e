/* gpu/fit/accidents.h: what may befall a track between two hits, beside Gaussian scattering. The smoother's adjoints
 * tell how much likelier all the hits would be with such an accident, without fitting again (de Jong and Penzer,
 * 1998). */
#pragma once

#include "gpu/fit/smoother.h"

/* Bits, for the step from a hit to the next. */
enum { SLIGHT_KINK = 1, HARD_KINK = 2, RADIATION = 4 };

#define SLIGHT_KICK 0.015f /* GeV sideways: a single Coulomb scattering, or material that the sheets average away */
#define HARD_KICK 0.12f    /* the same for a bounce off a nucleus */
#define RADIATED 0.4f      /* share of its momentum that an electron may lose in a step, as one sigma */

TRK_INLINE void add_kinks(crossed_material *unlisted, uint32_t accidents)
{
    if (accidents & (SLIGHT_KINK | HARD_KINK))
        add_kink(unlisted, accidents & HARD_KINK ? HARD_KICK : SLIGHT_KICK);
}

/* Once at each end of the step, which between them stand for any place along it. */
TRK_INLINE void allow_radiation(trk_state *state, uint32_t accidents)
{
    if (accidents & RADIATION)
        state->covariance.diagonal[PAR_Q_OVER_PT] += square(RADIATED * state->helix.q_over_pt);
}

/* Frees one combination of the parameters by this variance. Returns twice the log-likelihood that this gains. */
TRK_INLINE float free_parameters(adjoint *a, const float effect[PAR_COUNT], float variance)
{
    float pulled[PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        pulled[i] = dot5(a->matrix[i], effect);
    const float strain = dot5(effect, a->vector), widening = fmaf(variance, most(dot5(effect, pulled), 0), 1);
    const float yield = variance / widening;
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        a->vector[i] = fmaf(-pulled[i] * yield, strain, a->vector[i]);
        TRK_UNROLL
        for (int j = 0; j < PAR_COUNT; j++)
            a->matrix[i][j] = fmaf(-pulled[i] * yield, pulled[j], a->matrix[i][j]);
    }
    return square(strain) * yield - rough_log(widening);
}

/* Anywhere along a step of path `s`: as one in its middle, and a shift of its end. */
TRK_INLINE float kink_evidence(adjoint a, const trk_helix *h, float s, float kick)
{
    const float in_phi = square(kick * h->q_over_pt), stretch = stretch_of(h->slope);
    float evidence = 0;
    for (int source = 0; source < 4; source++) {
        const float in_z = (float)(source & 1), across = 1 - in_z, turn = source < 2 ? 1 : 0;
        const float shift = source < 2 ? 0.5f * s : s / sqrtf(12);
        const float effect[PAR_COUNT] = {across * shift, in_z * shift, across * turn, in_z * turn,
                                         in_z * turn * h->q_over_pt * h->slope / stretch};
        evidence += free_parameters(&a, effect, source & 1 ? in_phi * stretch : in_phi);
    }
    return evidence;
}

TRK_INLINE float radiation_evidence(adjoint a, const trk_jacobian *step, float q_over_pt)
{
    const float at_inner[PAR_COUNT] = {0, 0, 0, 0, 1};
    float at_outer[PAR_COUNT];
    jacobian_apply(step, at_inner, at_outer);
    if (!((dot5(at_inner, a.vector) + dot5(at_outer, a.vector)) * q_over_pt < 0)) /* it must have been stiffer before */
        return 0;
    const float evidence = free_parameters(&a, at_inner, square(RADIATED * q_over_pt));
    return evidence + free_parameters(&a, at_outer, square(RADIATED * q_over_pt));
}

typedef struct {
    uint32_t hit, kind; /* the hit before it; TRK_NONE if there is none */
    float evidence;
} accident;

TRK_INLINE void offer_accident(accident *best, uint32_t hit, uint32_t kind, float evidence)
{
    const accident offered = {hit, kind, evidence};
    *best = evidence > best->evidence ? offered : *best;
}

/* `a` is the adjoint at a hit, `step` leads to it from the next, and `h` the track anywhere. */
TRK_INLINE void weigh_accidents(const adjoint *a, const trk_helix *h, const trk_jacobian *step, uint32_t hit,
                                uint32_t known, accident *best)
{
    for (uint32_t kind = SLIGHT_KINK; kind <= HARD_KINK; kind *= 2)
        if ((known & (SLIGHT_KINK | HARD_KINK)) < kind)
            offer_accident(best, hit, kind,
                           kink_evidence(*a, h, step->z_by_slope, kind == HARD_KINK ? HARD_KICK : SLIGHT_KICK));
    if (!(known & RADIATION))
        offer_accident(best, hit, RADIATION, radiation_evidence(*a, step, h->q_over_pt));
}
