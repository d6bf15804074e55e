/* gpu/geometry/strip.h: a strip as a line in space. A module may have several rows of them. */
#pragma once

#include "gpu/geometry/geometry.h"

typedef struct {
    vec3 middle, direction; /* the latter is a unit vector */
    float half_length;
} strip_line;

/* 1 if its cells are longest along v. */
TRK_INLINE int strip_axis(const trk_sensor *sensor)
{
    return !sensor->measures[1] || (sensor->measures[0] && sensor->pitch[1] > sensor->pitch[0]);
}

TRK_INLINE bool sensor_has_strips(const trk_sensor *sensor)
{
    const float shortest = 5, least_aspect = 20; /* mm, and over their width: other cells are pixels */
    const int k = strip_axis(sensor);
    return !sensor->measures[k] || sensor->pitch[k] >= most(shortest, least_aspect * sensor->pitch[1 - k]);
}

TRK_INLINE void local_of(const trk_sensor *sensor, vec3 point, float local[2])
{
    local[0] = vec3_dot(vec3_sub(point, sensor->center), sensor->axis[0]);
    local[1] = vec3_dot(vec3_sub(point, sensor->center), sensor->axis[1]);
}

/* The one through a place; among several rows, as if that were its middle. */
TRK_INLINE strip_line strip_through(const trk_sensor *sensor, const float local[2])
{
    const int k = strip_axis(sensor);
    const vec3 step = k == 1 ? strip_direction(sensor, local) : sensor->axis[0];
    const float length = sqrtf(vec3_dot(step, step));
    const strip_line line = {vec3_step(sensor_point(sensor, local), sensor->measures[k] ? 0 : -local[k], step),
                             vec3_step(vec3_of(0, 0, 0), 1 / length, step),
                             length * (sensor->measures[k] ? 0.5f * sensor->pitch[k] : -sensor->corner[k])};
    return line;
}

/* The one that lies straight before or behind a point. */
TRK_INLINE strip_line strip_facing(const trk_sensor *sensor, vec3 point)
{
    float local[2];
    local_of(sensor, point, local);
    return strip_through(sensor, local);
}
