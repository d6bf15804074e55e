/* gpu/ckf/layer.h: the CKF's work on one layer: reaching it, and ranking the hits in the window there. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/geometry/navigation.h"
#include "gpu/kalman/update.h"
#include "gpu/seeding/seed.h"

typedef struct {
    search_space space;
    trk_clustering_config clustering;
    const trk_measurement *measurements;
} ckf_space;

typedef struct {
    uint32_t layer; /* TRK_NONE when the track has left the detector */
    float s;
} layer_crossing;

/* Moves the cursor past the next layer that the track comes near. The layer `sought` counts wherever it is crossed. */
TRK_INLINE layer_crossing next_layer(const trk_geometry *g, const trk_state *state, layer_cursor *cursor,
                                     uint32_t sought)
{
    const trk_helix *h = &state->helix;
    const float direction = (float)cursor->r_step, stretch = fmaf(h->slope, h->slope, 1);
    const float wander = fmaf(0.008f, state->inverse_momentum, 0.004f); /* radians, several sigma */
    float farthest = least(TRK_MAX_TURN / most(fabsf(helix_curvature(h)), 1e-9f), 2 * g->r_max);
    if (direction < 0)
        farthest = least(-helix_path_to_point(h, vec3_of(0, 0, 0)), farthest);
    float to_cylinder = -TRK_HUGE; /* in the direction of travel; found only when it is needed */
    for (;;) {
        if (to_cylinder == -TRK_HUGE) {
            const float s = cursor_has_cylinder(g, *cursor)
                                ? helix_path_to_cylinder(h, g->layers[cursor->cylinder].position)
                                : TRK_HUGE;
            to_cylinder = s == TRK_HUGE ? s : direction * s;
        }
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
        const float along = disc ? vec3_perp(helix_point(h, crossing.s)) : fmaf(h->slope, crossing.s, h->position.z);
        const float blur =
            fmaf(wander * fabsf(distance), stretch, 0.5f * (layer->high - layer->low) * (disc ? 1 : fabsf(h->slope)));
        if (crossing.layer == sought || layer_depth(layer, along) > -1 - (disc ? blur / fabsf(h->slope) : blur))
            return crossing;
    }
}

/* What a cluster's shape takes from a hit's score. It is bounded, because neighbours and delta rays do distort
 * clusters. */
TRK_INLINE float shape_cost(const trk_match *match)
{
    return match->merged ? 3.5f : match->misfit > 0 ? least(fmaf(6, match->misfit, 1), 8) : 0;
}

/* The CKF keeps the track on the layer's middle surface, so scattering on the way to a module counts as hit error. */
TRK_INLINE trk_match match_in_layer(const ckf_space *ckf, const trk_state *state, const trk_layer *layer,
                                    const trk_measurement *m)
{
    trk_match match = match_measurement(&ckf->space.geometry, &ckf->clustering, &state->helix, m);
    const float stretch = fmaf(state->helix.slope, state->helix.slope, 1);
    const float kick = square(0.01f * ckf->space.pass.scattering * state->inverse_momentum) * stretch *
                       layer->x_over_x0 * match.obliquity;
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        match.variance[k] =
            fmaf(kick, fmaf(square(match.projection[k][PAR_SLOPE]), stretch, square(match.projection[k][PAR_PHI])),
                 match.variance[k] * (match.measures[k] ? square(ckf->space.pass.hit_errors) : 1));
    return match;
}

typedef struct {
    uint32_t point; /* TRK_NONE for no hit */
    float gain;     /* log-likelihood ratio of its being the track's against chance */
} ranked_hit;

typedef struct {
    ranked_hit best, second;
} layer_ranking;

enum { MAX_LAYER_HITS = 4 };

/* The hits that a track has on the layer that it is crossing, in the order that it meets them. */
typedef struct {
    uint32_t hits[MAX_LAYER_HITS], modules[MAX_LAYER_HITS];
    float ahead[MAX_LAYER_HITS];
    uint32_t count;
} layer_hits;

TRK_INLINE bool has_module(const layer_hits *taken, uint32_t module)
{
    bool found = false;
    for (uint32_t i = 0; i < taken->count; i++)
        found |= taken->modules[i] == module;
    return found;
}

/* The window in the track's frame, and the part of the grid that holds it. */
typedef struct {
    float left, z;
    grid_window bins;
    float density;
} search_window;

