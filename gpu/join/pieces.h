/* gpu/join/pieces.h: a track that the CKF lost at a kink may be found again further out, as a displaced one. The two
 * are pieces of one track if they meet between their hits: with the same momentum and a kick that a nucleus can give,
 * or with the same direction and much less momentum. */
#pragma once

#include "gpu/ckf/deflection.h"
#include "gpu/ckf/steps.h"
#include "gpu/collect/store.h"
#include "gpu/runtime/launch.h"

/* A track that has missed a kink may have taken a few hits by chance, so any of its last ones may be its true end. */
enum { TAIL_HITS = 4, FEWEST_INNER_HITS = 3 };

typedef struct {
    uint32_t inner;     /* the track that this one continues, or TRK_NONE */
    uint32_t kept;      /* of that track's hits */
    uint32_t first_hit; /* of the joined track */
    float chi2;
} joint;

typedef struct {
    ckf_space ckf;
    trk_store store;       /* changes */
    uint32_t outer_passes; /* a bit for each whose tracks may be outer pieces */
    uint64_t *tail_of;     /* by measurement, zeroed: a track that has it near its end, and its hits up to there */
    uint32_t *is_no_tail;  /* likewise, all ones: thins the grid to the tails */
    uint64_t *claims;      /* by inner track, zeroed */
    joint *joints;         /* by outer track */
} join_args;

typedef join_args mark_tail_args, find_joint_args, place_joined_args, link_pieces_args;

TRK_KERNEL void mark_tail(const join_args *a, uint32_t index)
{
    const stored_track track = a->store.tracks[index];
    for (uint32_t kept = track.hit_count; kept >= FEWEST_INNER_HITS && kept + TAIL_HITS > track.hit_count; kept--) {
        const uint32_t measurement = a->store.hits[track.first_hit + kept - 1];
        atomic_max64(&a->tail_of[measurement], (uint64_t)index << 32 | kept);
        atomic_min(&a->is_no_tail[measurement], 0);
    }
}
TRK_EACH(mark_tail, SHAPE_LIGHT)

/* The nearest hit on another layer than hits[0], going by `step` through `count` hits. */
TRK_INLINE vec3 hit_on_next_layer(const ckf_space *ckf, const uint32_t *hits, int32_t step, uint32_t count)
{
    const int32_t layer = measurement_layer(ckf, *hits);
    while (--count > 0 && measurement_layer(ckf, *hits) == layer)
        hits += step;
    return measurement_position(ckf, *hits);
}

/* Two pieces, in the middle of the gap between them. */
typedef struct {
    deflection apart, by; /* in mm, and in radians */
    float gap;
    float scattering; /* variance of the angle */
    float slowed;     /* the inner's momentum over the outer's, less one */
    float q_over_pt, curvature;
} meeting;

#define JOINT_SIGMA 0.5f /* mm, beside scattering */

TRK_INLINE float chi2_as_kink(const meeting *m, float kink_pt)
{
    const float momentum_sigma = 0.07f; /* relative, between two short pieces */
    const float reach = 0.6f;           /* of the kink from the middle, as a share of the gap */
    const float size2 = most(deflection_dot(m->by, m->by), 1e-12f);
    const float to_kink = clamp(-deflection_dot(m->apart, m->by) / size2, -reach * m->gap, reach * m->gap);
    const deflection miss = {fmaf(to_kink, m->by.phi, m->apart.phi), fmaf(to_kink, m->by.theta, m->apart.theta)};
    const float stray = fmaf(square(DEFLECTION_ASIDE), size2, m->scattering);
    return deflection_dot(miss, miss) / fmaf(stray, square(m->gap), square(JOINT_SIGMA)) +
           0.5f * size2 / square(kink_pt * m->q_over_pt) + square(m->slowed / momentum_sigma);
}

/* An electron that radiates keeps its direction, so the pieces touch somewhere in the gap. */
TRK_INLINE float chi2_as_radiation(const meeting *m)
{
    const float rarity = 6; /* chi-square: -2 ln of how much rarer that is than a kink */
    /* The photon may leave anywhere in the gap. */
    const float turn_share = 0.4f; /* of the added turn over the gap, by which directions differ in its middle */
    const float scattering_lever2 = 0.25f, bend_lever2 = 0.06f; /* squared shares of the gap, from angles to offsets */
    if (!(1 + m->slowed > SLOWED_BY_DECAY))
        return TRK_HUGE;
    const float in_theta = m->scattering * square(1 + m->slowed),
                bent = square(turn_share * m->slowed * m->curvature * m->gap);
    return rarity + square(m->by.theta) / in_theta + square(m->by.phi) / (in_theta + bent) +
           deflection_dot(m->apart, m->apart) /
               fmaf(scattering_lever2 * in_theta + bend_lever2 * bent, square(m->gap), square(JOINT_SIGMA));
}

/* `inner` is at its last hit, the point `end`, and `outer` at its first. */
TRK_INLINE float joint_chi2(const search_space *space, const trk_point *end, trk_helix inner, trk_helix outer)
{
    const float gap = helix_path_to_point(&inner, outer.position), secant = norm2(1, inner.slope);
    if (!(gap > 0 && fabsf(helix_curvature(&inner)) * gap < WIDEST_TURN_AT_KINK))
        return TRK_HUGE;
    helix_advance(&inner, 0.5f * gap);
    helix_advance(&outer, helix_path_to_point(&outer, inner.position));
    const vec3 d = vec3_sub(outer.position, inner.position);
    const meeting m = {
        {helix_left(&inner, d), fmaf(-inner.slope, helix_ahead(&inner, d), d.z) / secant},
        {helix_left(&inner, vec3_of(outer.cos_phi, outer.sin_phi, 0)), (outer.slope - inner.slope) / secant},
        gap,
        scattering_variance(space, end, inner.q_over_pt, inner.slope),
        outer.q_over_pt * secant / (inner.q_over_pt * norm2(1, outer.slope)) - 1,
        inner.q_over_pt,
        helix_curvature(&inner)};
    return least(chi2_as_kink(&m, space->pass.kink_pt), chi2_as_radiation(&m));
}

