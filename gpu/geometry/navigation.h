/* gpu/geometry/navigation.h: a track meets cylinders in the order of r and discs in the order of z, so its layers are a
 * merge of two sorted lists. A cursor holds the next of each. */
#pragma once

#include "gpu/geometry/geometry.h"

typedef struct {
    int16_t cylinder, disc; /* layers; out of their list's range once it is used up */
    int8_t r_step, z_step;  /* +1 or -1 */
    int8_t direction;       /* +1 with the flight, -1 against it */
    uint8_t turnings;       /* apexes and perigees since the track's last hit, at each of which r_step changes sign */
} layer_cursor;

TRK_INLINE int32_t first_layer_above(const trk_geometry *g, uint32_t begin, uint32_t end, float position)
{
    for (uint32_t span = end - begin; span > 0;) {
        const uint32_t half = span / 2;
        begin += g->layers[begin + half].position <= position ? span - half : 0;
        span = half;
    }
    return (int32_t)begin;
}

/* For a track that leaves this layer at (r, z). */
TRK_INLINE layer_cursor cursor_leaving(const trk_geometry *g, uint32_t layer, float r, float z, int r_step, int z_step)
{
    const surface_counts counts = g->layer_counts;
    layer_cursor cursor = {(int16_t)((int32_t)layer + r_step),
                           (int16_t)((int32_t)layer + z_step),
                           (int8_t)r_step,
                           (int8_t)z_step,
                           (int8_t)r_step,
                           0};
    if (layer < counts.cylinders)
        cursor.disc = (int16_t)(first_layer_above(g, counts.cylinders, counts.count, z) - (z_step < 0));
    else
        cursor.cylinder = (int16_t)(first_layer_above(g, 0, counts.cylinders, r) - (r_step < 0));
    return cursor;
}

TRK_INLINE bool cursor_has_cylinder(const trk_geometry *g, layer_cursor cursor)
{
    return (uint32_t)cursor.cylinder < g->layer_counts.cylinders;
}

TRK_INLINE bool cursor_has_disc(const trk_geometry *g, layer_cursor cursor)
{
    return cursor.disc >= (int32_t)g->layer_counts.cylinders && cursor.disc < (int32_t)g->layer_counts.count;
}

/* Moves past the next disc or cylinder, and returns it. */
TRK_INLINE uint32_t cursor_take(layer_cursor *cursor, bool disc)
{
    const int16_t layer = disc ? cursor->disc : cursor->cylinder;
    cursor->disc = (int16_t)(cursor->disc + (disc ? cursor->z_step : 0));
    cursor->cylinder = (int16_t)(cursor->cylinder + (disc ? 0 : cursor->r_step));
    return (uint32_t)layer;
}

/* How far inside the layer's ends this is; negative outside. */
TRK_INLINE float layer_depth(const trk_layer *layer, float along)
{
    return least(along - layer->along_min, layer->along_max - along);
}
