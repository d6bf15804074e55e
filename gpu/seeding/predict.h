/* gpu/seeding/predict.h: two points and the beam line fix a helix, which predicts a point on the next layer.
 * From the beam, phi grows by half the curvature for each mm of arc, and z by the slope. */
#pragma once

#include "gpu/geometry/navigation.h"
#include "gpu/kalman/field.h"
#include "gpu/math/helix.h"
#include "gpu/seeding/seed.h"
#include "gpu/spacepoints/stereo_point.h"

/* How far a track passes from the beam line. It adds d0 / r to phi. */
typedef struct {
    float mean, variance;
} d0_belief;

typedef struct {
    float curvature, slope;
    float s_inner, s_outer; /* arcs from the beam to the two points */
    float per_radii;        /* one over the product of theirs */
    float kick;             /* variance of the scattering angle at the outer point, in phi */
    d0_belief d0;
    float d0_variance; /* with what scattering further in mimics */
} beam_arc;

TRK_INLINE beam_arc arc_through(const search_space *space, const trk_point *inner, const trk_point *outer, d0_belief d0)
{
    const float below_pt_min = 1.3f;     /* the softest track whose scattering is allowed for, as a factor */
    const float inner_scattering = 1.3f; /* variance of the angle further in, over that at the outer point */
    const trk_geometry *g = &space->geometry;
    const float chord = norm2(outer->x - inner->x, outer->y - inner->y), per_radii = 1 / (inner->r * outer->r);
    beam_arc arc;
    arc.curvature = 2 * fmaf(inner->x, outer->y, -inner->y * outer->x) * per_radii / chord;
    arc.s_inner = arc_to_radius(arc.curvature, inner->r);
    arc.s_outer = arc_to_radius(arc.curvature, outer->r);
    arc.slope = (outer->z - inner->z) / (arc.s_outer - arc.s_inner);

    const float curvature =
        fabsf(arc.curvature + 2 * d0.mean * per_radii) + 2 * sqrtf(d0.variance) * per_radii + TINY_CURVATURE;
    const float seen = has_planes(g) ? q_over_pt_at_plane(g, outer->layer, curvature, 1 / g->assumed_pt)
                                     : q_over_pt_of_curvature(g, curvature);
    const float q_over_pt = least(fabsf(seen), below_pt_min / space->pass.pt_min);
    arc.kick = scattering_variance(space, outer, q_over_pt, arc.slope);
    arc.d0 = d0;
    arc.per_radii = per_radii;
    arc.d0_variance = fmaf(inner_scattering * arc.kick, square(inner->r), d0.variance) +
                      (from_spot(g) ? square(0.5f * d0.mean * square(d0.mean * outer->r * per_radii)) : 0);
    return arc;
}

/* Variances of a prediction on a layer: of phi, and of z at a given arc. */
typedef struct {
    float phi, z;
    float phi_per_d0;
    float oblique; /* the square of ds/dr */
} prediction_spread;

/* Adds what the field before a plane does to the softest track, beside bending it evenly. `sagitta` is for a curvature
 * of 1. */
TRK_INLINE void allow_for_field(const search_space *space, const beam_arc *arc, const trk_point *inner,
                                const trk_point *outer, uint32_t layer, float sagitta, float r,
                                prediction_spread *spread)
{
    const plane_field field = space->geometry.plane_fields[layer];
    const float aside = fabsf(outer->y - inner->y) / (arc->s_outer - arc->s_inner), steep = fabsf(arc->slope);
    const float scale = sagitta / (D0_SIGMAS * space->pass.pt_min);
    const float longer_arc = from_spot(&space->geometry) ? field.unevenness : field.most_bend;
    spread->phi += square(fmaf(steep, field.axial, field.unevenness) * scale / r);
    spread->z += square(fmaf(aside, fmaf(steep, longer_arc, field.axial), field.lift) * scale);
}

