/* gpu/geometry/beam.h: the beam, and the tracks' source, which lies on the z axis of the tracker's frame. */
#pragma once

#include "gpu/math/helix.h"

#define LEAST_RADIUS 1.f /* mm: nearer to the beam line, the radial direction means nothing */

typedef struct {
    vec3 spot;                /* in the detector's coordinates, as is the rest */
    float width;              /* the spot's transverse sigma, as the search assumes it */
    float sigma[2], slope[2]; /* along x and y, for vertices */
    float length;             /* its sigma along z, as the search assumes it */
} beam_line;

/* Where the search takes tracks to come from: the beam spot, or without one a place far upstream of the planes. */
typedef struct {
    float z;
    float width, length; /* sigmas across z and along it */
    float distance;      /* from that place to the first plane; 0 for a beam spot */
} track_source;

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
