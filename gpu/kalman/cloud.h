/* gpu/kalman/cloud.h: the error of a gas cluster's position, once its track is known. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/geometry/geometry.h"

/* The track's own slant broadens a cloud. Width beyond that is a second track's charge, which pulls the mean aside by
 * about as much. */
TRK_INLINE float cloud_variance(const trk_sensor *sensor, const trk_measurement *m, int k, float tangent)
{
    const float slant = square(sensor->thickness * tangent) * (1.f / 12);
    const float unexplained = m->broadening[k] - fmaf(1.15f, slant, 0.8f * m->variance[k]);
    return m->variance[k] + fmaf(0.015f, slant, 1.5f * most(unexplained, 0));
}