TRK_INLINE prediction_spread spread_at(const search_space *space, const beam_arc *arc, const trk_point *inner,
                                       const trk_point *outer, uint32_t layer, float r, float s)
{
    const float bend_error = 0.005f; /* radians of phi for each of turn, from an uneven field and energy loss */
    const float flattest = 0.1f;     /* (dr/ds)^2, which keeps a window near the apex finite */
    const vec3 first = pass_hit_sigma(space, outer->event, inner->layer),
               second = pass_hit_sigma(space, outer->event, outer->layer),
               third = pass_hit_sigma(space, outer->event, layer);
    const float step = s - arc->s_outer, lever = step / (arc->s_outer - arc->s_inner), inverse_r = 1 / r;
    const float from_d0 = step * (s - arc->s_inner) * arc->per_radii * inverse_r;
    const float oblique = 1 / most(1 - square(0.5f * arc->curvature * r), flattest);
    const float scattered = arc->kick * step * step;
    const float is_near =
        from_spot(&space->geometry); /* far upstream, neither the curvature nor d0 is the track's own */
    prediction_spread spread;
    spread.phi_per_d0 = from_d0;
    spread.oblique = oblique;
    spread.phi =
        square(arc->per_radii) * (square(lever * first.x * outer->r) + square((1 + lever) * second.x * inner->r)) +
        square(third.x * inverse_r) + square(is_near * bend_error * arc->curvature * step) +
        oblique * fmaf(scattered, square(inverse_r), arc->d0_variance * square(from_d0));
    spread.z = square(lever) * square(z_sigma_of_hit(first, arc->slope)) +
               square(1 + lever) * square(z_sigma_of_hit(second, arc->slope)) +
               square(z_sigma_of_hit(third, arc->slope)) + scattered * fmaf(arc->slope * oblique, arc->slope, 1) +
               square(is_near * 0.5f * arc->slope * fmaf(arc->d0.mean, arc->d0.mean, arc->d0_variance) *
                      from_d0); /* arcs are too long for a track that misses the beam */
    if (has_planes(&space->geometry))
        allow_for_field(space, arc, inner, outer, layer, 0.5f * step * (s - arc->s_inner), r, &spread);
    return spread;
}

typedef struct {
    uint32_t point; /* TRK_NONE if there is none */
    float score, chi2;
    d0_belief d0;    /* with that point */
    int layers;      /* that were searched, and should have given one */
    bool met_strips; /* which ended the search */
} next_point;

typedef struct {
    uint32_t layer; /* TRK_NONE if there is no further one */
    float r, s;
    bool certain; /* it is not at the layer's very end */
} arc_crossing;

/* In r and z only. */
TRK_INLINE vec3r arc_point(const beam_arc *arc, const trk_point *outer, float r, float s)
{
    return vec3r_at(r, fmaf(arc->slope, s - arc->s_outer, outer->z));
}

/* Phi grows with the field where the track is. Strips reach far enough for a solenoid's to fall from step to step. */
TRK_INLINE float field_ratio(const trk_geometry *g, const trk_point *inner, const trk_point *outer, vec3r next)
{
    const float most_change = 0.3f;
    const float outwards = 0.5f * (1 + next.r / outer->r);
    const float before =
        bend_at(g, vec3_of(0.5f * (inner->x + outer->x), 0.5f * (inner->y + outer->y), 0.5f * (inner->z + outer->z)));
    const float after = bend_at(g, vec3_of(outwards * outer->x, outwards * outer->y, 0.5f * (outer->z + next.z)));
    return before == after ? 1 : clamp(after / before, 1 - most_change, 1 + most_change);
}

/* What a point would gain that lies right on the prediction. */
TRK_INLINE float gain_at_best(const search_space *space, uint32_t event, const trk_layer *layer, float along, float r,
                              float steep, const prediction_spread *spread)
{
    const float area = 2 * TRK_PI * r * sqrtf(spread->phi * spread->z) / across_per_path(layer->shape, steep);
    return -rough_log(area * grid_density(&space->geometry, &space->grid, event, layer, along));
}

