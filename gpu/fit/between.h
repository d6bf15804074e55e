/* gpu/fit/between.h: the layers that a track crosses without a hit, on its way back from one hit to the one before or
 * to the beam. Their modules scatter it all the same, and the live ones are holes. */
#pragma once

#include "gpu/geometry/navigation.h"
#include "gpu/kalman/material.h"

typedef struct {
    uint32_t layer; /* TRK_NONE for the beam */
    vec3 position;
} step_place;

typedef struct {
    crossed_material material; /* with levers as shares of the step */
    uint32_t holes;
    uint64_t hole_layers; /* the last four, each plus one, in 16 bits */
} missed_layers;

/* Goes through the layers of one shape whose positions are between two places, in the direction of the step. */
typedef struct {
    int32_t next, end, step;
    float from, to;
} layer_span;

/* Among the layers of its own shape, a hit is at its layer's middle. */
TRK_INLINE float across_of_place(const trk_geometry *g, surface_shape shape, step_place place)
{
    return shape_has(g->layer_counts, shape, place.layer) ? g->layers[place.layer].position
                                                          : shape_across(shape, vec3r_of(place.position));
}

TRK_INLINE layer_span layers_between(const trk_geometry *g, surface_shape shape, step_place from, step_place to)
{
    layer_span span;
    span.from = across_of_place(g, shape, from);
    span.to = across_of_place(g, shape, to);
    span.step = span.to < span.from ? -1 : 1;
    span.next = layer_after(g, shape, from.layer, span.from, span.step);
    span.end =
        span.step < 0 ? (int32_t)shape_begin(g->layer_counts, shape) - 1 : (int32_t)shape_end(g->layer_counts, shape);
    return span;
}

TRK_INLINE void miss_layers(const trk_geometry *g, surface_shape shape, const trk_helix *h, float s,
                            float inverse_beta2, step_place from, step_place to, missed_layers *missed)
{
    const float off_chord = 0.2f; /* most that the track strays from its chord in r-z, as a share of the step */
    const float start = shape_along(shape, vec3r_of(from.position)), stop = shape_along(shape, vec3r_of(to.position));
    for (layer_span span = layers_between(g, shape, from, to); span.next != span.end; span.next += span.step) {
        const trk_layer *layer = &g->layers[span.next];
        const float share = (layer->position - span.from) / (span.to - span.from);
        if (!(share < 1))
            return;
        if (layer_depth(layer, lerp_between(start, stop, share)) <
            -off_chord * fabsf(s * along_per_path(shape, h->slope)))
            continue;
        trk_helix there = *h;
        helix_advance(&there, share * s);
        const layer_place place = layer_place_of(g, (uint32_t)span.next, there.position);
        if (place == PLACE_EMPTY)
            continue;
        const float path = helix_obliquity(shape, &there);
        add_sheet(&missed->material, layer->modules.x_over_x0 * path, layer->modules.areal_density * path,
                  inverse_beta2, 1 - share);
        missed->holes += place == PLACE_LIVE;
        if (place == PLACE_LIVE)
            missed->hole_layers = missed->hole_layers << 16 | (uint32_t)(span.next + 1);
    }
}

/* For a step of path `s` from the helix. None are sought on a looper's way round, where r does not tell the path. */
TRK_INLINE missed_layers layers_missed(const trk_geometry *g, const trk_helix *h, float s, float inverse_beta2,
                                       step_place from, step_place to)
{
    const float widest_turn = 1.5f; /* radians: about a quarter turn */
    missed_layers missed = {{{0}, {0}}, 0, 0};
    if (from.layer == to.layer || !(fabsf(helix_curvature(h) * s) < widest_turn))
        return missed;
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
        miss_layers(g, shape, h, s, inverse_beta2, from, to, &missed);
    return missed;
}
