/* gpu/kalman/bound.h: between the filter's state and ACTS's parameters on a plane or at a perigee: two places, then
 * phi, theta and q/p. Those angles, and the line of a perigee, go by the detector's z axis and not by the tracker's. */
#pragma once

#include "gpu/kalman/transport.h"

/* In the tracker's frame. */
typedef struct {
    vec3 center;
    bool is_plane;        /* else it is the line along z through the centre */
    vec3 axis[2], normal; /* a plane's */
} bound_surface;

/* Where the tracks' parameters are given. */
TRK_INLINE bound_surface reference_surface(const trk_geometry *g)
{
    const vec3 *axis = g->reference_axis, origin = g->frame.origin;
    const bound_surface surface = {
        to_tracker_frame(&g->frame, vec3_of(origin.x, origin.y, from_spot(g) ? 0 : origin.z)),
        !from_spot(g),
        {axis[0], axis[1]},
        vec3_cross(axis[0], axis[1])};
    return surface;
}

/* How fast a coordinate along this axis grows with the transverse path. */
TRK_INLINE float rate_along(const trk_helix *h, vec3 axis)
{
    return fmaf(h->slope, axis.z, helix_ahead(h, axis));
}

/* To the perigee about the detector's z direction. In a turned frame, an estimate that gets exact nearby. */
TRK_INLINE float path_to_line(const trk_geometry *g, const trk_helix *h, vec3 center)
{
    if (!g->frame.is_turned)
        return helix_path_to_point(h, center);
    const vec3 way = out_of_frame(&g->frame, vec3_sub(center, h->position)),
               heading = out_of_frame(&g->frame, helix_heading_of(h));
    return fmaf(way.x, heading.x, way.y * heading.y) / most(vec3_perp2(heading), 1e-12f);
}

/* A direction and the unit vectors in which its angles grow, with the axes that a surface has for it. */
typedef struct {
    vec3 direction, by_phi, by_theta;
    vec3 axis[2], normal;
} bound_axes;

TRK_INLINE bound_axes bound_axes_of(const trk_geometry *g, const bound_surface *surface, float cos_phi, float sin_phi,
                                    float cos_theta, float sin_theta)
{
    const tracker_frame *f = &g->frame;
    bound_axes axes;
    axes.direction = into_frame(f, vec3_of(sin_theta * cos_phi, sin_theta * sin_phi, cos_theta));
    axes.by_phi = into_frame(f, vec3_of(-sin_phi, cos_phi, 0));
    axes.by_theta = into_frame(f, vec3_of(cos_theta * cos_phi, cos_theta * sin_phi, -sin_theta));
    axes.axis[0] = surface->is_plane ? surface->axis[0] : axes.by_phi;
    axes.axis[1] = surface->is_plane ? surface->axis[1] : into_frame(f, vec3_of(0, 0, 1));
    axes.normal = surface->is_plane ? surface->normal : into_frame(f, vec3_of(cos_phi, sin_phi, 0));
    return axes;
}

#define LEAST_SIN_THETA 1e-6f /* a track along z has no phi; this one is within a float's reach of it */

