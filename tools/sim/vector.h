/* tools/sim/vector.h: three-vectors in double. The simulator shares no arithmetic with the pipeline that it checks. */
#pragma once

#include <math.h>

typedef struct {
    double x, y, z;
} dvec;

static inline dvec dvec_from_floats(const float a[3])
{
    return (dvec){a[0], a[1], a[2]};
}

static inline dvec dvec_from_doubles(const double a[3])
{
    return (dvec){a[0], a[1], a[2]};
}

static inline dvec dvec_scale(double factor, dvec a)
{
    return (dvec){factor * a.x, factor * a.y, factor * a.z};
}

/* a + factor * b */
static inline dvec dvec_step(dvec a, double factor, dvec b)
{
    return (dvec){a.x + factor * b.x, a.y + factor * b.y, a.z + factor * b.z};
}

static inline dvec dvec_sub(dvec a, dvec b)
{
    return (dvec){a.x - b.x, a.y - b.y, a.z - b.z};
}

static inline double dvec_dot(dvec a, dvec b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static inline dvec dvec_cross(dvec a, dvec b)
{
    return (dvec){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

static inline double dvec_norm(dvec a)
{
    return sqrt(dvec_dot(a, a));
}

static inline double dvec_perp(dvec a)
{
    return sqrt(a.x * a.x + a.y * a.y);
}

static inline dvec dvec_unit(dvec a)
{
    return dvec_scale(1 / dvec_norm(a), a);
}
