/* gpu/spacepoints/stereo_point.h: the point at which two strips of a stereo pair cross. The sides lie apart, so where
 * they seem to cross depends on the track's direction: at a small stereo angle, by many times the point's error. A seed
 * therefore slides each point along its first strip, to where its own helix sees the crossing. */
#pragma once

#include "gpu/spacepoints/grid.h"

typedef struct TRK_ALIGNED {
    uint32_t measurements[2]; /* the second is TRK_NONE for a pixel's point, which does not slide */
    vec3 direction;           /* of the first strip */
    vec3 lever, normal;       /* a track along d slides it by (lever . d) / (normal . d) */
    interval slides;          /* that stay on both strips, give or take the errors */
} stereo_point;

/* How far the points of a layer may slide, mm. As bits, so that atomics find the largest. */
typedef struct {
    uint32_t around, along;
} slide_reach;

/* What seeding needs beside a grid whose points' `measurement` is an index into `points`. */
typedef struct {
    stereo_point *points;
    slide_reach *reach; /* [event][layer] */
} stereo_points;

/* Of a track that crosses the radius at an angle with this sine. */
TRK_INLINE vec3 leaning_direction(vec3r at, float lean, float slope)
{
    const float outward = sqrtf(1 - lean * lean) / at.r, around = lean / at.r;
    return vec3_of(fmaf(outward, at.x, -around * at.y), fmaf(outward, at.y, around * at.x), slope);
}

#define WIDEST_LEAN 0.8f /* beyond, a track meets the two sides too far apart */

TRK_INLINE void move_point(trk_point *p, vec3 to)
{
    p->r = most(vec3_perp(to), TRK_TINY_LENGTH);
    p->z = to.z;
    p->phi = trk_atan2(to.y, to.x);
    p->x = to.x;
    p->y = to.y;
}

/* For a track from the beam line. False if that cannot have crossed both strips. */
TRK_INLINE bool slide_point(const stereo_point *points, trk_point *p, float curvature, float slope)
{
    TRK_WHOLE(stereo_point, own, &points[p->measurement]);
    if (own->measurements[1] == TRK_NONE)
        return true;
    const vec3 d = leaning_direction(point_vec3r(p), clamp(0.5f * curvature * p->r, -WIDEST_LEAN, WIDEST_LEAN), slope);
    const float slide = vec3_dot(own->lever, d) / vec3_dot(own->normal, d);
    move_point(p, vec3_step(point_position(p), clamp(slide, own->slides.low, own->slides.high), own->direction));
    return slide >= own->slides.low && slide <= own->slides.high;
}

/* The track from the beam line through two points. */
typedef struct {
    float curvature, slope;
} prompt_course;

TRK_INLINE prompt_course course_through(const trk_point two[2])
{
    const vec3 inner = point_position(&two[0]), outer = point_position(&two[1]);
    const float curvature = curvature_from_beam(inner, outer);
    const prompt_course course = {curvature, helix_between(inner, outer, curvature).slope};
    return course;
}

/* Slides two points to their own course. That changes it a little, so it is done twice. */
TRK_INLINE bool slide_doublet(const stereo_point *points, const trk_point *inner, const trk_point *outer,
                              trk_point slid[2])
{
    slid[0] = *inner;
    slid[1] = *outer;
    bool on_strips = false;
    TRK_ROLLED
    for (int round = 0; round < 2; round++) {
        const prompt_course course = course_through(slid);
        slid[0] = *inner;
        slid[1] = *outer;
        on_strips = slide_point(points, &slid[0], course.curvature, course.slope);
        on_strips &= slide_point(points, &slid[1], course.curvature, course.slope);
    }
    return on_strips;
}
