/* gpu/seeding/pairing.h: the points further in that a track from the beam could have left before a given one. */
#pragma once

#include "gpu/seeding/triplets.h"

/* The tangents of incidence along a layer that a cluster's length allows: a track that covers n cells is between n - 2
 * and n of them long. */
TRK_INLINE interval tangents_of_cluster(const trk_point *p, interval factors, float slack, float end_loss)
{
    const float cell = (float)p->cell_tangent * (1.f / TANGENT_SCALE), cells = (float)p->cells;
    const float unbounded = 1e6f;
    const interval tangents = {most(cells - 2 - slack, 0) * cell * factors.low,
                               p->flags & POINT_CUT_SHORT ? unbounded
                                                          : (cells + slack + end_loss) * cell * factors.high};
    return tangents;
}

#define PHI_SIGMAS 6.f /* of one hit's error, in a window that must hold the errors of both */

/* What may lie between a cluster's length and that tangent, given the module's tilt and the track's bend. */
TRK_INLINE interval cluster_factors(surface_shape shape, float r, float max_curvature)
{
    /* A generous parabola for 1 / cos(tilt + bend), in the sine of the bend, for tilts up to 27 degrees. */
    const float by_tilt = 1.12f, linear = 0.5f, quadratic = 2;
    const interval leeway = {0.98f, 1.02f}; /* for the rounding of cell_tangent, and a module that is not quite flat */
    const float sine = 0.5f * max_curvature * r;
    return tangent_factors(shape, leeway, fmaf(sine, fmaf(quadratic, sine, linear), by_tilt));
}

/* The signed slopes that both the beam's stretch and the cluster allow; empty if low > high. */
TRK_INLINE interval slopes_to_beam(const trk_point *p, const seed_partner *partner, interval allowed,
                                   float max_curvature)
{
    const float arc_excess = 1.f / 16; /* arc / r - 1 over (curvature r)^2: 1/24 for a stiff track, and a margin */
    const float straight = 1 / p->r, curled = straight / fmaf(square(max_curvature * p->r), arc_excess, 1);
    const float low = p->z - partner->z0_max, high = p->z - partner->z0_min;
    interval slopes = {most(low * (low < 0 ? straight : curled), -allowed.high),
                       least(high * (high > 0 ? straight : curled), allowed.high)};
    slopes.low = slopes.low > -allowed.low ? most(slopes.low, allowed.low) : slopes.low;
    slopes.high = slopes.high < allowed.low ? least(slopes.high, -allowed.low) : slopes.high;
    return slopes;
}

/* What a point in one layer must meet to pair up with a given point further out. */
typedef struct {
    interval slopes;                /* signed */
    float least_slope;              /* unsigned */
    float turn_per_mm, turn_margin; /* of phi with r */
    interval factors;               /* these three for its cluster */
    float slack, end_loss;
    surface_shape shape;
} pairing;

/* Most points fail, at random, so this neither branches nor divides: rise / run is the slope. */
TRK_INLINE bool points_pair_up(const pairing *rule, const trk_point *inner, const trk_point *middle)
{
    const float dr = middle->r - inner->r, turn = fabsf(middle->phi - inner->phi),
                wrapped = least(turn, 2 * TRK_PI - turn);
    const float rise = (middle->z - inner->z) * dr, run = fmaf(0.5f * inner->r * middle->r, square(wrapped), dr * dr);
    const interval own = tangents_of_cluster(inner, rule->factors, rule->slack, rule->end_loss);
    const vec3r step = vec3r_at(run, fabsf(rise));
    const float along = shape_along(rule->shape, step), across = shape_across(rule->shape, step);
    return (dr > LEAST_STEP) & (wrapped < fmaf(dr, rule->turn_per_mm, rule->turn_margin)) &
           (rise >= rule->slopes.low * run) & (rise <= rule->slopes.high * run) &
           (fabsf(rise) >= rule->least_slope * run) & (along >= own.low * across) & (along <= own.high * across);
}

/* The curvature from the source that turns a track as far from the radial direction as it can be at this point. */
TRK_INLINE float curvature_limit(const search_space *space, const trk_point *p)
{
    const trk_geometry *g = &space->geometry;
    if (!has_planes(g))
        return space->max_curvature;
    const plane_field field = g->plane_fields[p->layer];
    const float bend = fmaf(field.axial, fabsf(p->z) / p->r, field.most_bend) / space->pass.pt_min;
    /* Without a beam spot, or behind a magnet, all of the turn is from the radial direction, and not half of it. */
    const float share =
        from_spot(g) ? (field.unevenness > 0.5f * field.most_bend ? 2 : 1) : 2 * (1 - g->source.distance / p->r);
    return share * bend;
}

