/* gpu/ckf/layer.h: the CKF's work on one layer: ranking the hits in the window there. */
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

#ifndef __CUDACC__
/* Transport in it scatters as widely as the pass asks. */
static inline ckf_space ckf_space_of(const trk_batch *batch, const search_space *space,
                                     const trk_measurements *measurements)
{
    ckf_space ckf = {*space, batch->config->clustering, measurements->items};
    ckf.space.geometry.scattering = space->pass.scattering;
    return ckf;
}

/* Outside the passes, errors and scattering are as they are, and the only cut is the extension's. */
static inline ckf_space plain_ckf_space(const trk_batch *batch, const trk_measurements *measurements, trk_grid grid)
{
    const trk_pass_config plain = {.pt_min = TRK_HUGE,
                                   .scattering = 1,
                                   .hit_errors = 1,
                                   .chi2_max = batch->config->extension.chi2_max,
                                   .chi2_tail = TRK_HUGE};
    const search_space space = search_space_of(batch, &plain, grid, NULL);
    return ckf_space_of(batch, &space, measurements);
}
#endif

/* What a cluster's shape takes from a hit's score. It is bounded, because neighbours and delta rays do distort
 * clusters. One that is too large is seldom alone: the particle is slow, or has a companion in a jet. */
TRK_INLINE float shape_cost(const trk_state *state, const trk_match *match)
{
    /* Scores: each is -ln of how often a right hit looks so. */
    const float first_merged = 3.5f, next_merged = 1;
    const float any_misfit = 1, per_cell = 6, worst_misfit = 8;
    if (match->merged)
        return state->was_merged ? next_merged : first_merged;
    return match->misfit > 0 ? least(fmaf(per_cell, match->misfit, any_misfit), worst_misfit) : 0;
}

/* What a chi-square takes from it: Gaussian at first, and then with the tails that scattering and clusters have. */
TRK_INLINE float chi2_cost(const trk_pass_config *pass, float chi2)
{
    return 0.5f * (chi2 < pass->chi2_tail ? chi2 : pass->chi2_tail * (1 + rough_log(chi2 / pass->chi2_tail)));
}

/* The CKF keeps the track on the layer's middle surface, so scattering on the way to a module counts as hit error.
 * It trusts no ready measurement more than its module's own clusters. */
TRK_INLINE trk_match match_in_layer(const ckf_space *ckf, const trk_state *state, const trk_layer *layer,
                                    const trk_measurement *m)
{
    const float highland = 0.01f; /* GeV: 13.6 MeV, for about half of the layer's material */
    const float x_over_x0 = layer->x_over_x0;
    const bool has_gas = layer->has_gas;
    trk_match match = match_measurement(&ckf->space.geometry, &ckf->clustering, &state->helix, m);
    const float stretch = stretch_of(state->helix.slope);
    const float kick =
        square(highland * ckf->space.pass.scattering * state->inverse_momentum) * stretch * x_over_x0 * match.obliquity;
    const bool doubted = match.is_ready && !has_gas;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const float own = doubted ? most(match.variance[k], match.module_variance[k]) : match.variance[k];
        match.variance[k] =
            fmaf(kick, fmaf(square(match.projection[k][PAR_SLOPE]), stretch, square(match.projection[k][PAR_PHI])),
                 own * (match.measures[k] ? square(ckf->space.pass.hit_errors) : 1));
    }
    return match;
}

typedef struct {
    uint32_t point; /* TRK_NONE for no hit */
    float gain;     /* log-likelihood ratio of its being the track's against chance */
} ranked_hit;

typedef struct {
    ranked_hit best, second;
} layer_ranking;

enum { MAX_LAYER_HITS = 8 };

/* The hits that a track has on the layer that it is crossing, in the order that it meets them. */
typedef struct {
    uint32_t hits[MAX_LAYER_HITS];
    float ahead[MAX_LAYER_HITS];
    uint32_t count, earlier_count;
    const uint32_t *earlier; /* its hits before, if it may come by them again */
} layer_hits;

TRK_INLINE void clear_layer_hits(layer_hits *taken)
{
    taken->count = taken->earlier_count = 0;
}

TRK_INLINE bool is_among(const uint32_t *hits, uint32_t count, uint32_t measurement)
{
    bool found = false;
    TRK_ROLLED
    for (uint32_t i = 0; i < count; i++)
        found |= hit_measurement(hits[i]) == measurement;
    return found;
}

