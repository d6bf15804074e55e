/* gpu/seeding/doublets.h: pairs each point with the points further in that a track from the beam could have left.
 * Doublets are listed in any order; nothing that follows depends on it. */
#pragma once

#include "gpu/runtime/launch.h"
#include "gpu/seeding/seed.h"

typedef struct __attribute__((aligned(8))) {
    uint32_t inner, middle;
} trk_doublet;

typedef struct {
    search_space space;
    const seed_partner *partners; /* this pass's */
    trk_doublet *doublets;        /* out */
    uint32_t *count;              /* out; it goes on counting when there is no more room */
    uint32_t capacity;
} find_doublets_args;

typedef struct {
    float low, high;
} interval;

/* The |dz/ds| that a cluster's length allows: a track that covers n cells is between n - 2 and n of them long. */
TRK_INLINE interval slopes_of_cluster(const search_space *space, const trk_point *p, bool disc, float max_curvature)
{
    interval slopes = {0, TRK_HUGE};
    if (p->cells == 0)
        return slopes;
    const float bend = 0.5f * max_curvature * p->r, slack = space->pass.seed_shape_slack;
    const float oblique = fmaf(bend, fmaf(2, bend, 0.5f), 1.12f); /* at most, from the module's tilt and the bend */
    const float cell = (float)p->cell_tangent * (1.f / TANGENT_SCALE), cells = (float)p->cells;
    const float shortest = most(cells - 2 - slack, 1e-6f) * cell * 0.98f;
    const float longest = p->cut_short ? 1e6f : (cells + slack) * cell * 1.02f;
    slopes.low = disc ? 1 / (longest * oblique) : shortest / oblique;
    slopes.high = disc ? 1 / shortest : longest;
    return slopes;
}

/* The signed slopes that both the beam's stretch and the cluster allow; empty if low > high. */
TRK_INLINE interval slopes_to_beam(const trk_point *p, const seed_partner *partner, interval allowed,
                                   float max_curvature)
{
    const float straight = 1 / p->r, curled = straight / fmaf(square(max_curvature * p->r), 1.f / 16, 1);
    const float low = p->z - partner->z0_max, high = p->z - partner->z0_min;
    interval slopes = {most(low * (low < 0 ? straight : curled), -allowed.high),
                       least(high * (high > 0 ? straight : curled), allowed.high)};
    slopes.low = slopes.low > -allowed.low ? most(slopes.low, allowed.low) : slopes.low;
    slopes.high = slopes.high < allowed.low ? least(slopes.high, -allowed.low) : slopes.high;
    return slopes;
}

/* Where along a layer those slopes lead, for any bend, and the smallest r there. */
TRK_INLINE interval stretch_of_layer(const trk_point *p, const trk_layer *layer, interval slopes, float max_curvature,
                                     float *r_min)
{
    const float longer = fmaf(square(max_curvature * p->r), 0.2f, 1); /* arc over radial distance, at most */
    interval along;
    if (layer->is_disc) {
        const bool forward = p->z > layer->position;
        const float near = forward ? p->z - layer->high : layer->low - p->z, far = near + layer->high - layer->low;
        along.low = most(p->r - far / most(forward ? slopes.low : -slopes.high, 1e-3f), layer->along_min);
        along.high = p->r - near / (longer * most(forward ? slopes.high : -slopes.low, 1e-3f));
        *r_min = along.low;
    } else {
        const float near = most(p->r - layer->high, 0), far = (p->r - layer->low) * longer;
        along.low = p->z - slopes.high * (slopes.high > 0 ? far : near);
        along.high = p->z - slopes.low * (slopes.low < 0 ? far : near);
        *r_min = layer->low;
    }
    return along;
}

/* The most that phi can differ between two radii. */
TRK_INLINE float widest_turn(float r_inner, float r_outer, float max_curvature, float d0_max)
{
    const float longer = fmaf(square(max_curvature * r_outer), 0.16f, 1);
    return (r_outer - r_inner) * (0.5f * max_curvature * longer + d0_max / (r_inner * r_outer)) + 0.1f / r_inner;
}

