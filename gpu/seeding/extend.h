/* gpu/seeding/extend.h: two points and the beam line fix a helix, which predicts a point on the next layer.
 * From the beam, phi grows by half the curvature for each mm of arc, and z by the slope. */
#pragma once

#include "gpu/geometry/navigation.h"
#include "gpu/math/helix.h"
#include "gpu/seeding/seed.h"

typedef struct {
    float curvature, slope;
    float s_inner, s_outer; /* arcs from the beam to the two points */
    float kick;             /* variance of the scattering angle at the outer point, in phi */
    float d0_variance;      /* the tracks' own, and what scattering further in mimics */
} beam_arc;

TRK_INLINE float arc_to_radius(float curvature, float r)
{
    return r * asin_ratio(0.5f * curvature * r);
}

TRK_INLINE beam_arc arc_through(const search_space *space, const trk_point *inner, const trk_point *outer)
{
    const trk_geometry *g = &space->geometry;
    const trk_layer *layer = &g->layers[outer->layer];
    const float chord = norm2(outer->x - inner->x, outer->y - inner->y), radii = inner->r * outer->r;
    beam_arc arc;
    arc.curvature = 2 * fmaf(inner->x, outer->y, -inner->y * outer->x) / (chord * radii);
    arc.s_inner = arc_to_radius(arc.curvature, inner->r);
    arc.s_outer = arc_to_radius(arc.curvature, outer->r);
    arc.slope = (outer->z - inner->z) / (arc.s_outer - arc.s_inner);

    const float d0_sigma = pass_d0_sigma(space), stretch = fmaf(arc.slope, arc.slope, 1);
    const float curvature = fabsf(arc.curvature) + 2 * d0_sigma / radii + 1e-5f;
    const float kappa2 = square(least(curvature / fabsf(g->central_bend), 1.3f / space->pass.pt_min));
    const float path = sqrtf(layer->is_disc ? stretch / most(stretch - 1, 0.01f) : stretch);
    const float inverse_beta2 = 1 + square(2 * g->mass) * kappa2 / stretch; /* generous: kaons and protons too */
    arc.kick = square(0.0125f) * kappa2 * inverse_beta2 * layer->x_over_x0 * path;
    arc.d0_variance = fmaf(1.3f * arc.kick, square(inner->r), square(d0_sigma));
    return arc;
}

/* Variances of a prediction on a layer: of phi, and of z at a given arc. */
typedef struct {
    float phi, z;
} prediction_spread;

TRK_INLINE float z_variance_of_hit(const trk_layer *layer, float slope)
{
    return square(layer->sigma_along * (layer->is_disc ? slope : 1));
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
    spread.phi =
        square(inverse_radii) *
            (square(lever * first->sigma_phi * outer->r) + square((1 + lever) * second->sigma_phi * inner->r)) +
        square(layer->sigma_phi * inverse_r) + square(0.005f * arc->curvature * step) + /* field and energy loss */
        oblique * fmaf(scattered, square(inverse_r), arc->d0_variance * square(from_d0));
    spread.z = square(lever) * z_variance_of_hit(first, arc->slope) +
               square(1 + lever) * z_variance_of_hit(second, arc->slope) + z_variance_of_hit(layer, arc->slope) +
               scattered * fmaf(arc->slope * oblique, arc->slope, 1) +
               square(arc->slope * arc->d0_variance * from_d0); /* arcs are too long for a track that misses the beam */
    return spread;
}

typedef struct {
    uint32_t point; /* TRK_NONE if there is none */
    float score;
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
    const float half_curvature = 0.5f * arc->curvature, phi = fmaf(half_curvature, s - arc->s_outer, outer->phi);
    const float phi_reach = fmaf(fabsf(half_curvature), arc_reach, sqrtf(chi2_max * spread.phi));
    grid_window window =
        window_open(g, &space->grid, outer->event, layer, phi, phi_reach, along - along_reach, along + along_reach);

    const float phi_weight = 1 / spread.phi, z_weight = 1 / spread.z;
    float lowest = chi2_max;
    uint32_t found = TRK_NONE, tries = 0;
    for (uint32_t index; window_next(&window, &index);) {
        if (++tries > MAX_TRIES_FOR_DOUBLET) {
            give_up_event(space, outer->event);
            break;
        }
        const trk_point *p = &space->grid.points[index];
        const float step = arc_to_radius(arc->curvature, p->r) - arc->s_outer;
        const float chi2 = fmaf(square(fmaf(-half_curvature, step, wrap_angle(p->phi - outer->phi))), phi_weight,
                                square(fmaf(-arc->slope, step, p->z - outer->z)) * z_weight);
        found = chi2 < lowest && step > 1 ? index : found;
        lowest = found == index ? chi2 : lowest;
    }
    if (found == TRK_NONE)
        return;
    const float area = 2 * TRK_PI * r * sqrtf(spread.phi * spread.z) / (layer->is_disc ? steep : 1);
    const float score =
        -rough_log(area * grid_density(g, &space->grid, outer->event, layer, along)) - 0.5f * lowest - handicap;
    if (score > best->score) {
        best->point = found;
        best->score = score;
    }
}

