/* gpu/geometry/beam.h: the beam line. Kernels measure x and y from it, so to them it is the z axis; files, the field
 * and the sheets of material have the detector's own coordinates. */
#pragma once

#include "gpu/math/helix.h"

#define LEAST_RADIUS 1.f /* mm: nearer to the beam line, the radial direction means nothing */

typedef struct {
    vec3 spot;                /* in the detector's own coordinates */
    float width;              /* the spot's transverse sigma, as the search assumes it */
    float sigma[2], slope[2]; /* along x and y, for vertices */
    float length;             /* its sigma along z, as the search assumes it */
} beam_line;

TRK_INLINE vec3 to_beam_frame(const beam_line *beam, vec3 p)
{
    return vec3_of(p.x - beam->spot.x, p.y - beam->spot.y, p.z);
}

TRK_INLINE vec3 to_detector_frame(const beam_line *beam, vec3 p)
{
    return vec3_of(p.x + beam->spot.x, p.y + beam->spot.y, p.z);
}

TRK_INLINE vec3 on_beam_line(float z)
{
    return vec3_of(0, 0, z);
}

/* To its perigee. */
TRK_INLINE float helix_path_to_beam(const trk_helix *h)
{
    return helix_path_to_point(h, on_beam_line(0));
}

/* Of the circle from the beam line through two points. */
TRK_INLINE float curvature_from_beam(vec3 inner, vec3 outer)
{
    return curvature_through(on_beam_line(0), inner, outer);
}
