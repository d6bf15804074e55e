/* gpu/seeding/seed.h: a seed is three or four points, inside out, that line up with the beam. */
#pragma once

#include "gpu/batch.h"
#include "gpu/spacepoints/grid.h"

typedef struct {
    uint32_t points[TRK_SEED_HITS]; /* in the pass's grid; the fourth may be TRK_NONE */
    float score;                    /* log-likelihood ratio against chance */
    float pair_score;               /* the part of it that the first two points give */
} trk_seed;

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
} search_space;

/* Work is bounded for each item. An event that needs more is marked, and nothing more is spent on it. */
enum { MAX_TRIES_FOR_POINT = 1 << 14, MAX_TRIES_FOR_DOUBLET = 1 << 11, MAX_TRIES_FOR_SEED = 1 << 17 };

TRK_INLINE void give_up_event(const search_space *space, uint32_t event)
{
    atomic_min(&space->faults[event], TRK_EVENT_TOO_DENSE);
}

TRK_INLINE float pass_d0_sigma(const search_space *space)
{
    return norm2(space->pass.d0_sigma, space->geometry.beam_sigma);
}

/* With a margin for scattering and for the hits' errors. */
TRK_INLINE float pass_max_curvature(const search_space *space)
{
    return 1.05f * fabsf(space->geometry.central_bend) / space->pass.pt_min;
}
