/* gpu/kalman/update.h: holds a measurement against a track that is near its module, and updates the track with it.
 * The track stays where it is: the short hop to the module's plane is part of the projection. */
#pragma once

#include "gpu/kalman/cloud.h"
#include "gpu/kalman/fan.h"
#include "gpu/kalman/transport.h"

/* In pairs (u, v). */
typedef struct {
    float projection[2][PAR_COUNT];
    float residual[2], variance[2]; /* the variance is the measurement's own */
    bool measures[2];
    float ahead;     /* path to the module's plane */
    float obliquity; /* path through the module over its thickness */
    float misfit;    /* cells by which the cluster's shape contradicts the track */
    bool merged;     /* it is larger than this track alone would make it */
    bool is_ready;   /* it came as a measurement, and not as cells */
    uint32_t module;
    float module_variance[2]; /* of that module's usual clusters */
    float x_over_x0, density; /* its material, at normal incidence */
} trk_match;

/* Sets one coordinate from the cluster's ends, given the extent in cells that the track's angle implies. A track that
 * covers n cells leaves extent - (n - 2) in the two end cells, which activations share out if they tell path
 * lengths. */
TRK_INLINE void sharpen(const trk_sensor *sensor, const trk_measurement *m, int k, float extent, float *local,
                        float *variance)
{
    const float of_ratio = 0.125f; /* the variance of half the balance, for unit spread in both end cells */
    const float size = (float)m->size[k], ends = clamp(extent - (size - 2), 0, 2);
    float offset = 0, spread = square(least(ends, 2 - ends)) * (1.f / 12);
    if (m->size[k] > 1 && sensor->spread > 0) {
        offset = 0.5f * ends * m->balance[k];
        spread = square(sensor->spread * ends * (1 - square(m->balance[k]))) * of_ratio;
    }
    *local = fmaf(offset, sensor->pitch[k], m->middle[k]);
    *variance = fmaf(spread, square(sensor->pitch[k]), sensor->least_variance[k]);
}

/* The measurement's best position and variance for a track with these tangents of incidence. */
TRK_INLINE void read_cluster(const trk_sensor *sensor, const trk_measurement *m, const trk_clustering_config *config,
                             const float tangent[2], trk_match *match, float local[2])
{
    /* Wider bounds call fewer lone clusters merged or misfits, and miss more that are. */
    const float heaviest = 1.15f, heavy_sigmas = 4;      /* activation over the expected, and spreads on top of that */
    const float slack_share = 0.03f, slack_cells = 0.1f; /* the error of the extent */
    const float full_end_loss = 2;     /* cells of extent from which a threshold takes all that it can */
    const float sigma_per_play = 0.4f; /* somewhat more than an even spread's 1 / sqrt(12) */
    const bool shaped = config->use_shapes && m->size[0] > 0 && sensor->thickness > 0 && !m->is_cloud;
    const float expected = sensor->gain * sensor->thickness * match->obliquity;
    match->merged = shaped && expected > 0 && m->activation > expected * (heaviest + heavy_sigmas * sensor->spread);
    match->misfit = 0;
    float extent[2], misfit[2];
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        extent[k] = fabsf(fmaf(sensor->thickness, tangent[k], sensor->drift[k])) / sensor->pitch[k];
        const float slack = fmaf(slack_share, extent[k], slack_cells), size = (float)m->size[k];
        const float excess = size - 2 - extent[k] - slack,
                    lack = m->at_edge[k] ? 0
                                         : extent[k] - size - slack -
                                               sensor->end_loss * least(extent[k] * (1 / full_end_loss), 1);
        misfit[k] = shaped && match->measures[k] ? most(most(excess, lack), 0) : 0;
        match->merged |= misfit[k] > 0 && excess > 0;
        match->misfit += misfit[k];
    }
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        local[k] = m->local[k];
        match->variance[k] = m->is_cloud ? cloud_variance(sensor, m, k, tangent[k]) : m->variance[k];
        if (!shaped || !match->measures[k])
            continue;
        const float play = fabsf((float)m->size[k] - 1 - extent[k]) + 0.5f; /* of the track within the cluster */
        if (match->merged || match->misfit > 0 || m->at_edge[k])
            match->variance[k] += square(sigma_per_play * play * sensor->pitch[k]);
        else
            sharpen(sensor, m, k, extent[k], &local[k], &match->variance[k]);
    }
}

TRK_INLINE float away_from_zero(float x, float smallest)
{
    return fabsf(x) > smallest ? x : x < 0 ? -smallest : smallest;
}

