/* gpu/geometry/navigation.h: the layers that a track meets, one after the other. */
#pragma once

#include "gpu/geometry/geometry.h"

/* The first of some sorted surfaces that lies beyond `position`. Their own are `stride` bytes apart. */
TRK_INLINE uint32_t first_above(const float *positions, size_t stride, uint32_t begin, uint32_t end, float position)
{
    for (uint32_t span = end - begin; span > 0;) {
        const uint32_t half = span / 2;
        begin += *(const float *)((const char *)positions + (begin + half) * stride) <= position ? span - half : 0;
        span = half;
    }
    return begin;
}

TRK_INLINE int32_t first_layer_above(const trk_geometry *g, surface_shape shape, float position)
{
    return (int32_t)first_above(&g->layers->position, sizeof *g->layers, shape_begin(g->layer_counts, shape),
                                shape_end(g->layer_counts, shape), position);
}

TRK_INLINE uint32_t first_sheet_above(const trk_geometry *g, surface_shape shape, float position)
{
    return first_above(&g->material->position, sizeof *g->material, shape_begin(g->material_counts, shape),
                       shape_end(g->material_counts, shape), position);
}

/* The first layer of a shape that comes after `layer`, which is left at `across`, going by `step`. Layers may be
 * thicker than they are apart, so those of its own shape go by their order. */
TRK_INLINE int32_t layer_after(const trk_geometry *g, surface_shape shape, uint32_t layer, float across, int step)
{
    return shape_has(g->layer_counts, shape, layer) ? (int32_t)layer + step
                                                    : first_layer_above(g, shape, across) - (step < 0);
}

TRK_INLINE layer_cursor cursor_at(const trk_geometry *g, uint32_t layer, vec3r at, int r_step, int z_step,
                                  int direction)
{
    layer_cursor cursor = {{0}, {0}, 0, 0};
    TRK_UNROLL
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++) {
        const int step = shape_step(shape, r_step, z_step);
        cursor.next[shape] = (int16_t)layer_after(g, shape, layer, shape_across(shape, at), step);
        cursor.step[shape] = (int8_t)step;
    }
    cursor.direction = (int8_t)direction;
    return cursor;
}

/* For a track that flies outwards, and is followed from this layer with its flight (+1) or against it (-1). */
TRK_INLINE layer_cursor cursor_leaving(const trk_geometry *g, uint32_t layer, vec3r at, float slope, int direction)
{
    return cursor_at(g, layer, at, direction, slope < 0 ? -direction : direction, direction);
}

/* For a track that flies on from a layer, whether outwards or back inwards. */
TRK_INLINE layer_cursor cursor_flying(const trk_geometry *g, uint32_t layer, const trk_helix *h)
{
    return cursor_at(g, layer, vec3r_of(h->position), helix_ahead(h, h->position) < 0 ? -1 : 1, h->slope < 0 ? -1 : 1,
                     1);
}

TRK_INLINE bool cursor_has(const trk_geometry *g, const layer_cursor *cursor, surface_shape shape)
{
    return shape_has(g->layer_counts, shape, (uint32_t)cursor->next[shape]);
}

TRK_INLINE float cursor_position(const trk_geometry *g, const layer_cursor *cursor, surface_shape shape)
{
    return g->layers[cursor->next[shape]].position;
}

typedef struct {
    surface_shape shape;
    float path;
} nearest_surface;

/* Of the paths to each shape's next layer. This and the next index by constants only, so that a GPU keeps the arrays in
 * registers. */
TRK_INLINE nearest_surface nearest_of(const float paths[SURFACE_SHAPES])
{
    nearest_surface nearest = {0, paths[0]};
    TRK_UNROLL
    for (surface_shape shape = 1; shape < SURFACE_SHAPES; shape++) {
        nearest.shape = paths[shape] < nearest.path ? shape : nearest.shape;
        nearest.path = least(paths[shape], nearest.path);
    }
    return nearest;
}

/* Moves past the next layer of a shape, and returns it. */
TRK_INLINE uint32_t cursor_take(layer_cursor *cursor, surface_shape taken)
{
    int16_t layer = cursor->next[0];
    TRK_UNROLL
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++) {
        layer = shape == taken ? cursor->next[shape] : layer;
        cursor->next[shape] = (int16_t)(cursor->next[shape] + (shape == taken ? cursor->step[shape] : 0));
    }
    return (uint32_t)layer;
}

typedef struct {
    uint32_t layer; /* TRK_NONE when the track has left the detector */
    float s;
} layer_crossing;

/* Moves the cursor past the next layer that the track comes near, if it may stray by the angle `wander`. The layer
 * `sought` counts wherever it is crossed. */
TRK_INLINE layer_crossing next_layer(const trk_geometry *g, const trk_helix *h, float wander, layer_cursor *cursor,
                                     uint32_t sought)
{
    const float edge = 1;            /* mm by which even a track that cannot stray may miss a layer's end */
    const float unknown = -TRK_HUGE; /* a path is found only when it is needed */
    const float direction = (float)cursor->direction, stretch = stretch_of(h->slope), steep = fabsf(h->slope);
    float farthest = least(TRK_MAX_TURN / most(fabsf(helix_curvature(h)), 1e-9f), longest_path(g));
    if (direction < 0 && !has_planes(g))
        farthest = least(-helix_path_to_beam(h), farthest);
    float paths[SURFACE_SHAPES];
    TRK_UNROLL
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
        paths[shape] = unknown;
    for (;;) {
        TRK_UNROLL
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
            if (paths[shape] == unknown)
                paths[shape] =
                    most(helix_path_to_next(shape, g->layers, g->layer_counts, g->r_max, h, cursor), -farthest);
        const nearest_surface next = nearest_of(paths);
        layer_crossing crossing = {TRK_NONE, direction * next.path};
        if (!(fabsf(next.path) < farthest))
            return crossing;
        crossing.layer = cursor_take(cursor, next.shape);
        TRK_UNROLL
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
            paths[shape] = shape == next.shape ? unknown : paths[shape];
        TRK_WHOLE(trk_layer, layer, &g->layers[crossing.layer]);
        const float along = helix_along_after(next.shape, h, crossing.s);
        const float blur =
            fmaf(wander * fabsf(next.path), stretch, layer_half_thickness(layer) * along_per_path(next.shape, steep));
        if (crossing.layer == sought || layer_depth(layer, along) > -edge - path_across(next.shape, blur, steep))
            return crossing;
    }
}
