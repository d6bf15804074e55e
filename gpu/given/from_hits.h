/* gpu/given/from_hits.h: a given track's helix as its hits tell it, so that it needs no parameters, or only rough
 * ones. The long functions with several callers are not inlined, which would triple the time that they take to compile.
 */
#pragma once

#include "gpu/given/flight_order.h"
#include "gpu/given/forms.h"

TRK_INLINE bool is_space_point(const ckf_space *ckf, uint32_t measurement)
{
    const trk_sensor *sensor = &ckf->space.geometry.sensors[ckf->measurements[measurement].module];
    return sensor->measures[0] && sensor->measures[1];
}

/* Sorts by the distance from `start`, or by z if `z_step` is not 0. Returns the length of that way. */
TRK_INLINE float sort_outwards(const ckf_space *ckf, const uint32_t *hits, uint32_t count, vec3 start, float z_step,
                               float *keys, uint32_t *sorted)
{
    for (uint32_t k = 0; k < count; k++) {
        const vec3 way = vec3_sub(measurement_position(ckf, hits[k]), start);
        insert_by_key(keys, sorted, k, z_step != 0 ? z_step * way.z : vec3_dot(way, way), hits[k]);
    }
    return length_through(ckf, sorted, count);
}

/* Without a helix, flight is taken to be the shortest of three ways: ever further from the hit that is nearest the
 * beam; ever further along z, as a looper goes; and as given. Returns `hits` or `sorted`; `keys` is scratch. */
TRK_RARE const uint32_t *order_by_length(const ckf_space *ckf, const uint32_t *hits, uint32_t count, float *keys,
                                         uint32_t *sorted)
{
    vec3 start = measurement_position(ckf, hits[0]);
    float z_sum = 0;
    for (uint32_t k = 0; k < count; k++) {
        const vec3 p = measurement_position(ckf, hits[k]);
        start = vec3_perp2(p) < vec3_perp2(start) ? p : start;
        z_sum += p.z;
    }
    const float z_step = z_sum < 0 ? -1 : 1, along_z = sort_outwards(ckf, hits, count, start, z_step, keys, sorted);
    const float outwards = sort_outwards(ckf, hits, count, start, 0, keys, sorted);
    if (length_through(ckf, hits, count) < least(along_z, outwards))
        return hits;
    if (along_z < outwards)
        sort_outwards(ckf, hits, count, start, z_step, keys, sorted);
    return sorted;
}

typedef struct {
    vec3 first, middle, last; /* without a hit between, `middle` is `first` */
    float spread;             /* in x-y, from the middle to the nearer end */
} hit_triple;

/* The first hit, the farthest before the track comes back, and the one between that is farthest from both. */
TRK_INLINE hit_triple widest_triple(const ckf_space *ckf, const uint32_t *hits, uint32_t count, bool with_strips)
{
    const float turned_back = 0.8f; /* share of the longest chord so far */
    uint32_t begin = 0;
    while (!with_strips && begin + 1 < count && !is_space_point(ckf, hits[begin]))
        begin++;
    const vec3 first = measurement_position(ckf, hits[begin]);
    hit_triple triple = {first, first, first, 0};
    uint32_t end = begin;
    float longest = 0;
    for (uint32_t k = begin + 1; k < count; k++) {
        if (!with_strips && !is_space_point(ckf, hits[k]))
            continue;
        const vec3 p = measurement_position(ckf, hits[k]);
        const float chord = vec3_perp(vec3_sub(p, first));
        if (chord < turned_back * longest - FIT_LEFT_SIGMA)
            break;
        triple.last = chord > longest ? p : triple.last;
        end = chord > longest ? k : end;
        longest = most(chord, longest);
    }
    for (uint32_t k = begin + 1; k < end; k++) {
        const vec3 p = measurement_position(ckf, hits[k]);
        const float spread = least(vec3_perp(vec3_sub(p, first)), vec3_perp(vec3_sub(p, triple.last)));
        if (spread > triple.spread && (with_strips || is_space_point(ckf, hits[k]))) {
            triple.middle = p;
            triple.spread = spread;
        }
    }
    return triple;
}

