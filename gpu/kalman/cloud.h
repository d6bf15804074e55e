/* gpu/kalman/cloud.h: the error of a gas cluster's position, once its track is known. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/geometry/geometry.h"

/* The track's own slant broadens a cloud. Width beyond that is a second track's charge, which pulls the mean aside by
 * about as much. */
TRK_INLINE float cloud_variance(const trk_sensor *sensor, const trk_measurement *m, int k, float tangent)
{
    /* All are ratios of variances. */
    const float usual_per_slant = 1.15f;  /* width that one track may give: more hides overlaps */
    const float usual_per_error = 0.8f;   /* likewise */
    const float error_per_slant = 0.015f; /* charge is left unevenly along the track */
    const float error_per_excess = 1.5f;  /* the pull of a second track */
    const float slant = square(sensor->thickness * tangent) * (1.f / 12);
    const float unexplained = m->broadening[k] - fmaf(usual_per_slant, slant, usual_per_error * m->variance[k]);
    return m->variance[k] + fmaf(error_per_slant, slant, error_per_excess * most(unexplained, 0));
}