TRK_INLINE void search_layer(const search_space *space, const stereo_points *stereo, const beam_arc *arc,
                             const trk_point *inner, const trk_point *outer, arc_crossing at, float handicap,
                             float least_gain, next_point *best)
{
    const trk_geometry *g = &space->geometry;
    TRK_WHOLE(trk_layer, layer, &g->layers[at.layer]);
    const float r = at.r, s = at.s;
    const prediction_spread spread = spread_at(space, arc, inner, outer, at.layer, r, s);
    const float chi2_max = space->pass.seed_chi2_max, steep = most(fabsf(arc->slope), TRK_TINY_SLOPE);
    const float phi_sigmas = sqrtf(chi2_max * spread.phi);
    layer_reach reach = prompt_reach(layer, r, steep, phi_sigmas, sqrtf(chi2_max * spread.z));
    const float along = shape_along(layer->shape, arc_point(arc, outer, r, s));
    const float half_curvature =
                    0.5f * arc->curvature *
                    (stereo && !has_planes(g) ? field_ratio(g, inner, outer, arc_point(arc, outer, r, s)) : 1),
                phi_start = wrap_angle(outer->phi +
                                       clamp(arc->d0.mean * spread.phi_per_d0, -WIDEST_PHI_SHIFT, WIDEST_PHI_SHIFT));
    const float phi = fmaf(half_curvature, s - arc->s_outer, phi_start);
    float phi_reach = fmaf(fabsf(half_curvature), reach.path, phi_sigmas);
    if (stereo) {
        const slide_reach slides = stereo->reach[outer->event * g->layer_counts.count + at.layer];
        reach.along += bits_float(slides.along);
        phi_reach += bits_float(slides.around) / r;
    }
    grid_window window = window_open(g, &space->grid, outer->event, layer, phi, phi_reach, along - reach.along,
                                     along + reach.along, MAX_DOUBLET_TRIES);
    best->layers += at.certain && !(layer->has_dead_sector && is_in_dead_sector(g, at.layer, wrap_angle(phi), along));
    if (stereo && gain_at_best(space, outer->event, layer, along, r, steep, &spread) - handicap < least_gain)
        return;

    const float arc_per_r = sqrtf(spread.oblique), phi_weight = 1 / spread.phi, z_weight = 1 / spread.z;
    float lowest = chi2_max, its_miss = 0;
    uint32_t found = TRK_NONE;
    FOR_WINDOW (index, &window) {
        TRK_WHOLE(trk_point, stored, &space->grid.points[index]);
        trk_point slid;
        const trk_point *p = stereo ? &slid : stored;
        if (stereo) {
            slid = *stored;
            if (fabsf(wrap_angle(slid.phi - wrap_angle(phi))) > phi_reach ||
                fabsf(point_along(&slid, layer) - along) > reach.along ||
                !slide_point(stereo->points, &slid, arc->curvature, arc->slope))
                continue;
        }
        const float step = fmaf(p->r - r, arc_per_r, s - arc->s_outer);
        const float miss = fmaf(-half_curvature, step, wrap_angle(p->phi - phi_start));
        const float chi2 = fmaf(square(miss), phi_weight, square(fmaf(-arc->slope, step, p->z - outer->z)) * z_weight);
        const bool better = (chi2 < lowest) & (step > LEAST_STEP);
        found = better ? index : found;
        lowest = better ? chi2 : lowest;
        its_miss = better ? miss : its_miss;
    }
    close_window(space, &window, outer->event, TRK_BOUND_TRIES);
    if (found == TRK_NONE)
        return;
    const float score = gain_at_best(space, outer->event, layer, along, r, steep, &spread) - 0.5f * lowest - handicap;
    if (score > best->score) {
        best->point = found;
        best->score = score;
        best->chi2 = lowest;
        const float gain = arc->d0.variance * spread.phi_per_d0 * phi_weight;
        best->d0.mean = fmaf(gain, its_miss, arc->d0.mean);
        best->d0.variance = arc->d0.variance * most(fmaf(-gain, spread.phi_per_d0, 1), 0);
    }
}

TRK_INLINE arc_crossing next_crossing_of_arc(const trk_geometry *g, const beam_arc *arc, const trk_point *outer,
                                             layer_cursor *cursor)
{
    const float widest_turn = 2.5f; /* radians from the beam: towards the apex, at pi, r no longer tells the path */
    const float edge = 2;           /* mm at a layer's ends that a track may or may not hit */
    const prompt_helix h = {arc->curvature, 1 / arc->slope, arc->s_outer, point_vec3r(outer)};
    arc_crossing at = {TRK_NONE, 0, 0, false};
    const float unknown = -TRK_HUGE; /* a path is found only when it is needed */
    float paths[SURFACE_SHAPES];
    TRK_UNROLL
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
        paths[shape] = unknown;
    for (bool found = false; !found;) {
        TRK_UNROLL
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
            if (paths[shape] == unknown)
                paths[shape] = cursor_has(g, cursor, shape)
                                   ? prompt_path_to(shape, h, cursor_position(g, cursor, shape))
                                   : TRK_HUGE;
        const nearest_surface next = nearest_of(paths);
        at.s = next.path;
        if (!(fabsf(at.s) < longest_path(g) && fabsf(arc->curvature) * at.s < widest_turn))
            break;
        const uint32_t index = cursor_take(cursor, next.shape);
        TRK_UNROLL
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
            paths[shape] = shape == next.shape ? unknown : paths[shape];
        TRK_WHOLE(trk_layer, layer, &g->layers[index]);
        at.r = prompt_radius_at(next.shape, h, layer->position, at.s);
        const float depth = layer_depth(layer, shape_along(next.shape, arc_point(arc, outer, at.r, at.s)));
        const float margin = prompt_margin(next.shape, layer, fabsf(arc->slope), edge);
        found = depth >= -margin && at.s >= arc->s_outer + LEAST_STEP;
        at.layer = found ? index : TRK_NONE;
        at.certain = depth > margin;
    }
    return at;
}