TRK_INLINE bool is_taken(const layer_hits *taken, uint32_t measurement)
{
    return is_among(taken->hits, taken->count, measurement) ||
           is_among(taken->earlier, taken->earlier_count, measurement);
}

/* A track has at most one hit on a module. */
TRK_INLINE bool has_hit_on(const ckf_space *ckf, const layer_hits *taken, uint32_t module)
{
    bool found = false;
    TRK_ROLLED
    for (uint32_t i = 0; i < taken->count; i++)
        found |= ckf->measurements[hit_measurement(taken->hits[i])].module == module;
    return found;
}

/* The window in the track's frame, and the part of the grid that holds it. */
typedef struct {
    float left, z;
    grid_window bins;
    float density, area;
} search_window;

/* How far a window reaches, in sigmas of the track. `by_chance` is the hits that chance puts within one. Where those
 * are many, a hit far out cannot be told from them, and trying them all takes long. */
TRK_INLINE float window_sigmas(const trk_pass_config *pass, const trk_state *state, float by_chance)
{
    const float most_tried = 8;    /* hits by chance */
    const float fewest_sigmas = 2; /* which still hold most right hits */
    return sqrtf(least(pass->chi2_max * (1 + state->excess), most(most_tried / by_chance, square(fewest_sigmas))));
}

TRK_INLINE search_window open_search(const search_space *space, const trk_state *state, const trk_layer *stored,
                                     uint32_t event)
{
    TRK_WHOLE(trk_layer, layer, stored);
    const vec3 typical = pass_hit_sigma(space, event, (uint32_t)(stored - space->geometry.layers));
    const float phi_margin = 1.05f; /* the window is straight, and the grid round */
    const trk_helix *h = &state->helix;
    vec3r at = vec3r_of(h->position);
    const float r = at.r = most(at.r, LEAST_RADIUS), steep = most(fabsf(h->slope), TRK_TINY_SLOPE);
    const float around = fabsf(helix_left(h, h->position)) / r;
    const track_heading radial = {most(fabsf(helix_ahead(h, h->position)) / r, FLATTEST_INCIDENCE), around, steep};
    const track_heading heading = heading_at(layer->shape, h, radial);
    const float along = shape_along(layer->shape, at), across = shape_across(layer->shape, at);
    const float facing = heading_across(layer->shape, heading);
    const float off_surface = most(fabsf(across - layer->low), fabsf(across - layer->high));
    const float through = off_surface / facing; /* arc within the layer */
    const trk_covariance *c = &state->covariance;
    /* The factors 2 allow for any correlation of place and direction. */
    const float in_left = sqrtf(2 * square(through) * covariance_element(c, PAR_PHI, PAR_PHI) + c->diagonal[PAR_LEFT]);
    const float in_z =
        sqrtf(2 * square(through) * covariance_element(c, PAR_SLOPE, PAR_SLOPE) + covariance_element(c, PAR_Z, PAR_Z));
    search_window w;
    w.density = grid_density(&space->geometry, &space->grid, event, layer, along);
    const float sigmas = window_sigmas(&space->pass, state, 4 * w.density * in_left * in_z / facing);
    const vec3 reach = vec3_of(most(layer->reach_phi, sigmas * typical.x), most(layer->reach_r, sigmas * typical.y),
                               most(layer->reach_z, sigmas * typical.z));
    w.left = fmaf(sigmas, in_left, fmaf(reach.y, around, reach.x));
    w.z = fmaf(sigmas, in_z, fmaf(steep, fmaf(reach.x, around, reach.y), reach.z));
    w.z += z_shift_by_left(layer->shape, heading, w.left);
    w.area = 4 * w.left * w.z / facing;

    const layer_reach extent = heading_reach(layer->shape, heading, through, w.left, w.z);
    w.bins = window_open(&space->geometry, &space->grid, event, layer, trk_atan2(h->position.y, h->position.x),
                         phi_margin * fmaf(extent.path, around, w.left) / r, along - extent.along, along + extent.along,
                         MAX_WINDOW_TRIES);

    /* Where chance alone puts a few hits within one sigma, none can tell anything. A looper has no better way back,
     * and enough layers to come that tell its hit from the others. The same holds for a track's first plane behind a
     * magnet. */
    const float most_outwards = 1.5f, most_returning = 5;
    const float most_by_chance = state->is_returning || is_plane(layer->shape) ? most_returning : most_outwards;
    const float most_in_window = 60; /* hits by chance, which bounds the time */
    const float area = 2 * TRK_PI * sqrtf(c->diagonal[PAR_LEFT] * c->diagonal[PAR_Z]);
    if (w.density * area > most_by_chance * facing || w.density * w.area > most_in_window)
        window_give_up(&w.bins);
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
                               uint32_t *index)
{
    while (window_next(&w->bins, index)) {
        const trk_point *p = &ckf->space.grid.points[*index];
        TRK_PREFETCH(&ckf->measurements[p->measurement]);
        if (!in_window(w, h, p))
            continue;
        const uint32_t module = ckf->measurements[p->measurement].module;
        prefetch_sensor(&ckf->space.geometry, module);
        if (!is_taken(taken, p->measurement) && !has_hit_on(ckf, taken, module))
            return true;
    }
    return false;
}

