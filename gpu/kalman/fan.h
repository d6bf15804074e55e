/* gpu/kalman/fan.h: what a module measures of a track's place. A fan measures the angle around its focus, as an arc at
 * fan_radius. Near one strip that is linear, so a fan differs from parallel strips only in its axes. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/geometry/geometry.h"

/* Coordinate k of a point is offset[k] + axis[k] . (point - the sensor's centre), on the scale of m->local. */
typedef struct {
    vec3 axis[2];
    float offset[2];
} trk_reading;

/* `v` is where the track crosses, which tells how far apart a fan's strips are there. */
TRK_INLINE trk_reading reading_of(const trk_sensor *sensor, const trk_measurement *m, float v)
{
    trk_reading reading = {{sensor->axis[0], sensor->axis[1]}, {0, 0}};
    if (TRK_LEAN || sensor->fan == 0)
        return reading;
    const float lean = strip_lean(sensor, m->local), cosine2 = 1 / fmaf(lean, lean, 1);
    const float scale = cosine2 / fan_spread(sensor, clamp(v, sensor->corner[1], -sensor->corner[1]));
    reading.axis[0] = vec3_scale(scale, vec3_step(sensor->axis[0], -lean, sensor->axis[1]));
    reading.offset[0] = fmaf(-scale, fmaf(-lean, m->local[1], m->local[0]), m->local[0]);
    if (sensor->measures[1]) { /* else only the module's ends matter, which lie across v */
        const float cosine = sqrtf(cosine2);
        reading.axis[1] = vec3_scale(cosine, vec3_step(sensor->axis[1], lean, sensor->axis[0]));
        reading.offset[1] = fmaf(-cosine, fmaf(lean, m->local[0], m->local[1]), m->local[1]);
    }
    return reading;
}
