/* gpu/vertexing/take.h: takes a fitted track from the results, if it can tell of a vertex. */
#pragma once

#include "gpu/math/covariance.h"
#include "gpu/vertexing/space.h"

typedef vertex_space take_for_vertex_args;

/* Such a track's errors rest on a wrong momentum, and its pT could make any vertex the first. */
TRK_INLINE bool momentum_is_unknown(float q_over_p, float variance, float sin_theta)
{
    const float merely_stiff = 0.01f; /* an error of q/pT, 1/GeV */
    return variance > most(square(q_over_p), square(merely_stiff * sin_theta));
}

TRK_KERNEL void take_for_vertex(const vertex_space *s, uint32_t row)
{
    const float farthest = 30, coarsest = 100, steepest = 1e3f; /* mm from the beam line; mm; dz/ds */
    const float *p = s->out.tracks_parameters + (size_t)row * PAR_COUNT;
    const float *c = s->out.tracks_covariance + (size_t)row * TRIANGLE_SIZE;
    const float sin_theta = trk_sin(p[3]), added = square(s->config.track_error);
    vertex_track track;
    memset(&track, 0, sizeof track);
    track.d0 = p[0];
    track.z0 = p[1];
    track.cos_phi = trk_cos(p[2]);
    track.sin_phi = trk_sin(p[2]);
    track.slope = trk_cos(p[3]) / sin_theta;
    track.d0_variance = c[0] + added;
    track.covariance = c[1];
    track.z0_variance = c[2] + added / square(sin_theta);
    const bool is_usable = fabsf(track.d0) < farthest && fabsf(track.z0 - s->beam.spot.z) < s->reach &&
                           fabsf(track.slope) < steepest && track.d0_variance + track.z0_variance < square(coarsest) &&
                           square(track.covariance) < 0.999f * track.d0_variance * track.z0_variance &&
                           !momentum_is_unknown(p[4], c[TRIANGLE_SIZE - 1], sin_theta);
    track.sigma = is_usable ? sqrtf(track.z0_variance) : 0;
    s->tracks[row] = track;
    s->out.tracks_vertex[row] = TRK_NONE;
}
TRK_EACH(take_for_vertex, SHAPE_LIGHT)