TRK_INLINE trk_match match_on_sensor(const trk_sensor *sensor, const trk_clustering_config *config, const trk_helix *h,
                                     const trk_measurement *m)
{
    const float most_oblique = 100; /* path through a module over its thickness, so that a grazing track's is finite */
    const float curvature = helix_curvature(h);
    const vec3 from_center = vec3_sub(h->position, sensor->center), normal = sensor->normal;
    const float normal_left = helix_left(h, normal), height = vec3_dot(from_center, normal);
    const float grazing = (1 / most_oblique) * norm2(1, h->slope);
    const float approach = away_from_zero(fmaf(h->slope, normal.z, helix_ahead(h, normal)), grazing);
    const float straight = -height / approach;
    const float ahead = -height / away_from_zero(fmaf(0.5f * curvature * straight, normal_left, approach), grazing);
    const float turn = curvature * ahead, aside = 0.5f * turn * ahead;
    const float inverse_approach = 1 / away_from_zero(fmaf(turn, normal_left, approach), grazing);

    trk_match match;
    match.ahead = ahead;
    match.module = m->module;
    match.is_ready = m->size[0] == 0;
    match.x_over_x0 = sensor->x_over_x0;
    match.density = sensor->density;
    match.obliquity = most_oblique * grazing * fabsf(inverse_approach);
    const vec3 v_axis = sensor->axis[1];
    const trk_reading reading = reading_of(
        sensor, m, fmaf(ahead, fmaf(h->slope, v_axis.z, helix_ahead(h, v_axis)), vec3_dot(from_center, v_axis)));
    float tangent[2], predicted[2], local[2];
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const vec3 axis = reading.axis[k];
        const float left = helix_left(h, axis), forward = fmaf(h->slope, axis.z, helix_ahead(h, axis));
        predicted[k] = fmaf(aside, left, fmaf(ahead, forward, vec3_dot(from_center, axis)));
        tangent[k] = fmaf(turn, left, forward) * inverse_approach;
        float *projection = match.projection[k];
        projection[PAR_LEFT] = fmaf(-normal_left, tangent[k], left);
        projection[PAR_Z] = fmaf(-normal.z, tangent[k], axis.z);
        projection[PAR_PHI] = projection[PAR_LEFT] * ahead;
        projection[PAR_SLOPE] = projection[PAR_Z] * ahead;
        projection[PAR_Q_OVER_PT] = projection[PAR_PHI] * 0.5f * ahead * h->bend;
        match.measures[k] = sensor->measures[k];
        match.module_variance[k] = square(sensor->sigma[k]);
    }
    read_cluster(sensor, m, config, tangent, &match, local);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        match.residual[k] = local[k] - reading.offset[k] - predicted[k];
    return match;
}

TRK_INLINE trk_match match_measurement(const trk_geometry *g, const trk_clustering_config *config, const trk_helix *h,
                                       const trk_measurement *stored)
{
    TRK_WHOLE(trk_measurement, m, stored);
    TRK_WHOLE(trk_sensor, sensor, &g->sensors[m->module]);
    return match_on_sensor(sensor, config, h, m);
}

typedef struct {
    float chi2;
    float area; /* over which a right measurement would scatter: 2 pi sigma_u sigma_v, with a strip's length for one */
} trk_agreement;

TRK_INLINE trk_agreement match_agreement(const trk_covariance *c, const trk_match *match)
{
    const float end_variance = 0.01f; /* mm2: of where a strip ends */
    float u[PAR_COUNT], v[PAR_COUNT];
    covariance_project(c, match->projection[0], u);
    covariance_project(c, match->projection[1], v);
    const float track_u = covariance_between(c, u, u), track_v = covariance_between(c, v, v);
    const float total_u = track_u + match->variance[0], total_v = track_v + match->variance[1];
    trk_agreement agreement;
    if (match->measures[0] && match->measures[1]) {
        const float shared = covariance_between(c, u, v), follows = shared / total_u;
        const float rest = most(fmaf(-follows, shared, total_v), match->variance[1]);
        agreement.chi2 = square(match->residual[0]) / total_u +
                         square(fmaf(-follows, match->residual[0], match->residual[1])) / rest;
        agreement.area = 2 * TRK_PI * sqrtf(total_u * rest);
        return agreement;
    }
    const bool first = match->measures[0];
    const float across = first ? total_u : total_v,
                length = sqrtf(12 * (first ? match->variance[1] : match->variance[0]));
    const float beyond_end = most(fabsf(first ? match->residual[1] : match->residual[0]) - 0.5f * length, 0);
    agreement.chi2 = square(first ? match->residual[0] : match->residual[1]) / across +
                     square(beyond_end) / ((first ? track_v : track_u) + end_variance);
    agreement.area = sqrtf(2 * TRK_PI * across) * length;
    return agreement;
}

/* What the smoother needs of an update, for u and then v. An unmeasured coordinate has zeros. */
typedef struct {
    float gain[2][PAR_COUNT];
    float weight[2], weighted_residual[2]; /* the weight is the inverse of the residual's variance */
} trk_update;

/* Updates the covariance and `delta`, the best estimate's deviation from the state's helix, which stays where it is.
 * Returns the chi-square that the measurement adds. */
TRK_INLINE float update_deviation(trk_state *state, const trk_match *match, float delta[PAR_COUNT], trk_update *update)
{
    float chi2 = 0;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        float residual = match->residual[k];
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++) {
            residual = fmaf(-match->projection[k][i], delta[i], residual);
            update->gain[k][i] = 0;
        }
        update->weight[k] = match->measures[k] ? covariance_update(&state->covariance, match->projection[k],
                                                                   match->variance[k], update->gain[k])
                                               : 0;
        update->weighted_residual[k] = residual * update->weight[k];
        chi2 = fmaf(residual, update->weighted_residual[k], chi2);
        TRK_UNROLL
        for (int i = 0; i < PAR_COUNT; i++)
            delta[i] = fmaf(update->gain[k][i], residual, delta[i]);
    }

    state->x_over_x0 = fmaf(match->x_over_x0, match->obliquity, state->x_over_x0);
    state->density = fmaf(match->density, match->obliquity, state->density);
    return chi2;
}

/* The same, and moves the helix to the new estimate. */
TRK_INLINE float update_state(trk_state *state, const trk_match *match, trk_update *update)
{
    float delta[PAR_COUNT] = {0};
    const float chi2 = update_deviation(state, match, delta, update);
    helix_correct(&state->helix, delta);
    return chi2;
}