/* Among planes the field may be anywhere between the hits, so a track is shot through it, and corrected by what it
 * misses them by. It starts at the first. */
TRK_RARE trk_helix helix_through_field(const trk_geometry *g, hit_triple hits)
{
    const int shots = 4;
    const float least_sagitta = 0.05f; /* mm at q/pT = 1: less tells no momentum */
    trk_helix h = helix_between(hits.first, hits.last, 0);
    h.q_over_pt = g->usual_q_over_pt;
    TRK_ROLLED
    for (int shot = 0; shot < shots; shot++) {
        trk_helix there = h;
        const trk_jacobian half = move_in_field(g, &there, vec3_perp(vec3_sub(hits.middle, there.position)));
        const float early_miss = helix_left(&there, vec3_sub(hits.middle, there.position));
        const trk_jacobian rest = move_in_field(g, &there, vec3_perp(vec3_sub(hits.last, there.position))),
                           whole = jacobian_after(&rest, &half);
        const vec3 miss = vec3_sub(hits.last, there.position);
        const float lever = most(whole.left_by_phi, TRK_TINY_LENGTH), share = half.left_by_phi / lever;
        const float sagitta = fmaf(-share, whole.left_by_q_over_pt, half.left_by_q_over_pt);
        const float q_over_pt = fabsf(sagitta) > least_sagitta
                                    ? h.q_over_pt + fmaf(-share, helix_left(&there, miss), early_miss) / sagitta
                                    : 1 / g->assumed_pt;
        float delta[PAR_COUNT] = {0};
        delta[PAR_Q_OVER_PT] = clamp(q_over_pt, -TRK_MAX_Q_OVER_PT, TRK_MAX_Q_OVER_PT) - h.q_over_pt;
        delta[PAR_PHI] = fmaf(-whole.left_by_q_over_pt, delta[PAR_Q_OVER_PT], helix_left(&there, miss)) / lever;
        delta[PAR_SLOPE] = fmaf(-there.slope, helix_ahead(&there, miss), miss.z) / lever;
        helix_correct(&h, delta);
    }
    h.bend = bend_at(g, h.position);
    return h;
}

TRK_INLINE float q_over_pt_of_triple(const trk_geometry *g, const hit_triple *triple, float curvature, float otherwise)
{
    const float weakest = 1e-6f; /* bend, that of 3 mT: less tells no momentum */
    if (has_planes(g))
        return helix_through_field(g, *triple).q_over_pt;
    const float bend = bend_at(g, triple->middle);
    return fabsf(bend) > weakest ? q_over_pt_of(curvature, bend) : otherwise;
}

/* At the first hit. A strip's middle is a poor guess, and the beam a poorer one, so each serves only where needed. */
TRK_RARE trk_helix helix_of_hits(const ckf_space *ckf, const uint32_t *hits, uint32_t count)
{
    const float least_spread = 10; /* mm: hits that are closer lie in one layer, and tell no curvature */
    const trk_geometry *g = &ckf->space.geometry;
    const hit_triple points = widest_triple(ckf, hits, count, false), all = widest_triple(ckf, hits, count, true);
    const hit_triple *ends = vec3_perp(vec3_sub(points.last, points.first)) > least_spread ? &points : &all;
    const hit_triple *arc = points.spread > least_spread ? &points : &all;
    const float curvature = arc->spread > least_spread ? curvature_through(arc->first, arc->middle, arc->last)
                                                       : curvature_from_beam(arc->first, arc->last);
    /* The last may lie just beyond half a turn, but not the middle. */
    trk_helix h = helix_between(ends->first, ends->spread > least_spread ? ends->middle : ends->last, curvature);
    h.bend = bend_at(g, arc->middle);
    if (has_planes(g))
        h = helix_through_field(g, *ends);
    else
        h.q_over_pt = q_over_pt_of_triple(g, arc, curvature, 1 / g->assumed_pt);
    helix_advance(&h, helix_path_to_point(&h, measurement_position(ckf, hits[0])));
    return h;
}

