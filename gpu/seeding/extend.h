/* gpu/seeding/extend.h: two points and the beam line fix a helix, which predicts a point on the next layer.
 * From the beam, phi grows by half the curvature for each mm of arc, and z by the slope. */
#pragma once

#include "gpu/geometry/navigation.h"
#include "gpu/math/helix.h"
#include "gpu/seeding/seed.h"

/* How far a track passes from the beam line. It adds d0 / r to phi. */
typedef struct {
    float mean, variance;
} d0_belief;

typedef struct {
    float curvature, slope;
    float s_inner, s_outer; /* arcs from the beam to the two points */
    float kick;             /* variance of the scattering angle at the outer point, in phi */
    d0_belief d0;
    float d0_variance; /* with what scattering further in mimics */
} beam_arc;

TRK_INLINE float arc_to_radius(float curvature, float r)
{
    return r * asin_ratio(0.5f * curvature * r);
}

TRK_INLINE beam_arc arc_through(const search_space *space, const trk_point *inner, const trk_point *outer, d0_belief d0)
{
    const trk_geometry *g = &space->geometry;
    const trk_layer *layer = &g->layers[outer->layer];
    const float chord = norm2(outer->x - inner->x, outer->y - inner->y), radii = inner->r * outer->r;
    beam_arc arc;
    arc.curvature = 2 * fmaf(inner->x, outer->y, -inner->y * outer->x) / (chord * radii);
    arc.s_inner = arc_to_radius(arc.curvature, inner->r);
    arc.s_outer = arc_to_radius(arc.curvature, outer->r);
    arc.slope = (outer->z - inner->z) / (arc.s_outer - arc.s_inner);

    const float stretch = fmaf(arc.slope, arc.slope, 1);
    const float curvature = fabsf(arc.curvature + 2 * d0.mean / radii) + 2 * sqrtf(d0.variance) / radii + 1e-5f;
    const float kappa2 = square(least(curvature / fabsf(g->central_bend), 1.3f / space->pass.pt_min));
    const float path = sqrtf(layer->is_disc ? stretch / most(stretch - 1, 0.01f) : stretch);
    const float inverse_beta2 = 1 + square(2 * g->mass) * kappa2 / stretch; /* generous: kaons and protons too */
    arc.kick = square(0.0125f * space->pass.scattering) * kappa2 * inverse_beta2 * layer->x_over_x0 * path;
    arc.d0 = d0;
    arc.d0_variance =
        fmaf(1.3f * arc.kick, square(inner->r), d0.variance) + square(0.5f * d0.mean * square(d0.mean / inner->r));
    return arc;
}

/* Variances of a prediction on a layer: of phi, and of z at a given arc. */
typedef struct {
    float phi, z;
    float phi_per_d0;
    float oblique; /* the square of ds/dr */
} prediction_spread;

TRK_INLINE float z_variance_of_hit(const trk_layer *layer, float slope)
{
    return square(fmaf(layer->sigma_r, fabsf(slope), layer->sigma_z));
}

TRK_INLINE prediction_spread spread_at(const search_space *space, const beam_arc *arc, const trk_point *inner,
                                       const trk_point *outer, const trk_layer *layer, float r, float s)
{
    const trk_layer *first = &space->geometry.layers[inner->layer], *second = &space->geometry.layers[outer->layer];
    const float step = s - arc->s_outer, lever = step / (arc->s_outer - arc->s_inner), inverse_r = 1 / r;
    const float inverse_radii = 1 / (inner->r * outer->r);
    const float from_d0 = step * (s - arc->s_inner) * inverse_radii * inverse_r;
    const float oblique = 1 / most(1 - square(0.5f * arc->curvature * r), 0.1f);
    const float scattered = arc->kick * step * step;
    prediction_spread spread;
    spread.phi_per_d0 = from_d0;
    spread.oblique = oblique;
    spread.phi =
        square(inverse_radii) *
            (square(lever * first->sigma_phi * outer->r) + square((1 + lever) * second->sigma_phi * inner->r)) +
        square(layer->sigma_phi * inverse_r) + square(0.005f * arc->curvature * step) + /* field and energy loss */
        oblique * fmaf(scattered, square(inverse_r), arc->d0_variance * square(from_d0));
    spread.z = square(lever) * z_variance_of_hit(first, arc->slope) +
               square(1 + lever) * z_variance_of_hit(second, arc->slope) + z_variance_of_hit(layer, arc->slope) +
               scattered * fmaf(arc->slope * oblique, arc->slope, 1) +
               square(0.5f * arc->slope * fmaf(arc->d0.mean, arc->d0.mean, arc->d0_variance) *
                      from_d0); /* arcs are too long for a track that misses the beam */
    return spread;
}