/* Improves on `best` with the tracks that end on a layer behind the outer piece. */
TRK_INLINE void search_tails(const join_args *a, uint32_t outer, const trk_helix *head, layer_crossing crossing,
                             joint *best)
{
    const search_space *space = &a->ckf.space;
    const uint32_t event = a->store.tracks[outer].place.group / a->store.passes;
    const float angle = least(KINK_SIGMAS * space->pass.kink_pt * fabsf(head->q_over_pt), WIDEST_DEFLECTION);
    const deflection none = {0, 0}, half_width = {angle, angle};
    deflection_window w = open_deflections(space, head, event, crossing, none, half_width);
    for (uint32_t index; window_next(&w.bins, &index);) {
        const trk_point *p = &space->grid.points[index];
        const uint64_t tail = a->tail_of[p->measurement];
        joint here = {(uint32_t)(tail >> 32), (uint32_t)tail, 0, 0};
        if (here.inner == outer)
            continue;
        const stored_track inner = a->store.tracks[here.inner];
        const uint32_t *end = &a->store.hits[inner.first_hit + here.kept - 1];
        const vec3 from = hit_on_next_layer(&a->ckf, end, -1, here.kept);
        const uint32_t dropped = inner.hit_count - here.kept;
        here.chi2 = (float)dropped + joint_chi2(space, p, helix_arriving(from, point_position(p), &inner.last), *head);
        *best = here.chi2 < best->chi2 && here.kept + a->store.tracks[outer].hit_count <= MAX_TRACK_HITS ? here : *best;
    }
    close_window(space, &w.bins, event, TRK_BOUND_TRIES);
}

TRK_INLINE uint64_t claim_of_joint(const joint *j, uint32_t outer)
{
    return bid_of(-j->chi2, ~outer);
}

TRK_KERNEL void find_joint(const join_args *a, uint32_t index)
{
    const float chi2_max = 12; /* more joins more pieces, and more that are two particles */
    const trk_geometry *g = &a->ckf.space.geometry;
    const stored_track track = a->store.tracks[index];
    joint best = {TRK_NONE, 0, 0, chi2_max};
    if (a->outer_passes >> track.place.group % a->store.passes & 1) {
        const uint32_t *hits = &a->store.hits[track.first_hit];
        const trk_helix head = helix_leaving(measurement_position(&a->ckf, hits[0]),
                                             hit_on_next_layer(&a->ckf, hits, 1, track.hit_count), &track.last);
        layer_cursor cursor =
            cursor_leaving(g, (uint32_t)measurement_layer(&a->ckf, hits[0]), vec3r_of(head.position), head.slope, -1);
        const float wander = kink_wander(&a->ckf.space.pass, &head);
        for (int layers = 0; layers < LAYERS_AT_KINK; layers++) {
            const layer_crossing crossing = next_layer(g, &head, wander, &cursor, TRK_NONE);
            if (crossing.layer == TRK_NONE)
                break;
            search_tails(a, index, &head, crossing, &best);
        }
    }
    a->joints[index] = best;
    if (best.inner != TRK_NONE)
        atomic_max64(&a->claims[best.inner], claim_of_joint(&best, index));
}
TRK_EACH(find_joint, SHAPE_SEARCH)

/* An inner piece goes to the outer one that fits best, and no track is both. */
TRK_INLINE bool is_joined(const join_args *a, uint32_t outer)
{
    const joint *j = &a->joints[outer];
    return j->inner != TRK_NONE && a->claims[j->inner] == claim_of_joint(j, outer) &&
           a->joints[j->inner].inner == TRK_NONE;
}

/* The joined track's hits go after all others, in any order of the tracks. */
TRK_KERNEL void place_joined(const join_args *a, uint32_t index)
{
    if (is_joined(a, index))
        a->joints[index].first_hit = atomic_add(&a->store.hit_pass_offset[a->store.passes],
                                                a->joints[index].kept + a->store.tracks[index].hit_count);
}
TRK_EACH(place_joined, SHAPE_LIGHT)

TRK_KERNEL void link_pieces(const join_args *a, uint32_t index)
{
    if (!is_joined(a, index))
        return;
    const joint j = a->joints[index];
    stored_track *inner = &a->store.tracks[j.inner], *outer = &a->store.tracks[index];
    uint32_t *hits = a->store.hits;
    for (uint32_t k = 0; k < j.kept + outer->hit_count; k++)
        hits[j.first_hit + k] = hits[k < j.kept ? inner->first_hit + k : outer->first_hit + k - j.kept];
    inner->last = outer->last;
    inner->first_hit = j.first_hit;
    inner->hit_count = (uint16_t)(j.kept + outer->hit_count);
    inner->holes = (uint8_t)(inner->holes + outer->holes);
    outer->is_left_out = true;
}
TRK_EACH(link_pieces, SHAPE_LIGHT)