/* Whether the given helix comes to the first hit nearly enough as the hits' own does for a filter to start from it. */
TRK_INLINE bool leads_to_hits(trk_helix given, const trk_helix *own)
{
    const float widest = 0.1f; /* radians: a few times what a filter starts with */
    const float s = helix_path_to_point(&given, own->position), reach = fmaf(widest, fabsf(s), FIT_LEFT_SIGMA);
    helix_advance(&given, s);
    const vec3 miss = vec3_sub(own->position, given.position), heading = vec3_of(own->cos_phi, own->sin_phi, 0);
    const float stretch = stretch_of(own->slope);
    return fabsf(helix_left(&given, miss)) < reach && square(miss.z) < square(reach) * stretch &&
           fabsf(helix_left(&given, heading)) < widest * helix_ahead(&given, heading) &&
           square(given.slope - own->slope) < square(widest) * stretch;
}

typedef struct {
    float chi2; /* in which a hit that was passed over counts as the cut */
    uint32_t passed_over;
} hits_misfit;

/* As filter_through, but also through a looper's apex. */
TRK_RARE hits_misfit filter_onwards(const ckf_space *ckf, trk_state *state, const uint32_t *hits, uint32_t count,
                                    float chi2_max)
{
    hits_misfit misfit = {0, 0};
    for (uint32_t k = 0; k < count; k++) {
        const trk_state before = *state;
        const float curvature = fabsf(helix_curvature(&state->helix));
        const float turn = curvature * helix_path_to_point(&state->helix, measurement_position(ckf, hits[k]));
        if (k > 0 && turn < TRK_MAX_TURN - 2 * TRK_PI) /* a hit that seems far behind is over half a turn ahead */
            transport(&ckf->space.geometry, state, (TRK_PI + 0.5f * turn) / curvature, 1);
        const float chi2 = take_measurement_at(ckf, state, hits[k], 1, chi2_max);
        const bool fits = chi2 < chi2_max;
        if (!fits)
            *state = before;
        misfit.chi2 += fits ? chi2 : chi2_max;
        misfit.passed_over += !fits;
    }
    return misfit;
}

/* Where the fit starts. The given momentum may be that of another field, and then yields to that of the hits.
 * Many hits in a gas need nothing of the perigee, where a slow particle had quite another momentum. */
TRK_INLINE trk_state state_after_hits(const ckf_space *ckf, trk_helix given, const uint32_t *hits, uint32_t count)
{
    const float share = 0.1f, when_stiff = 0.1f; /* the error of the given q/pT, the second in 1/GeV */
    const float most_sigmas = 5;                 /* that the filter can mend */
    const uint32_t many_hits = 10;
    const trk_geometry *g = &ckf->space.geometry;
    const hit_triple arc = widest_triple(ckf, hits, count, true);
    const float q_over_pt =
        q_over_pt_of_triple(g, &arc, curvature_through(arc.first, arc.middle, arc.last), given.q_over_pt);
    const float sigma = fmaf(share, fabsf(given.q_over_pt), when_stiff);
    const bool in_gas = count >= many_hits && is_gas(&g->clouds[ckf->measurements[hits[0]].module]);
    given.q_over_pt = in_gas || fabsf(q_over_pt - given.q_over_pt) > most_sigmas * sigma ? q_over_pt : given.q_over_pt;
    trk_state state = in_gas ? state_at_first_hit(ckf, &given, hits, count, rough_q_over_pt_sigma(q_over_pt))
                             : state_near(given, FIT_LEFT_SIGMA, sigma);
    filter_onwards(ckf, &state, hits, count, TRK_HUGE);
    return state;
}