typedef struct {
    uint32_t point; /* TRK_NONE if there is none */
    float score;
    d0_belief d0;   /* with that point */
    bool had_layer; /* the helix surely crosses a layer that could have given one */
} extension;

TRK_INLINE void search_layer(const search_space *space, const beam_arc *arc, const trk_point *inner,
                             const trk_point *outer, const trk_layer *layer, float r, float s, float handicap,
                             extension *best)
{
    const trk_geometry *g = &space->geometry;
    const prediction_spread spread = spread_at(space, arc, inner, outer, layer, r, s);
    const float chi2_max = space->pass.seed_chi2_max, steep = most(fabsf(arc->slope), 1e-3f);
    const float half_thickness = 0.5f * (layer->high - layer->low), z_reach = sqrtf(chi2_max * spread.z);
    const float arc_reach = layer->is_disc ? half_thickness / steep : 1.2f * half_thickness;
    const float along = layer->is_disc ? r : fmaf(arc->slope, s - arc->s_outer, outer->z);
    const float along_reach = layer->is_disc ? arc_reach + z_reach / steep : fmaf(arc_reach, steep, z_reach);
    const float half_curvature = 0.5f * arc->curvature,
                phi_start = wrap_angle(outer->phi + clamp(arc->d0.mean * spread.phi_per_d0, -1, 1));
    const float phi = fmaf(half_curvature, s - arc->s_outer, phi_start);
    const float phi_reach = fmaf(fabsf(half_curvature), arc_reach, sqrtf(chi2_max * spread.phi));
    grid_window window =
        window_open(g, &space->grid, outer->event, layer, phi, phi_reach, along - along_reach, along + along_reach);

    const float arc_per_r = sqrtf(spread.oblique), phi_weight = 1 / spread.phi, z_weight = 1 / spread.z;
    float lowest = chi2_max, its_miss = 0;
    uint32_t found = TRK_NONE, tries = 0;
    for (uint32_t index; tries <= MAX_TRIES_FOR_DOUBLET && window_next(&window, &index); tries++) {
        const trk_point p = space->grid.points[index];
        const float step = fmaf(p.r - r, arc_per_r, s - arc->s_outer);
        const float miss = fmaf(-half_curvature, step, wrap_angle(p.phi - phi_start));
        const float chi2 = fmaf(square(miss), phi_weight, square(fmaf(-arc->slope, step, p.z - outer->z)) * z_weight);
        const bool better = (chi2 < lowest) & (step > 1);
        found = better ? index : found;
        lowest = better ? chi2 : lowest;
        its_miss = better ? miss : its_miss;
    }
    if (tries > MAX_TRIES_FOR_DOUBLET)
        give_up_event(space, outer->event);
    if (found == TRK_NONE)
        return;
    const float area = 2 * TRK_PI * r * sqrtf(spread.phi * spread.z) / (layer->is_disc ? steep : 1);
    const float score =
        -rough_log(area * grid_density(g, &space->grid, outer->event, layer, along)) - 0.5f * lowest - handicap;
    if (score > best->score) {
        best->point = found;
        best->score = score;
        const float gain = arc->d0.variance * spread.phi_per_d0 * phi_weight;
        best->d0.mean = fmaf(gain, its_miss, arc->d0.mean);
        best->d0.variance = arc->d0.variance * most(fmaf(-gain, spread.phi_per_d0, 1), 0);
    }
}

