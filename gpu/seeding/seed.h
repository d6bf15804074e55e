/* gpu/seeding/seed.h: a seed is three or four points, inside out, that line up with the beam; or two, before strips. */
#pragma once

#include "gpu/batch.h"
#include "gpu/spacepoints/grid.h"

/* The doublets and the triplets are only queues: what finds no room there is worked on at once, with the same result
 * but more slowly on a GPU. */
enum { BUFFER_seeds = FIRST_BUFFER(seeding), BUFFER_doublets, BUFFER_triplets };

typedef struct {
    uint32_t points[TRK_SEED_HITS]; /* in the pass's grid; the last ones may be TRK_NONE */
    float score;                    /* log-likelihood ratio against chance */
    float pair_score;               /* the part of it that the CKF takes over: mostly what the first two points give */
} trk_seed;

enum { FORCED_HITS = 3 }; /* that the CKF takes from a seed; its fourth must be found again */

TRK_INLINE bool seed_is_pair(const trk_seed *seed)
{
    return seed->points[2] == TRK_NONE;
}

typedef struct {
    trk_seed *items; /* in the order of their second points, and so by event */
    trk_count count;
    uint32_t *event_offset; /* events + 1 */
} trk_seeds;

/* What the kernels of seeding and of the CKF search in. */
typedef struct {
    trk_geometry geometry;
    trk_pass_config pass;
    trk_grid grid;
    uint32_t *faults;
    reached_bounds *limited;
    int64_t *counts; /* the pass's, by trk_pass_count */
    /* These follow from the rest, and spare the kernels a division or a root. */
    float d0_sigma;      /* with the beam's width */
    float max_curvature; /* with a margin for scattering and for the hits' errors */
    float per_first_radius;
} search_space;

#ifndef __CUDACC__
static inline search_space search_space_of(const trk_batch *batch, const trk_pass_config *pass, trk_grid grid,
                                           int64_t *counts)
{
    const float margin = 1.05f;
    const trk_geometry *g = batch->geometry;
    return (search_space){
        *g,
        *pass,
        grid,
        batch->faults,
        batch->limited,
        counts,
        .d0_sigma = norm2(from_spot(g) ? pass->d0_sigma : pass->divergence * g->source.distance, g->source.width),
        .max_curvature = margin * fabsf(g->central_bend) / pass->pt_min,
        .per_first_radius = 1 / g->first_radius};
}
#endif

#define TINY_CURVATURE 1e-5f /* 1/mm, added to limits so that they are not 0 without a field */
#define WIDEST_PHI_SHIFT 1.f /* radians: a linear correction means nothing beyond */
#define LEAST_STEP 1.f       /* mm from one hit to the next, so that the two tell a direction */

/* How far windows reach in d0: for any seed, and for one that starts late. Wider ones cost time, narrower ones
 * tracks. */
#define D0_SIGMAS 3.f
#define LATE_D0_SIGMAS 2.5f

/* Work is bounded for each item, by rules that do not depend on timing. */
enum {
    MAX_WINDOW_TRIES = 1 << 14, /* of a point for its doublets on one layer, or of a track for its hit */
    MAX_POINT_DOUBLETS = 1 << 12,
    MAX_POINT_PAIRS = 32,
    MAX_DOUBLET_TRIES = 1 << 11, /* for its next hit on one layer */
    MAX_SEED_TRIES = 1 << 17,
};

TRK_INLINE void close_window(const search_space *space, const grid_window *window, uint32_t event, trk_bound bound)
{
    if (window->starved)
        note_bound(space->limited, event, bound);
}

TRK_INLINE void count_in_pass(const search_space *space, trk_pass_count what)
{
    atomic_tally(&space->counts[what], 1);
}

/* False for a seed past the most that ambiguity resolution can rank. */
TRK_INLINE bool may_follow(const search_space *space, const trk_seeds *seeds, uint32_t index, uint32_t event)
{
    const bool within = index - seeds->event_offset[event] < TRK_MAX_EVENT_CANDIDATES;
    if (!within)
        note_bound(space->limited, event, TRK_BOUND_SEEDS);
    return within && space->faults[event] == TRK_NONE;
}

/* For a seed whose first hit is at this radius. Only beyond the first layer can it have left a kink behind. */
TRK_INLINE float d0_sigma_from(const search_space *space, float r)
{
    const float beyond = clamp(r * space->per_first_radius - 1, 0, 1);
    return most(space->d0_sigma, beyond * space->pass.late_d0_sigma);
}

/* In a jet, chance would fill a wide window. */
TRK_INLINE float seed_d0_sigma(const search_space *space, const trk_point *first)
{
    return d0_sigma_from(space, first->flags & POINT_IN_JET ? 0 : first->r);
}

TRK_INLINE bool starts_late(const search_space *space, const trk_point *first)
{
    return seed_d0_sigma(space, first) > space->d0_sigma;
}

/* A layer's typical errors along phi, r and z, as the search takes them. */
TRK_INLINE vec3 pass_hit_sigma(const search_space *space, uint32_t event, uint32_t layer)
{
    return vec3_step(vec3_of(0, 0, 0), space->pass.hit_errors,
                     grid_hit_sigma(&space->geometry, &space->grid, event, layer));
}

/* What those errors do to z at a given path. */
TRK_INLINE float z_sigma_of_hit(vec3 sigma, float slope)
{
    return fmaf(sigma.y, fabsf(slope), sigma.z);
}

/* The variance of the angle, in phi, by which a track scatters from this point to the next layer. */
TRK_INLINE float scattering_variance(const search_space *space, const trk_point *p, float q_over_pt, float slope)
{
    const float highland = 0.0125f; /* GeV: 13.6 MeV, less a little for the logarithmic term */
    const float heavier = 2;        /* than the mass assumed: generous, for kaons and protons too */
    const trk_geometry *g = &space->geometry;
    const trk_layer *layer = &g->layers[p->layer];
    const float stretch = stretch_of(slope), q_over_pt_squared = square(q_over_pt);
    const float path = radial_obliquity(layer->shape, stretch);
    const float inverse_beta2 = 1 + square(heavier * g->mass) * q_over_pt_squared / stretch;
    const float x_over_x0 = g->row_material[layer->first_row + layer_row(layer, point_along(p, layer))];
    return square(highland * space->pass.scattering) * q_over_pt_squared * inverse_beta2 * x_over_x0 * path;
}
