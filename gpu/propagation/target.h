/* gpu/propagation/target.h: a point or a plane: how far a track is from it, and the track's parameters there. */
#pragma once

#include "gpu/fit/perigee.h"

#define ARRIVAL_DISTANCE 0.05f /* mm of flight: a track that is nearer to its target crosses no more material */

typedef struct {
    vec3 center; /* from the beam line */
    bool is_plane;
    vec3 axis[2], normal; /* a plane's; the normal points to the side on which the track starts */
    float direction;      /* to a plane: +1 with the flight, -1 against it */
} propagation_target;

/* How fast a coordinate along this axis grows with the transverse path. */
TRK_INLINE float rate_along(const trk_helix *h, vec3 axis)
{
    return fmaf(h->slope, axis.z, helix_ahead(h, axis));
}

TRK_INLINE float height_above(const propagation_target *plane, const trk_helix *h)
{
    return vec3_dot(vec3_sub(h->position, plane->center), plane->normal);
}

TRK_INLINE propagation_target point_target(const trk_geometry *g, const float *xyz)
{
    propagation_target point;
    memset(&point, 0, sizeof point);
    point.center = to_beam_frame(&g->beam, vec3_of(xyz[0], xyz[1], xyz[2]));
    return point;
}

TRK_INLINE propagation_target plane_target(const trk_geometry *g, const float *row, int direction,
                                           const trk_helix *start)
{
    propagation_target plane = point_target(g, row);
    const vec3 u = vec3_of(row[3], row[4], row[5]), v = vec3_of(row[6], row[7], row[8]);
    plane.is_plane = true;
    plane.axis[0] = u;
    plane.axis[1] = v;
    plane.normal = vec3_cross(u, v);
    if (height_above(&plane, start) < 0)
        plane.normal = vec3_cross(v, u);
    plane.direction = direction != 0 ? (float)direction : rate_along(start, plane.normal) > 0 ? -1.f : 1.f;
    return plane;
}

/* The first zero of the height, taken as a parabola; TRK_HUGE if it has none. `rise` is d(slope)/ds. */
TRK_INLINE float path_to_plane(const propagation_target *plane, const trk_helix *h, float rise)
{
    const float height = height_above(plane, h), rate = rate_along(h, plane->normal);
    if (fabsf(height) * norm2(1, h->slope) < ARRIVAL_DISTANCE * fabsf(rate))
        return -height / rate;
    const float acceleration = fmaf(helix_curvature(h), helix_left(h, plane->normal), rise * plane->normal.z);
    const float discriminant = fmaf(-2 * height, acceleration, rate * rate);
    const float closing = fmaf(-plane->direction, rate, sqrtf(most(discriminant, 0)));
    return plane->direction * (discriminant >= 0 && closing > 0 ? 2 * height / closing : TRK_HUGE);
}

/* An estimate, which gets exact as the track comes near. */
TRK_INLINE float path_to_target(const propagation_target *target, const trk_helix *h, float rise)
{
    return target->is_plane ? path_to_plane(target, h, rise) : helix_path_to_point(h, target->center);
}

/* Into ACTS's bound parameters: u, v, phi, theta and q/p. A displaced track slides along itself to meet the plane. */
TRK_INLINE void express_on_plane(const propagation_target *plane, const trk_state *state, float rise, fitted_track *out)
{
    const trk_helix *h = &state->helix;
    const vec3 offset = vec3_sub(h->position, plane->center), u = plane->axis[0], v = plane->axis[1];
    const float stretch = stretch_of(h->slope), sin_theta = 1 / sqrtf(stretch);
    out->parameters[0] = vec3_dot(offset, u);
    out->parameters[1] = vec3_dot(offset, v);
    out->parameters[2] = trk_atan2(h->sin_phi, h->cos_phi);
    out->parameters[3] = trk_atan2(1, h->slope);
    out->parameters[4] = h->q_over_pt * sin_theta;

    const float derivative[PAR_COUNT][PAR_COUNT] = {
        {helix_left(h, u), u.z, 0, 0, 0},
        {helix_left(h, v), v.z, 0, 0, 0},
        {0, 0, 1, 0, 0},
        {0, 0, 0, -1 / stretch, 0},
        {0, 0, 0, -sin_theta * h->q_over_pt * h->slope / stretch, sin_theta},
    };
    const float by_path[PAR_COUNT] = {rate_along(h, u), rate_along(h, v), helix_curvature(h), -rise / stretch, 0};
    const float rate = rate_along(h, plane->normal);
    const float slide[PAR_COUNT] = {-helix_left(h, plane->normal) / rate, -plane->normal.z / rate, 0, 0, 0};
    float effect[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        float row[PAR_COUNT];
        TRK_UNROLL
        for (int k = 0; k < PAR_COUNT; k++)
            row[k] = fmaf(by_path[i], slide[k], derivative[i][k]);
        covariance_project(&state->covariance, row, effect[i]);
        TRK_UNROLL
        for (int j = 0; j <= i; j++)
            out->covariance[i * (i + 1) / 2 + j] = covariance_between(&state->covariance, effect[i], effect[j]);
    }
}

TRK_INLINE void express_at_target(const propagation_target *target, trk_state state, float rise, fitted_track *out)
{
    if (target->is_plane) {
        express_on_plane(target, &state, rise, out);
        return;
    }
    state.helix.position = vec3_sub(state.helix.position, target->center);
    express_at_perigee(&state, out);
}
