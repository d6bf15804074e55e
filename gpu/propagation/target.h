/* gpu/propagation/target.h: a point or a plane: how far a track is from it, and the track's parameters there. */
#pragma once

#include "gpu/kalman/bound.h"

#define ARRIVAL_DISTANCE 0.05f /* mm of flight: a track that is nearer to its target crosses no more material */

typedef struct {
    bound_surface at; /* a plane's normal points to the side on which the track starts */
    float direction;  /* to a plane: +1 with the flight, -1 against it */
} propagation_target;

TRK_INLINE float height_above(const bound_surface *plane, const trk_helix *h)
{
    return vec3_dot(vec3_sub(h->position, plane->center), plane->normal);
}

TRK_INLINE propagation_target point_target(const trk_geometry *g, const float *xyz)
{
    propagation_target point;
    memset(&point, 0, sizeof point);
    point.at.center = to_tracker_frame(&g->frame, vec3_of(xyz[0], xyz[1], xyz[2]));
    return point;
}

TRK_INLINE propagation_target plane_target(const trk_geometry *g, const float *row, int direction,
                                           const trk_helix *start)
{
    propagation_target target = point_target(g, row);
    bound_surface *plane = &target.at;
    const vec3 u = into_frame(&g->frame, vec3_of(row[3], row[4], row[5])),
               v = into_frame(&g->frame, vec3_of(row[6], row[7], row[8]));
    plane->is_plane = true;
    plane->axis[0] = u;
    plane->axis[1] = v;
    plane->normal = vec3_cross(u, v);
    if (height_above(plane, start) < 0)
        plane->normal = vec3_cross(v, u);
    target.direction = direction != 0 ? (float)direction : rate_along(start, plane->normal) > 0 ? -1.f : 1.f;
    return target;
}

/* The first zero of the height, taken as a parabola; TRK_HUGE if it has none. `rise` is d(slope)/ds. */
TRK_INLINE float path_to_plane(const propagation_target *target, const trk_helix *h, float rise)
{
    const bound_surface *plane = &target->at;
    const float height = height_above(plane, h), rate = rate_along(h, plane->normal);
    if (fabsf(height) * norm2(1, h->slope) < ARRIVAL_DISTANCE * fabsf(rate))
        return -height / rate;
    const float acceleration = fmaf(helix_curvature(h), helix_left(h, plane->normal), rise * plane->normal.z);
    const float discriminant = fmaf(-2 * height, acceleration, rate * rate);
    const float closing = fmaf(-target->direction, rate, sqrtf(most(discriminant, 0)));
    return target->direction * (discriminant >= 0 && closing > 0 ? 2 * height / closing : TRK_HUGE);
}

/* An estimate, which gets exact as the track comes near. */
TRK_INLINE float path_to_target(const trk_geometry *g, const propagation_target *target, const trk_helix *h, float rise)
{
    return target->at.is_plane ? path_to_plane(target, h, rise) : path_to_line(g, h, target->at.center);
}
