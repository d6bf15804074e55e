/* gpu/ckf/route.h: the layers that a track meets, one after the other. A track that curls within the detector comes
 * back through the cylinders after its apex, and leaves through them again after its perigee. */
#pragma once

#include "gpu/geometry/navigation.h"
#include "gpu/kalman/transport.h"

typedef struct {
    uint32_t layer; /* TRK_NONE when the track has left the detector */
    float s;
} layer_crossing;

/* Turns the cursor round where the orbit does not reach its next cylinder. */
TRK_INLINE float path_on_orbit(const trk_geometry *g, const trk_helix *h, layer_cursor *cursor)
{
    const float farthest_apex = 1.2f * g->r_max; /* beyond, the field and the material are anyone's guess */
    const trk_orbit orbit = helix_orbit(h);
    if (!(1 + orbit.offset < orbit.curvature * farthest_apex))
        return TRK_HUGE;
    for (;; cursor->cylinder = (int16_t)(cursor->cylinder + cursor->r_step)) {
        const float step = (float)cursor->r_step;
        const float cosine =
            cursor_has_cylinder(g, *cursor) ? orbit_cosine_at(&orbit, g->layers[cursor->cylinder].position) : -step;
        if (fabsf(cosine) < 1) {
            const int perigees = (cursor->turnings + ((cursor->r_step > 0) == (cursor->turnings % 2 == 0))) / 2;
            const float phase = fmaf(2 * TRK_PI, (float)perigees, step * trk_atan2(sqrtf(1 - cosine * cosine), cosine));
            return (phase - orbit.phase) / orbit.curvature;
        }
        if (cosine * step > 0) /* that one is behind */
            continue;
        if (cursor->turnings == 2)
            return TRK_HUGE;
        cursor->turnings++;
        cursor->r_step = (int8_t)-cursor->r_step;
    }
}

/* In the direction of travel; TRK_HUGE if there is none. */
TRK_INLINE float path_to_next_cylinder(const trk_geometry *g, const trk_helix *h, layer_cursor *cursor)
{
    const bool first_half_turn = cursor->turnings == 0 && cursor->r_step == cursor->direction;
    if (first_half_turn && cursor_has_cylinder(g, *cursor)) {
        const float s = helix_path_to_cylinder(h, g->layers[cursor->cylinder].position);
        if (s != TRK_HUGE)
            return (float)cursor->direction * s;
    }
    return cursor->direction > 0 ? path_on_orbit(g, h, cursor) : TRK_HUGE;
}

/* For any turn up to a whole one. */
TRK_INLINE float radius_after(trk_helix h, float s)
{
    const bool far = fabsf(helix_curvature(&h) * s) > TRK_PI;
    if (far)
        helix_advance(&h, 0.5f * s);
    return vec3_perp(helix_point(&h, far ? 0.5f * s : s));
}

/* Moves the cursor past the next layer that the track comes near, if it may stray by the angle `wander`. The layer
 * `sought` counts wherever it is crossed. */
TRK_INLINE layer_crossing next_layer(const trk_geometry *g, const trk_helix *h, float wander, layer_cursor *cursor,
                                     uint32_t sought)
{
    const float direction = (float)cursor->direction, stretch = fmaf(h->slope, h->slope, 1);
    float farthest = least(TRK_MAX_TURN / most(fabsf(helix_curvature(h)), 1e-9f), 2 * g->r_max);
    if (direction < 0)
        farthest = least(-helix_path_to_beam(h), farthest);
    float to_cylinder = -TRK_HUGE; /* found only when it is needed */
    for (;;) {
        if (to_cylinder == -TRK_HUGE)
            to_cylinder = most(path_to_next_cylinder(g, h, cursor), -farthest);
        const float to_disc = cursor_has_disc(g, *cursor)
                                  ? direction * (g->layers[cursor->disc].position - h->position.z) / h->slope
                                  : TRK_HUGE;
        /* A central track may turn away from the discs that it first headed for. */
        const bool disc = to_disc < to_cylinder && to_disc > -50;
        const float distance = disc ? to_disc : to_cylinder;
        layer_crossing crossing = {TRK_NONE, direction * distance};
        if (!(fabsf(distance) < farthest))
            return crossing;
        crossing.layer = cursor_take(cursor, disc);
        to_cylinder = disc ? to_cylinder : -TRK_HUGE;
        const trk_layer *layer = &g->layers[crossing.layer];
        const float along = disc ? radius_after(*h, crossing.s) : fmaf(h->slope, crossing.s, h->position.z);
        const float blur =
            fmaf(wander * fabsf(distance), stretch, 0.5f * (layer->high - layer->low) * (disc ? 1 : fabsf(h->slope)));
        if (crossing.layer == sought || layer_depth(layer, along) > -1 - (disc ? blur / fabsf(h->slope) : blur))
            return crossing;
    }
}

/* The angle by which a track may stray between two layers: several sigma of scattering, plus the seed's error. */
TRK_INLINE float usual_wander(const trk_state *state)
{
    const float stray_at_1_gev = 0.008f, stray_when_stiff = 0.004f; /* radians */
    return fmaf(stray_at_1_gev, state->inverse_momentum, stray_when_stiff);
}

/* For a track that flies on from a layer, whether outwards or back inwards. */
TRK_INLINE layer_cursor cursor_flying(const trk_geometry *g, uint32_t layer, const trk_helix *h)
{
    layer_cursor cursor = cursor_leaving(g, layer, vec3_perp(h->position), h->position.z,
                                         helix_ahead(h, h->position) < 0 ? -1 : 1, h->slope < 0 ? -1 : 1);
    cursor.direction = 1;
    return cursor;
}