typedef struct {
    const trk_layer *layer; /* NULL if there is no further one that gives points */
    float r, s;
    bool certain; /* it is not at the layer's very end */
} arc_crossing;

TRK_INLINE arc_crossing next_crossing_of_arc(const trk_geometry *g, const beam_arc *arc, const trk_point *outer,
                                             layer_cursor *cursor)
{
    const float edge = 2; /* mm at a layer's ends that a track may or may not hit */
    const float inverse_slope = 1 / arc->slope;
    arc_crossing at = {NULL, 0, 0, false};
    for (bool found = false; !found;) {
        float s_cylinder = TRK_HUGE, s_disc = TRK_HUGE;
        if (cursor_has_cylinder(g, *cursor) && fabsf(arc->curvature) * g->layers[cursor->cylinder].position < 1.9f)
            s_cylinder = arc_to_radius(arc->curvature, g->layers[cursor->cylinder].position);
        if (cursor_has_disc(g, *cursor))
            s_disc = fmaf(g->layers[cursor->disc].position - outer->z, inverse_slope, arc->s_outer);
        const bool disc = s_disc < s_cylinder;
        at.s = disc ? s_disc : s_cylinder;
        if (!(fabsf(at.s) < 2 * g->r_max && fabsf(arc->curvature) * at.s < 2.5f))
            break;
        const trk_layer *layer = &g->layers[cursor_take(cursor, disc)];
        at.r = disc ? at.s * sin_ratio(0.5f * arc->curvature * at.s) : layer->position;
        const float depth = layer_depth(layer, disc ? at.r : fmaf(arc->slope, at.s - arc->s_outer, outer->z));
        const float margin = disc ? edge : fmaf(0.5f * (layer->high - layer->low), fabsf(arc->slope), edge);
        found = depth >= -margin && at.s >= arc->s_outer + 1;
        at.layer = found && layer->cell_length < TRK_HUGE ? layer : NULL;
        at.certain = depth > margin;
    }
    return at;
}

/* The best point on the next layer, or, where that gives none, on as many further layers as may be skipped. */
TRK_INLINE extension extend_arc(const search_space *space, const beam_arc *arc, const trk_point *inner,
                                const trk_point *outer)
{
    const float skip_cost = 2;
    const trk_geometry *g = &space->geometry;
    layer_cursor cursor = cursor_leaving(g, outer->layer, outer->r, outer->z, 1, arc->slope < 0 ? -1 : 1);
    extension best = {TRK_NONE, -TRK_HUGE, arc->d0, false};
    for (int skipped = 0; skipped <= space->pass.seed_skips && best.score < 0;) {
        const arc_crossing at = next_crossing_of_arc(g, arc, outer, &cursor);
        if (!at.layer)
            break;
        search_layer(space, arc, inner, outer, at.layer, at.r, at.s, skip_cost * (float)skipped, &best);
        best.had_layer |= at.certain;
        skipped += at.certain;
    }
    return best;
}

/* How much likelier a track from the beam makes the outer point than chance does, given the inner. */
TRK_INLINE float pair_score(const search_space *space, const beam_arc *arc, const trk_point *inner,
                            const trk_point *outer)
{
    const float kappa_range = 8; /* of q/pT in 1/GeV, over which collisions spread their tracks about evenly */
    const trk_geometry *g = &space->geometry;
    const trk_layer *layer = &g->layers[outer->layer];
    const float step = arc->s_outer - arc->s_inner, z0_sigma = 0.25f * space->pass.z0_max, root_2pi = 2.5066283f;
    const float around =
        step * (0.5f * kappa_range * fabsf(g->central_bend) * outer->r + root_2pi * sqrtf(arc->d0_variance) / inner->r);
    const float along =
        root_2pi * z0_sigma * step / arc->s_inner / (layer->is_disc ? most(fabsf(arc->slope), 0.1f) : 1);
    const float z0 = fmaf(-arc->slope, arc->s_inner, inner->z) - g->beam.z;
    const float density = grid_density(g, &space->grid, outer->event, layer, point_along(outer, layer));
    return -rough_log(around * along * density) - 0.5f * square(z0 / z0_sigma);
}