/* The best point on the next layer, or, where that gives none, on as many further layers as may be skipped.
 * Stereo points are not searched where none could gain `least_gain`. */
TRK_INLINE next_point find_next_point(const search_space *space, const stereo_points *stereo, const beam_arc *arc,
                                      const trk_point *inner, const trk_point *outer, int skips, float least_gain)
{
    const float skip_cost = 2; /* score, for each live layer without a point */
    const trk_geometry *g = &space->geometry;
    layer_cursor cursor = cursor_leaving(g, outer->layer, point_vec3r(outer), arc->slope, 1);
    next_point best = {TRK_NONE, -TRK_HUGE, 0, arc->d0, 0, false};
    while (best.layers <= skips && best.score < 0) {
        const arc_crossing at = next_crossing_of_arc(g, arc, outer, &cursor);
        best.met_strips =
            at.layer != TRK_NONE &&
            !layer_gives_points(g, at.layer, shape_along(g->layers[at.layer].shape, arc_point(arc, outer, at.r, at.s)),
                                stereo);
        if (at.layer == TRK_NONE || best.met_strips)
            break;
        search_layer(space, stereo, arc, inner, outer, at, skip_cost * (float)best.layers, least_gain, &best);
    }
    return best;
}

/* The same as the next, for a track whose direction is near the planes' axis. */
TRK_INLINE float parallel_pair_score(const search_space *space, const trk_point *inner, const trk_point *outer,
                                     float density)
{
    const trk_geometry *g = &space->geometry;
    const vec3 way = vec3_sub(point_position(outer), point_position(inner)),
               first = pass_hit_sigma(space, outer->event, inner->layer),
               second = pass_hit_sigma(space, outer->event, outer->layer);
    const float turn =
        g->plane_fields[outer->layer].most_bend * (outer->x - g->source.distance) / (D0_SIGMAS * space->pass.pt_min);
    const float in_y = norm2(way.x * norm2(space->pass.divergence, turn), norm2(first.x, second.x)),
                in_z = norm2(way.x * space->pass.divergence, norm2(first.z, second.z));
    return -rough_log(2 * TRK_PI * in_y * in_z * density) - 0.5f * (square(way.y / in_y) + square(way.z / in_z));
}

/* How much likelier a track from the beam makes the outer point than chance does, given the inner. */
TRK_INLINE float pair_score(const search_space *space, const beam_arc *arc, const trk_point *inner,
                            const trk_point *outer)
{
    const trk_geometry *g = &space->geometry;
    const trk_layer *layer = &g->layers[outer->layer];
    const float density = grid_density(g, &space->grid, outer->event, layer, point_along(outer, layer));
    if (!from_spot(g))
        return parallel_pair_score(space, inner, outer, density);
    const float bend = has_planes(g) ? g->plane_fields[outer->layer].most_bend : fabsf(g->central_bend);
    const float step = arc->s_outer - arc->s_inner, z0_sigma = pass_z0_max(g, &space->pass) / BEAM_SIGMAS;
    const float around =
        step * (bend / space->pass.spectrum_pt * outer->r + TRK_ROOT_2PI * sqrtf(arc->d0_variance) / inner->r);
    const float along = TRK_ROOT_2PI * z0_sigma * step / arc->s_inner /
                        across_per_path(layer->shape, most(fabsf(arc->slope), FLATTEST_INCIDENCE));
    const float z0 = fmaf(-arc->slope, arc->s_inner, inner->z) - g->source.z;
    return -rough_log(around * along * density) - 0.5f * square(z0 / z0_sigma);
}