/* For a state on the surface, where d(slope)/ds is `rise`. A displaced track slides along itself to meet it again. */
TRK_INLINE void express_bound(const trk_geometry *g, const bound_surface *surface, const trk_state *state, float rise,
                              float parameters[PAR_COUNT], float covariance[TRIANGLE_SIZE])
{
    const trk_helix *h = &state->helix;
    const float stretch = stretch_of(h->slope), own_sine = 1 / sqrtf(stretch);
    const vec3 heading = out_of_frame(&g->frame, helix_heading_of(h)), offset = vec3_sub(h->position, surface->center);
    const float across = vec3_perp(heading), sin_theta = most(across * own_sine, LEAST_SIN_THETA);
    const float cos_phi = across > 0 ? heading.x / across : 1, sin_phi = across > 0 ? heading.y / across : 0;
    const bound_axes axes = bound_axes_of(g, surface, cos_phi, sin_phi, heading.z * own_sine, sin_theta);
    parameters[0] = vec3_dot(offset, axes.axis[0]);
    parameters[1] = vec3_dot(offset, axes.axis[1]);
    parameters[2] = trk_atan2(sin_phi, cos_phi);
    parameters[3] = trk_atan2(sin_theta, heading.z * own_sine);
    parameters[4] = h->q_over_pt * own_sine;

    /* The derivatives of the two places, of phi and theta, and of the height above the surface. */
    const vec3 along[PAR_COUNT] = {axes.axis[0], axes.axis[1], axes.by_phi, axes.by_theta, axes.normal};
    float derivative[PAR_COUNT][PAR_COUNT] = {{0}}, by_path[PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        if (i == 2 || i == 3) {
            const float scale = i == 2 ? own_sine / sin_theta : own_sine;
            derivative[i][PAR_PHI] = scale * helix_left(h, along[i]);
            derivative[i][PAR_SLOPE] = scale * fmaf(-h->slope, helix_ahead(h, along[i]), along[i].z) / stretch;
            by_path[i] = fmaf(helix_curvature(h), derivative[i][PAR_PHI], rise * derivative[i][PAR_SLOPE]);
        } else {
            derivative[i][PAR_LEFT] = helix_left(h, along[i]);
            derivative[i][PAR_Z] = along[i].z;
            by_path[i] = rate_along(h, along[i]);
        }
    }
    const float lever = surface->is_plane ? 0 : parameters[0]; /* a perigee moves as phi does */
    const float rate = fmaf(lever, by_path[2], by_path[4]);
    float effect[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++) {
        float row[PAR_COUNT] = {0, 0, 0, -parameters[4] * h->slope / stretch, own_sine};
        TRK_UNROLL
        for (int k = 0; k < PAR_COUNT && i < 4; k++)
            row[k] = fmaf(-by_path[i] / rate, fmaf(lever, derivative[2][k], derivative[4][k]), derivative[i][k]);
        covariance_project(&state->covariance, row, effect[i]);
        TRK_UNROLL
        for (int j = 0; j <= i; j++)
            covariance[i * (i + 1) / 2 + j] = covariance_between(&state->covariance, effect[i], effect[j]);
    }
}

/* The inverse. The state's covariance is that of the parameters at first. False unless they describe a track. */
TRK_INLINE bool state_from_bound(const trk_geometry *g, const bound_surface *surface, const float p[PAR_COUNT],
                                 trk_state *state)
{
    const trk_helix azimuth = helix_heading(p[2]), polar = helix_heading(p[3]);
    const bound_axes axes = bound_axes_of(g, surface, azimuth.cos_phi, azimuth.sin_phi, polar.cos_phi, polar.sin_phi);
    const float own_sine = vec3_perp(axes.direction);
    trk_helix h;
    h.position = vec3_step(vec3_step(surface->center, p[0], axes.axis[0]), p[1], axes.axis[1]);
    h.cos_phi = axes.direction.x / own_sine;
    h.sin_phi = axes.direction.y / own_sine;
    h.slope = axes.direction.z / own_sine;
    h.q_over_pt = p[4] / own_sine;
    h.bend = bend_at(g, h.position);

    const vec3 none = vec3_of(0, 0, 0);
    const vec3 shift[PAR_COUNT] = {axes.axis[0], axes.axis[1],
                                   vec3_step(none, surface->is_plane ? 0 : -p[0], axes.normal), none, none};
    const vec3 turn[PAR_COUNT] = {none, none, vec3_step(none, polar.sin_phi, axes.by_phi), axes.by_theta, none};
    float derivative[PAR_COUNT][PAR_COUNT];
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++) {
        const float ahead = helix_ahead(&h, shift[k]);
        derivative[PAR_LEFT][k] = helix_left(&h, shift[k]);
        derivative[PAR_Z][k] = fmaf(-h.slope, ahead, shift[k].z);
        derivative[PAR_PHI][k] = fmaf(-helix_curvature(&h), ahead, helix_left(&h, turn[k]) / own_sine);
        derivative[PAR_SLOPE][k] = fmaf(-h.slope, helix_ahead(&h, turn[k]), turn[k].z) / own_sine;
        derivative[PAR_Q_OVER_PT][k] =
            k == 4 ? 1 / own_sine : h.q_over_pt * h.slope * square(own_sine) * derivative[PAR_SLOPE][k];
    }
    state->helix = h;
    covariance_transform(&state->covariance, derivative);
    return p[3] > 0 && p[3] < TRK_PI;
}