/* The best point on the next layer, or, where that gives none, on as many further layers as may be skipped. */
TRK_INLINE extension extend_arc(const search_space *space, const beam_arc *arc, const trk_point *inner,
                                const trk_point *outer)
{
    const float edge = 2, skip_cost = 2; /* mm at a layer's ends that a track may or may not hit; score */
    const trk_geometry *g = &space->geometry;
    layer_cursor cursor = cursor_leaving(g, outer->layer, outer->r, outer->z, 1, arc->slope < 0 ? -1 : 1);
    extension best = {TRK_NONE, -TRK_HUGE, false};
    for (int skipped = 0; skipped <= space->pass.seed_skips && best.score < 0;) {
        float s_cylinder = TRK_HUGE, s_disc = TRK_HUGE;
        if (cursor_has_cylinder(g, cursor) && fabsf(arc->curvature) * g->layers[cursor.cylinder].position < 1.9f)
            s_cylinder = arc_to_radius(arc->curvature, g->layers[cursor.cylinder].position);
        if (cursor_has_disc(g, cursor))
            s_disc = arc->s_outer + (g->layers[cursor.disc].position - outer->z) / arc->slope;
        const bool disc = s_disc < s_cylinder;
        const float s = disc ? s_disc : s_cylinder;
        if (!(fabsf(s) < 2 * g->r_max && fabsf(arc->curvature) * s < 2.5f))
            break;
        const trk_layer *layer = &g->layers[cursor_take(&cursor, disc)];
        const float r = disc ? s * sin_ratio(0.5f * arc->curvature * s) : layer->position;
        const float depth = layer_depth(layer, disc ? r : fmaf(arc->slope, s - arc->s_outer, outer->z));
        const float margin = disc ? edge : fmaf(0.5f * (layer->high - layer->low), fabsf(arc->slope), edge);
        if (depth < -margin || s < arc->s_outer + 1)
            continue;
        if (layer->cell_length == TRK_HUGE) /* strips give no point */
            break;
        search_layer(space, arc, inner, outer, layer, r, s, skip_cost * (float)skipped, &best);
        best.had_layer |= depth > margin;
        skipped += depth > margin;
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

/* The seed that a doublet grows into; its score is -TRK_HUGE if there is none. */
TRK_INLINE trk_seed grow_seed(const search_space *space, uint32_t first, uint32_t second)
{
    trk_seed seed = {{first, second, TRK_NONE, TRK_NONE}, 0, 0};
    trk_point inner = space->grid.points[first], outer = space->grid.points[second];
    bool complete = false;
    for (int k = 2; k < TRK_SEED_HITS; k++) {
        const beam_arc arc = arc_through(space, &inner, &outer);
        const extension next = extend_arc(space, &arc, &inner, &outer);
        if (k == 3) {
            const bool needed = space->pass.seed_hits == 4 && next.had_layer;
            complete = next.point != TRK_NONE || !needed;
            if (next.point != TRK_NONE && (needed || next.score > 0)) {
                seed.points[3] = next.point;
                seed.score += next.score;
            }
            break;
        }
        if (next.point == TRK_NONE)
            break;
        seed.points[2] = next.point;
        seed.pair_score = pair_score(space, &arc, &inner, &outer);
        seed.score = seed.pair_score + next.score;
        inner = outer;
        outer = space->grid.points[next.point];
    }
    seed.score = complete && seed.score >= space->pass.seed_score_min ? seed.score : -TRK_HUGE;
    return seed;
}
