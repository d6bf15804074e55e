/* gpu/given/forms.h: turns either form of a given track into the filter's state. */
#pragma once

#include "gpu/kalman/bound.h"

/* Factors a lower triangle. False unless it is positive definite, but for what rounding to float may have done. */
TRK_INLINE bool covariance_of_triangle(const float triangle[TRIANGLE_SIZE], trk_covariance *c)
{
    const float most_negative = 0.01f, least_kept = 1e-6f; /* of what is left of a variance, as shares of the whole */
    bool sound = true;
    TRK_UNROLL
    for (int j = 0; j < PAR_COUNT; j++) {
        TRK_UNROLL
        for (int i = j; i < PAR_COUNT; i++) {
            const float whole = triangle[i * (i + 1) / 2 + j];
            float rest = whole;
            TRK_UNROLL
            for (int k = 0; k < j; k++)
                rest = fmaf(-c->lower[LOWER(i, k)] * c->diagonal[k], c->lower[LOWER(j, k)], rest);
            if (i > j) {
                c->lower[LOWER(i, j)] = rest / c->diagonal[j];
                continue;
            }
            sound = sound && whole > 0 && is_finite(whole) && rest > -most_negative * whole;
            c->diagonal[j] = most(rest, least_kept * whole);
        }
    }
    return sound;
}

/* From y, z, sin(phi), tan(lambda) and q/pT at x, in the detector's frame turned by alpha about its z axis. */
TRK_INLINE bool state_from_local(const trk_geometry *g, float alpha, float x, const float p[PAR_COUNT],
                                 trk_state *state)
{
    const trk_helix frame = helix_heading(alpha);
    const float sine = p[2], cosine = sqrtf((1 - sine) * (1 + sine));
    trk_helix h;
    h.position = to_tracker_frame(&g->frame, helix_offset(&frame, x, p[0], p[1]));
    h.cos_phi = fmaf(frame.cos_phi, cosine, -frame.sin_phi * sine);
    h.sin_phi = fmaf(frame.sin_phi, cosine, frame.cos_phi * sine);
    h.slope = p[3];
    h.q_over_pt = p[4];
    h.bend = bend_at(g, h.position);
    const float derivative[PAR_COUNT][PAR_COUNT] = {
        {cosine, 0, 0, 0, 0},
        {-h.slope * sine, 1, 0, 0, 0},
        {-helix_curvature(&h) * sine, 0, 1 / cosine, 0, 0},
        {0, 0, 0, 1, 0},
        {0, 0, 0, 0, 1},
    };
    state->helix = h;
    covariance_transform(&state->covariance, derivative);
    return fabsf(sine) < 1 && !g->frame.is_turned;
}
