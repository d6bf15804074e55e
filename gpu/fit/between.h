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

/* Goes through the layers of one kind whose positions are between two places, in the direction of the step. */
typedef struct {
    int32_t next, end, step;
    float from, to;
} layer_span;

TRK_INLINE layer_span layers_between(const trk_geometry *g, bool discs, step_place from, step_place to)
{
    const uint32_t begin = discs ? g->layer_counts.cylinders : 0,
                   end = discs ? g->layer_counts.count : g->layer_counts.cylinders;
    /* Layers may be thicker than they are apart, so a hit's own layer goes by its order. */
    const bool from_own = from.layer - begin < end - begin, to_own = to.layer - begin < end - begin;
    layer_span span;
    span.from = from_own ? g->layers[from.layer].position : discs ? from.position.z : vec3_perp(from.position);
    span.to = to_own ? g->layers[to.layer].position : discs ? to.position.z : vec3_perp(to.position);
    span.step = span.to < span.from ? -1 : 1;
    span.next =
        from_own ? (int32_t)from.layer + span.step : first_layer_above(g, begin, end, span.from) - (span.step < 0);
    span.end = span.step < 0 ? (int32_t)begin - 1 : (int32_t)end;
    return span;
}

TRK_INLINE void miss_layers(const trk_geometry *g, bool discs, const trk_helix *h, float s, float inverse_beta2,
                            step_place from, step_place to, missed_layers *missed)
{
    const float off_chord = 0.2f; /* most that the track strays from its chord in r-z, as a share of the step */
    const float r_from = vec3_perp(from.position), r_to = vec3_perp(to.position);
    for (layer_span span = layers_between(g, discs, from, to); span.next != span.end; span.next += span.step) {
        const trk_layer *layer = &g->layers[span.next];
        const float share = (layer->position - span.from) / (span.to - span.from);
        if (!(share < 1))
            return;
        const float along =
            discs ? fmaf(share, r_to - r_from, r_from) : fmaf(share, to.position.z - from.position.z, from.position.z);
        if (layer_depth(layer, along) < -off_chord * fabsf(discs ? s : s * h->slope))
            continue;
        trk_helix there = *h;
        helix_advance(&there, share * s);
        const layer_place place = layer_place_of(g, (uint32_t)span.next, there.position);
        if (place == PLACE_EMPTY)
            continue;
        const float path = obliquity_at(&there, discs);
        add_sheet(&missed->material, layer->modules.x_over_x0 * path, layer->modules.areal_density * path,
                  inverse_beta2, 1 - share);
        missed->holes += place == PLACE_LIVE;
        if (place == PLACE_LIVE)
            missed->hole_layers = missed->hole_layers << 16 | (uint32_t)(span.next + 1);
    }
}

/* For a step of path `s` from the helix. None are sought on a looper's way round, where r does not tell the path. */
TRK_INLINE missed_layers layers_missed(const trk_geometry *g, const trk_helix *h, float s, float inverse_momentum,
                                       step_place from, step_place to)
{
    const float widest_turn = 1.5f; /* radians */
    missed_layers missed = {{{0}, {0}}, 0, 0};
    if (from.layer == to.layer || !(fabsf(helix_curvature(h) * s) < widest_turn))
        return missed;
    for (int discs = 0; discs < 2; discs++)
        miss_layers(g, discs, h, s, 1 + square(g->mass * inverse_momentum), from, to, &missed);
    return missed;
}