TRK_INLINE search_window open_search(const search_space *space, const trk_state *state, const trk_layer *layer,
                                     uint32_t event)
{
    const trk_helix *h = &state->helix;
    const float r = most(vec3_perp(h->position), 1), steep = most(fabsf(h->slope), 1e-3f),
                sigmas = sqrtf(space->pass.chi2_max);
    const float outward = most(fabsf(helix_ahead(h, h->position)) / r, 0.1f),
                around = fabsf(helix_left(h, h->position)) / r;
    const float off_surface = most(fabsf((layer->is_disc ? h->position.z : r) - layer->low),
                                   fabsf((layer->is_disc ? h->position.z : r) - layer->high));
    const float through = off_surface / (layer->is_disc ? steep : outward); /* arc within the layer */
    const trk_covariance *c = &state->covariance;
    const float hit_ahead = fmaf(layer->reach_phi, around, layer->reach_r);
    search_window w;
    w.left = sigmas * sqrtf(2 * square(through) * covariance_element(c, PAR_PHI, PAR_PHI) + c->diagonal[PAR_LEFT]) +
             fmaf(layer->reach_r, around, layer->reach_phi);
    w.z = sigmas * sqrtf(2 * square(through) * covariance_element(c, PAR_SLOPE, PAR_SLOPE) +
                         covariance_element(c, PAR_Z, PAR_Z)) +
          fmaf(steep, hit_ahead, layer->reach_z);
    w.z += layer->is_disc ? 0 : steep * w.left * around / outward;

    const float ahead = layer->is_disc ? through + w.z / steep : through + w.left * around / outward;
    const float along = layer->is_disc ? r : h->position.z;
    const float along_reach = layer->is_disc ? fmaf(w.left, around, ahead) : fmaf(steep, through, w.z);
    w.bins = window_open(&space->geometry, &space->grid, event, layer, trk_atan2(h->position.y, h->position.x),
                         1.05f * fmaf(ahead, around, w.left) / r, along - along_reach, along + along_reach);
    w.density = grid_density(&space->geometry, &space->grid, event, layer, along);

    /* Where chance alone puts a few hits within one sigma, none can tell anything, and trying them all takes long. */
    const float most_by_chance = 1.5f, area = 2 * TRK_PI * sqrtf(c->diagonal[PAR_LEFT] * c->diagonal[PAR_Z]);
    if (w.density * area > most_by_chance * (layer->is_disc ? steep : outward))
        w.bins.phi_bin = w.bins.last_phi_bin + 1;
    return w;
}

TRK_INLINE bool in_window(const search_window *w, const trk_helix *h, const trk_point *p)
{
    const vec3 d = vec3_sub(point_position(p), h->position);
    const float ahead = helix_ahead(h, d);
    return fabsf(fmaf(-0.5f * helix_curvature(h) * ahead, ahead, helix_left(h, d))) < w->left &&
           fabsf(fmaf(-h->slope, ahead, d.z)) < w->z;
}

/* The next point of the window, on a module that the track has no hit on yet. */
TRK_INLINE bool next_in_window(const ckf_space *ckf, search_window *w, const trk_helix *h, const layer_hits *taken,
                               uint32_t *index, uint32_t *tries)
{
    while (window_next(&w->bins, index)) {
        const trk_point *p = &ckf->space.grid.points[*index];
        ++*tries;
        if (in_window(w, h, p) && !has_module(taken, ckf->measurements[p->measurement].module))
            return true;
    }
    return false;
}

TRK_INLINE layer_ranking rank_hits(const ckf_space *ckf, const trk_state *state, const trk_layer *layer, uint32_t event,
                                   const layer_hits *taken, uint32_t *tries)
{
    search_window w = open_search(&ckf->space, state, layer, event);
    layer_ranking ranking = {{TRK_NONE, -TRK_HUGE}, {TRK_NONE, -TRK_HUGE}};
    for (uint32_t index; next_in_window(ckf, &w, &state->helix, taken, &index, tries);) {
        const trk_measurement *m = &ckf->measurements[ckf->space.grid.points[index].measurement];
        const trk_match match = match_in_layer(ckf, state, layer, m);
        const trk_agreement agreement = match_agreement(&state->covariance, &match);
        if (!(agreement.chi2 < ckf->space.pass.chi2_max))
            continue;
        const ranked_hit hit = {index,
                                -rough_log(w.density * agreement.area) - 0.5f * agreement.chi2 - shape_cost(&match)};
        if (hit.gain > ranking.best.gain) {
            ranking.second = ranking.best;
            ranking.best = hit;
        } else if (hit.gain > ranking.second.gain) {
            ranking.second = hit;
        }
    }
    return ranking;
}

TRK_INLINE void add_layer_hit(layer_hits *taken, uint32_t hit, uint32_t module, float ahead)
{
    uint32_t place = taken->count++;
    taken->modules[place] = module;
    for (; place > 0 && taken->ahead[place - 1] > ahead; place--) {
        taken->hits[place] = taken->hits[place - 1];
        taken->ahead[place] = taken->ahead[place - 1];
    }
    taken->hits[place] = hit;
    taken->ahead[place] = ahead;
}