/* Among planes the source is narrow or far, so the hits' errors and the field count beside it. */
TRK_INLINE void widen_slopes(const search_space *space, const trk_point *middle, uint32_t partner, interval *slopes)
{
    const trk_geometry *g = &space->geometry;
    const plane_field field = g->plane_fields[middle->layer];
    const float errors =
        norm2(pass_hit_sigma(space, middle->event, partner).z, pass_hit_sigma(space, middle->event, middle->layer).z);
    const float lift = fmaf(field.axial, fabsf(middle->phi), field.lift) / space->pass.pt_min;
    const float margin = fmaf(lift, middle->r - g->source.distance,
                              BEAM_SIGMAS * errors / most(middle->x - g->layers[partner].position, LEAST_STEP));
    slopes->low -= margin;
    slopes->high += margin;
}

/* Fills in the rule for a partner, and opens the window that holds all who meet it. False if there can be none. */
TRK_INLINE bool open_pairing(const search_space *space, const trk_point *middle, const seed_partner *partner,
                             interval allowed, pairing *rule, grid_window *window)
{
    /* Both stand for ds/dr - 1 over (curvature r)^2, which is 1/8 for a stiff track and more for a soft one. */
    const float excess_in_phi = 0.16f, excess_along = 0.2f;
    TRK_WHOLE(trk_layer, layer, &space->geometry.layers[partner->layer]);
    const float max_curvature = curvature_limit(space, middle),
                longer = fmaf(square(max_curvature * middle->r), excess_in_phi, 1);
    rule->slopes = slopes_to_beam(middle, partner, allowed, max_curvature);
    float stray = 0;
    if (is_plane(layer->shape)) {
        widen_slopes(space, middle, partner->layer, &rule->slopes);
        stray = fmaf(0.5f * max_curvature, middle->r, D0_SIGMAS * space->d0_sigma / middle->r);
    }
    const float longest = fmaf(square(max_curvature * middle->r), excess_along, 1);
    const layer_band band = layer_behind(layer, point_vec3r(middle), rule->slopes, longest, stray);
    const interval along = band.along;
    if (rule->slopes.low > rule->slopes.high || along.low > least(along.high, layer->along_max) ||
        along.high < layer->along_min)
        return false;
    const float r_min = band.r.low, r_max = band.r.high;
    rule->least_slope = allowed.low;
    rule->turn_per_mm = 0.5f * max_curvature * longer +
                        most(D0_SIGMAS * space->d0_sigma / r_min,
                             LATE_D0_SIGMAS * d0_sigma_from(space, middle->flags & POINT_IN_JET ? 0 : r_max) / r_max) /
                            middle->r;
    rule->turn_margin = PHI_SIGMAS * pass_hit_sigma(space, middle->event, partner->layer).x / r_min;
    rule->end_loss = layer->end_loss;
    rule->shape = layer->shape;
    rule->factors = cluster_factors(layer->shape, middle->r, max_curvature);
    *window = window_open(&space->geometry, &space->grid, middle->event, layer, middle->phi,
                          fmaf(middle->r - r_min, rule->turn_per_mm, rule->turn_margin), along.low, along.high,
                          MAX_WINDOW_TRIES);
    return true;
}

/* Goes through a point's partner layers: while (next_partner(...)). */
typedef struct {
    trk_point middle;
    const seed_partner *partner; /* the next */
    interval slopes;             /* unsigned, that the point's own cluster allows */
    pairing rule;                /* these two for the current partner */
    grid_window window;
} partner_search;

/* False if the point has no partners. */
TRK_INLINE bool open_partners(const seeding_args *a, uint32_t index, partner_search *search)
{
    const search_space *space = &a->space;
    const trk_point middle = search->middle = space->grid.points[index];
    const trk_layer *own = &space->geometry.layers[middle.layer];
    search->partner = partners_of(a, &middle);
    if (search->partner->layer == TRK_NONE || space->faults[middle.event] != TRK_NONE)
        return false;
    pairing *rule = &search->rule;
    const interval factors = cluster_factors(own->shape, middle.r, space->max_curvature);
    rule->slack = space->pass.seed_shape_slack;
    const interval tangents = tangents_of_cluster(&middle, factors, rule->slack, own->end_loss);
    search->slopes = slopes_of_tangents(own->shape, tangents);
    return true;
}

TRK_INLINE bool next_partner(const search_space *space, partner_search *search)
{
    const uint32_t sector = 1U << sector_of(&space->geometry, search->middle.phi);
    while (search->partner->layer < MORE_PARTNERS) {
        const seed_partner *partner = search->partner++;
        if ((search->middle.flags & POINT_IN_JET ? partner->jet_sectors : partner->sectors) & sector &&
            open_pairing(space, &search->middle, partner, search->slopes, &search->rule, &search->window))
            return true;
    }
    if (search->partner->layer == MORE_PARTNERS && search->partner->jet_sectors & sector)
        note_bound(space->limited, search->middle.event, TRK_BOUND_PARTNERS);
    return false;
}

/* Goes through one point's doublets, with one lane. */
TRK_INLINE bool next_doublet(const search_space *space, partner_search *search, uint32_t *inner)
{
    do
        while (window_next(&search->window, inner))
            if (points_pair_up(&search->rule, &space->grid.points[*inner], &search->middle))
                return true;
    while (next_partner(space, search));
    return false;
}
