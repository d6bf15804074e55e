/* gpu/fit/smoother.h: the Bryson-Frazier smoother. It runs back over the filter's steps with two adjoints and inverts
 * no covariance. De Jong's form of it gives each hit's residual against the track fitted without that hit. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/kalman/update.h"

/* What the filter did for one hit. */
typedef struct TRK_ALIGNED {
    trk_jacobian jacobian; /* of the step to it */
    float projection[2][PAR_COUNT];
    trk_update update;
    float unused[2]; /* fills it up to whole pieces */
} filter_step;

/* The filter's state before that update; kept only when states are written. */
typedef struct {
    trk_helix helix;
    trk_covariance covariance;
    float delta[PAR_COUNT]; /* from the helix, in whose frame the smoother's correction also is */
} filter_prediction;

typedef struct {
    float vector[PAR_COUNT], matrix[PAR_COUNT][PAR_COUNT];
} adjoint;

TRK_INLINE float dot5(const float a[PAR_COUNT], const float b[PAR_COUNT])
{
    float sum = 0;
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        sum = fmaf(a[i], b[i], sum);
    return sum;
}

/* The smoothed residual of one coordinate over the measurement's variance, and that ratio's own variance. */
typedef struct {
    float value, variance;
    float with_adjoint[PAR_COUNT]; /* its covariance with the adjoint vector */
} smoothing_error;

TRK_INLINE smoothing_error undo_update(adjoint *a, const filter_step *step, int k)
{
    const float *gain = step->update.gain[k], *h = step->projection[k];
    float pulled[PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        pulled[i] = dot5(a->matrix[i], gain);
    smoothing_error error;
    error.value = step->update.weighted_residual[k] - dot5(gain, a->vector);
    error.variance = step->update.weight[k] + most(dot5(gain, pulled), 0);
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        error.with_adjoint[i] = fmaf(error.variance, h[i], -pulled[i]);
        a->vector[i] = fmaf(h[i], error.value, a->vector[i]);
        TRK_UNROLL
        for (int j = 0; j <= i; j++)
            a->matrix[j][i] = a->matrix[i][j] =
                fmaf(error.with_adjoint[i], h[j], fmaf(-h[i], pulled[j], a->matrix[i][j]));
    }
    return error;
}

TRK_INLINE void undo_transport(adjoint *a, const trk_jacobian *jacobian)
{
    jacobian_apply_transposed(jacobian, a->vector);
    float turned[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        jacobian_apply_transposed(jacobian, a->matrix[i]);
        TRK_UNROLL
        for (int j = 0; j < PAR_COUNT; j++)
            turned[j][i] = a->matrix[i][j];
    }
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        jacobian_apply_transposed(jacobian, turned[i]);
        TRK_UNROLL
        for (int j = 0; j < PAR_COUNT; j++)
            a->matrix[i][j] = turned[i][j];
    }
}

/* Takes the adjoints back across a hit. Fills in its residual, and returns that residual's chi-square. */
TRK_INLINE float smooth_hit(adjoint *a, const filter_step *step, smoothed_hit *out)
{
    const float least_independent = 1e-5f; /* 1 - correlation^2, below which rounding decides */
    const smoothing_error v = undo_update(a, step, 1), u = undo_update(a, step, 0);
    const float shared = -dot5(step->update.gain[0], v.with_adjoint);
    /* An unmeasured coordinate has zeros throughout; a unit variance for it leaves the other one alone. */
    const float uu = u.variance > 0 ? u.variance : 1, vv = v.variance > 0 ? v.variance : 1;
    const float inverse = 1 / most(fmaf(uu, vv, -shared * shared), least_independent * uu * vv);
    out->residual[0] = (vv * u.value - shared * v.value) * inverse;
    out->residual[1] = (uu * v.value - shared * u.value) * inverse;
    out->residual_variance[0] = u.variance > 0 ? vv * inverse : 0;
    out->residual_variance[1] = v.variance > 0 ? uu * inverse : 0;
    return fmaf(out->residual[0], u.value, out->residual[1] * v.value);
}

/* The state on the module, from the adjoint vector just after smooth_hit. */
TRK_FUNCTION void smooth_state(const trk_geometry *g, const trk_clustering_config *config, const adjoint *a,
                               const filter_prediction *predicted, const trk_measurement *m, smoothed_hit *out)
{
    /* A step of at most a radian or a metre keeps a wild fit's state finite. */
    const float least_curvature = 1e-3f; /* 1/mm */
    float delta[PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        delta[i] = predicted->delta[i];
        TRK_UNROLL
        for (int j = 0; j < PAR_COUNT; j++)
            delta[i] = fmaf(covariance_element(&predicted->covariance, i, j), a->vector[j], delta[i]);
    }
    trk_helix h = predicted->helix;
    helix_correct(&h, delta);
    const float farthest = 1 / most(fabsf(helix_curvature(&h)), least_curvature);
    helix_advance(&h, clamp(match_measurement(g, config, &h, m).ahead, -farthest, farthest));
    const vec3 p = to_detector_frame(&g->frame, h.position), heading = out_of_frame(&g->frame, helix_heading_of(&h));
    out->state[0] = p.x;
    out->state[1] = p.y;
    out->state[2] = p.z;
    out->state[3] = trk_atan2(heading.y, heading.x);
    out->state[4] = trk_atan2(vec3_perp(heading), heading.z);
    out->state[5] = h.q_over_pt / norm2(1, h.slope);
}
