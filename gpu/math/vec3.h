/* gpu/math/vec3.h: points and directions. */
#pragma once

#include "gpu/math/scalar.h"

typedef struct {
    float x, y, z;
} vec3;

TRK_INLINE vec3 vec3_of(float x, float y, float z)
{
    const vec3 v = {x, y, z};
    return v;
}

TRK_INLINE vec3 vec3_sub(vec3 a, vec3 b)
{
    return vec3_of(a.x - b.x, a.y - b.y, a.z - b.z);
}

/* a + scale * b */
TRK_INLINE vec3 vec3_step(vec3 a, float scale, vec3 b)
{
    return vec3_of(fmaf(scale, b.x, a.x), fmaf(scale, b.y, a.y), fmaf(scale, b.z, a.z));
}

TRK_INLINE vec3 vec3_scale(float scale, vec3 a)
{
    return vec3_of(scale * a.x, scale * a.y, scale * a.z);
}

TRK_INLINE float vec3_dot(vec3 a, vec3 b)
{
    return fmaf(a.x, b.x, fmaf(a.y, b.y, a.z * b.z));
}

TRK_INLINE vec3 vec3_cross(vec3 a, vec3 b)
{
    return vec3_of(fmaf(a.y, b.z, -a.z * b.y), fmaf(a.z, b.x, -a.x * b.z), fmaf(a.x, b.y, -a.y * b.x));
}

TRK_INLINE float vec3_perp2(vec3 v)
{
    return fmaf(v.x, v.x, v.y * v.y);
}

TRK_INLINE float vec3_perp(vec3 a)
{
    return norm2(a.x, a.y);
}

/* With its distance from the z axis, which is often known already. */
typedef struct {
    float x, y, z, r;
} vec3r;

TRK_INLINE vec3r vec3r_of(vec3 p)
{
    const vec3r v = {p.x, p.y, p.z, vec3_perp(p)};
    return v;
}

/* At phi = 0. */
TRK_INLINE vec3r vec3r_at(float r, float z)
{
    const vec3r v = {r, 0, z, r};
    return v;
}
