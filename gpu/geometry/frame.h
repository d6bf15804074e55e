/* gpu/geometry/frame.h: the tracker's own frame, in which kernels work. Files have the detector's coordinates, and so
 * do the field's map and the sheets of material.
 *
 * The track state is singular along z, and bends about it. So z is the main field's direction, or lies across the beam
 * where there is none, and the z axis goes through the tracks' source. Around a collider's beam that is only a shift.
 */
#pragma once

#include "gpu/math/vec3.h"

typedef struct {
    bool is_turned;
    vec3 origin;  /* of the tracks' parameters, in the detector's coordinates */
    vec3 offset;  /* the same point in the tracker's; these two hold only if it is turned */
    vec3 axis[3]; /* the tracker's x, y and z */
} tracker_frame;

TRK_INLINE bool frame_is_turned(const tracker_frame *f)
{
    return !TRK_LEAN && f->is_turned;
}

/* These two are for directions. */
TRK_INLINE vec3 into_frame(const tracker_frame *f, vec3 v)
{
    return frame_is_turned(f) ? vec3_of(vec3_dot(f->axis[0], v), vec3_dot(f->axis[1], v), vec3_dot(f->axis[2], v)) : v;
}

TRK_INLINE vec3 out_of_frame(const tracker_frame *f, vec3 v)
{
    if (!frame_is_turned(f))
        return v;
    return vec3_step(vec3_step(vec3_step(vec3_of(0, 0, 0), v.x, f->axis[0]), v.y, f->axis[1]), v.z, f->axis[2]);
}

TRK_INLINE vec3 to_tracker_frame(const tracker_frame *f, vec3 p)
{
    p = vec3_sub(p, f->origin);
    return frame_is_turned(f) ? vec3_step(f->offset, 1, into_frame(f, p)) : p;
}

TRK_INLINE vec3 to_detector_frame(const tracker_frame *f, vec3 p)
{
    return vec3_step(f->origin, 1, frame_is_turned(f) ? out_of_frame(f, vec3_sub(p, f->offset)) : p);
}
