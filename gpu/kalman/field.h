/* gpu/kalman/field.h: the magnetic field at a point, interpolated linearly in a map. */
#pragma once

#include "gpu/geometry/geometry.h"

typedef struct {
    uint32_t below, above;
    float fraction;
} map_place;

TRK_INLINE map_place place_on_axis(const field_layout *field, int axis, float coordinate)
{
    const uint32_t last = field->points[axis] - 1;
    const float x = clamp((coordinate - field->min[axis]) * field->per_mm[axis], 0, (float)(int32_t)last);
    const int32_t below = (int32_t)x;
    const map_place place = {(uint32_t)below, least_u32((uint32_t)below + 1, last), x - (float)below};
    return place;
}

/* One of `width` components, over a plane of the map whose rows have `row` points. */
TRK_INLINE float bilinear(const float *plane, size_t width, size_t row, map_place i, map_place j)
{
    const float *low = plane + width * row * i.below, *high = plane + width * row * i.above;
    return lerp_between(lerp_between(low[width * j.below], low[width * j.above], j.fraction),
                        lerp_between(high[width * j.below], high[width * j.above], j.fraction), i.fraction);
}

TRK_INLINE vec3 field_in_rz_map(const trk_geometry *g, vec3 p)
{
    const float r = most(vec3_perp(p), 1e-6f);
    const map_place i = place_on_axis(&g->field, 0, r), j = place_on_axis(&g->field, 1, p.z);
    const float radial = bilinear(g->field_map, 2, g->field.points[1], i, j) / r;
    return vec3_of(radial * p.x, radial * p.y, bilinear(g->field_map + 1, 2, g->field.points[1], i, j));
}

TRK_FUNCTION vec3 field_in_xyz_map(const trk_geometry *g, vec3 p)
{
    const field_layout *field = &g->field;
    const map_place i = place_on_axis(field, 0, p.x), j = place_on_axis(field, 1, p.y),
                    k = place_on_axis(field, 2, p.z);
    const size_t row = field->points[2], plane = 3 * row * field->points[1];
    float b[3];
    TRK_UNROLL
    for (int c = 0; c < 3; c++)
        b[c] = lerp_between(bilinear(g->field_map + plane * i.below + c, 3, row, j, k),
                            bilinear(g->field_map + plane * i.above + c, 3, row, j, k), i.fraction);
    return vec3_of(b[0], b[1], b[2]);
}

/* A map's axes are the detector's. */
TRK_INLINE vec3 place_in_map(const trk_geometry *g, vec3 point)
{
    return out_of_frame(&g->frame, vec3_sub(point, g->field.center));
}

TRK_INLINE vec3 field_at(const trk_geometry *g, vec3 point)
{
    if (g->field.kind == TRK_FIELD_CONSTANT)
        return g->field.value;
    const vec3 p = place_in_map(g, point);
    return into_frame(&g->frame, g->field.kind == TRK_FIELD_RZ_MAP ? field_in_rz_map(g, p) : field_in_xyz_map(g, p));
}

TRK_INLINE float bend_at(const trk_geometry *g, vec3 position)
{
    return -TRK_GEV_PER_TESLA_MM * field_at(g, position).z;
}