enum { DOUBLET_BUNDLE = 16 };

/* One atomic for a bundle: all threads share the counter. False once the count is beyond any memory. */
TRK_INLINE bool store_doublets(const find_doublets_args *a, uint32_t middle, const uint32_t *inner, uint32_t count)
{
    const uint32_t first = count ? atomic_add(a->count, count) : 0;
    for (uint32_t i = 0; i < count && first + i < a->capacity; i++) {
        const trk_doublet doublet = {inner[i], middle};
        a->doublets[first + i] = doublet;
    }
    return first < 1U << 30;
}

TRK_INLINE bool points_pair_up(const search_space *space, const trk_point *inner, const trk_point *middle,
                               bool inner_disc, const seed_partner *partner, interval slopes, float max_curvature,
                               float d0_max)
{
    const float dr = middle->r - inner->r, turn = wrap_angle(middle->phi - inner->phi);
    if (!(dr > 1) || fabsf(turn) > widest_turn(inner->r, middle->r, max_curvature, d0_max))
        return false;
    const float excess = square(least(fabsf(2 * turn / dr), max_curvature)) * (1.f / 24); /* of arc over r, by r^2 */
    const float slope =
        (middle->z - inner->z) / (dr * fmaf(excess, fmaf(inner->r, inner->r + middle->r, square(middle->r)), 1));
    const float z0 = inner->z - slope * inner->r * fmaf(excess, square(inner->r), 1);
    if (z0 < partner->z0_min || z0 > partner->z0_max || fabsf(slope) < slopes.low || fabsf(slope) > slopes.high)
        return false;
    const interval own = slopes_of_cluster(space, inner, inner_disc, max_curvature);
    return fabsf(slope) >= own.low && fabsf(slope) <= own.high;
}

TRK_KERNEL void find_doublets(const find_doublets_args *a, uint32_t index)
{
    const search_space *space = &a->space;
    const trk_geometry *g = &space->geometry;
    const trk_point middle = space->grid.points[index];
    const trk_layer *own = &g->layers[middle.layer];
    const seed_partner *partners =
        a->partners + (size_t)(own->first_row + layer_row(own, point_along(&middle, own))) * MAX_PARTNERS;
    if (partners->layer == TRK_NONE || space->faults[middle.event] != TRK_NONE)
        return;
    const float max_curvature = 1.05f * pass_max_curvature(space), d0_max = 3 * pass_d0_sigma(space);
    const interval allowed = slopes_of_cluster(space, &middle, own->is_disc, max_curvature);
    uint32_t bundle[DOUBLET_BUNDLE], bundled = 0, tries = 0;
    for (const seed_partner *partner = partners; partner < partners + MAX_PARTNERS && partner->layer != TRK_NONE;
         partner++) {
        const trk_layer *layer = &g->layers[partner->layer];
        const interval slopes = slopes_to_beam(&middle, partner, allowed, max_curvature);
        float r_min;
        const interval along = stretch_of_layer(&middle, layer, slopes, max_curvature, &r_min);
        if (slopes.low > slopes.high || along.low > least(along.high, layer->along_max) ||
            along.high < layer->along_min)
            continue;
        grid_window window = window_open(g, &space->grid, middle.event, layer, middle.phi,
                                         widest_turn(r_min, middle.r, max_curvature, d0_max), along.low, along.high);
        for (uint32_t inner; window_next(&window, &inner);) {
            if (++tries > MAX_TRIES_FOR_POINT) {
                give_up_event(space, middle.event);
                return;
            }
            if (!points_pair_up(space, &space->grid.points[inner], &middle, layer->is_disc, partner, allowed,
                                max_curvature, d0_max))
                continue;
            bundle[bundled++] = inner;
            if (bundled == DOUBLET_BUNDLE && !store_doublets(a, index, bundle, bundled))
                return;
            bundled %= DOUBLET_BUNDLE;
        }
    }
    store_doublets(a, index, bundle, bundled);
}
TRK_EACH(find_doublets, SHAPE_SEARCH)