/* -TRK_HUGE for a hit beyond the pass's cut. */
TRK_INLINE float gain_of_match(const trk_pass_config *pass, const trk_state *state, const trk_match *match,
                               float density)
{
    const trk_agreement agreement = match_agreement(&state->covariance, match);
    const float scale = 1 + state->excess, chi2 = agreement.chi2 / scale;
    if (!(chi2 < pass->chi2_max))
        return -TRK_HUGE;
    const float area = agreement.area * (match->measures[0] && match->measures[1] ? scale : sqrtf(scale));
    return -rough_log(density * area) - chi2_cost(pass, chi2) - shape_cost(state, match);
}

/* Hits come in showers and jets, where chance is far higher than around the layer. */
TRK_INLINE void close_search(const search_space *space, const search_window *w, uint32_t event, uint32_t neighbours,
                             layer_ranking *ranking, uint32_t *tries)
{
    const float usual_neighbours = 5; /* its own hits, and those that chance leaves on top of the density */
    const float beyond_usual = (float)neighbours - usual_neighbours;
    const float crowding = beyond_usual > 0 ? beyond_usual / (w->density * w->area) : 0;
    if (crowding > 1) {
        ranking->best.gain -= rough_log(crowding);
        ranking->second.gain -= rough_log(crowding);
    }
    *tries += MAX_WINDOW_TRIES - w->bins.tries_left;
    close_window(space, &w->bins, event, TRK_BOUND_TRIES);
}

TRK_INLINE layer_ranking rank_hits(const ckf_space *ckf, const trk_state *state, const trk_layer *layer, uint32_t event,
                                   const layer_hits *taken, uint32_t *tries)
{
    search_window w = open_search(&ckf->space, state, layer, event);
    layer_ranking ranking = {{TRK_NONE, -TRK_HUGE}, {TRK_NONE, -TRK_HUGE}};
    uint32_t neighbours = 0;
    for (uint32_t index; next_in_window(ckf, &w, &state->helix, taken, &index); neighbours++) {
        const trk_measurement *m = &ckf->measurements[ckf->space.grid.points[index].measurement];
        const trk_match match = match_in_layer(ckf, state, layer, m);
        const ranked_hit hit = {index, gain_of_match(&ckf->space.pass, state, &match, w.density)};
        if (hit.gain > ranking.best.gain) {
            ranking.second = ranking.best;
            ranking.best = hit;
        } else if (hit.gain > ranking.second.gain) {
            ranking.second = hit;
        }
    }
    close_search(&ckf->space, &w, event, neighbours, &ranking, tries);
    return ranking;
}

/* Leaves only the hits that are likelier the track's than chance's. */
TRK_INLINE void drop_unlikely(layer_ranking *ranking)
{
    const ranked_hit none = {TRK_NONE, -TRK_HUGE};
    ranking->best = ranking->best.gain < 0 ? none : ranking->best;
    ranking->second = ranking->second.gain < 0 ? none : ranking->second;
}

TRK_INLINE void add_layer_hit(layer_hits *taken, uint32_t hit, float ahead)
{
    uint32_t place = taken->count++;
    TRK_ROLLED
    for (; place > 0 && taken->ahead[place - 1] > ahead; place--) {
        taken->hits[place] = taken->hits[place - 1];
        taken->ahead[place] = taken->ahead[place - 1];
    }
    taken->hits[place] = hit;
    taken->ahead[place] = ahead;
}
