/* gpu/automaton/tracklet.h: fits the chain that begins at a start hit, and follows it down and then up through all the
 * rows, taking the best hit of each. A leg ends where its score was highest, which drops a tail of chance hits.
 * A track is in global coordinates, so it crosses into the next sector or the other half as it crosses any gap. */
#pragma once

#include "gpu/automaton/links.h"
#include "gpu/ckf/steps.h"

typedef struct {
    ckf_space ckf;
    trk_automaton_config config;
    const point_links *links;
    trk_seeds seeds;
    trk_candidates out; /* one for each seed */
} grow_tracklet_args;

enum { CHAIN_POINTS = 12 }; /* that prime the filter; the upward leg meets the rest anyway */

typedef struct {
    float score, chi2;
    uint32_t hits;
    float q_over_pt, q_over_pt_variance;
} tracklet_tally;

/* At the chain's last point. A prompt track's first curvature is that of the circle through the beam. */
TRK_INLINE trk_state chain_start(const search_space *space, vec3 first, vec3 middle, vec3 last)
{
    /* The error of its q/pT: a share, and in 1/GeV with the beam as a third point or over the chain's own short
     * length. */
    const float share = 0.2f, if_prompt = 0.7f, if_displaced = 5;
    const float curvature =
        space->pass.displaced ? curvature_through(first, middle, last) : curvature_from_beam(first, last);
    trk_helix like;
    helix_set_curvature(&space->geometry, &like, curvature);
    const float q_over_pt_sigma = fmaf(share, fabsf(like.q_over_pt), space->pass.displaced ? if_displaced : if_prompt);
    return state_near(helix_arriving(first, last, &like), FINDER_LEFT_SIGMA, q_over_pt_sigma);
}

/* Filters from the chain's upper end down to its start. False if too many of its points do not fit. */
TRK_INLINE bool fit_chain(const grow_tracklet_args *a, uint32_t start, trk_state *state)
{
    const uint32_t points_per_misfit = 4; /* at least; with more misfits the chain is not one track's */
    const trk_point *points = a->ckf.space.grid.points;
    uint32_t last = start, middle = start, count = 1, misfits = 0;
    for (; count < CHAIN_POINTS && a->links[last].up != TRK_NONE; count++) {
        last = a->links[last].up;
        middle = count % 2 ? a->links[middle].up : middle;
    }
    *state = chain_start(&a->ckf.space, point_position(&points[start]), point_position(&points[middle]),
                         point_position(&points[last]));
    const float chi2_max = a->ckf.space.pass.chi2_max;
    for (uint32_t point = last; point != TRK_NONE; point = a->links[point].down)
        misfits += !(take_measurement_at(&a->ckf, state, points[point].measurement, -1, chi2_max) < chi2_max);
    return points_per_misfit * misfits <= count;
}

/* Appends hits from `row` on, in steps of +1 or -1, and returns the tally at the leg's best end. */
TRK_INLINE tracklet_tally follow_rows(const grow_tracklet_args *a, uint32_t event, trk_state state, int32_t row,
                                      int32_t step, tracklet_tally tally, uint32_t *hits)
{
    const search_space *space = &a->ckf.space;
    const trk_geometry *g = &space->geometry;
    const layer_range rows = cylinders_between(g, a->config.r_min, a->config.r_max);
    tracklet_tally best = tally;
    layer_hits none;
    clear_layer_hits(&none);
    uint32_t tries = 0;
    for (int open_holes = 0;
         range_has(rows, row) && tally.hits < a->out.stride && open_holes <= space->pass.max_holes &&
         tries < MAX_SEED_TRIES && reach_cylinder(g, &state, &g->layers[row], (float)step);
         row += step) {
        const ranked_hit hit = rank_hits(&a->ckf, &state, &g->layers[row], event, &none, &tries).best;
        if (hit.point == TRK_NONE || hit.gain < -space->pass.hole_cost) {
            const bool hole = layer_place_of(g, (uint32_t)row, state.helix.position) == PLACE_LIVE;
            open_holes += hole;
            tally.score -= hole ? space->pass.hole_cost : 0;
            continue;
        }
        float ahead;
        tally.chi2 += take_point(&a->ckf, &state, hit.point, &ahead);
        tally.score += hit.gain;
        hits[tally.hits++] = space->grid.points[hit.point].measurement;
        open_holes = 0;
        const float q_over_pt_variance = covariance_element(&state.covariance, PAR_Q_OVER_PT, PAR_Q_OVER_PT);
        if (q_over_pt_variance < tally.q_over_pt_variance) {
            tally.q_over_pt = state.helix.q_over_pt;
            tally.q_over_pt_variance = q_over_pt_variance;
            state_take_momentum(&state);
        }
        if (tally.score > best.score)
            best = tally;
    }
    if (tries >= MAX_SEED_TRIES)
        note_bound(space->limited, event, TRK_BOUND_TRIES);
    if (tally.hits == a->out.stride && range_has(rows, row))
        note_bound(space->limited, event, TRK_BOUND_TRACK_HITS);
    return best;
}

TRK_KERNEL void grow_tracklet(const grow_tracklet_args *a, uint32_t index)
{
    const uint32_t start = a->seeds.items[index].points[0];
    const trk_point first = a->ckf.space.grid.points[start];
    trk_candidate *out = &a->out.items[index];
    open_candidate(out, first.event);
    if (!may_follow(&a->ckf.space, &a->seeds, index, first.event))
        return;
    trk_state state;
    if (!fit_chain(a, start, &state)) {
        judge_candidate(out, PASS_misfit);
        return;
    }

    uint32_t *hits = candidate_hits(&a->out, index);
    tracklet_tally tally = {0, 0, 0, state.helix.q_over_pt, TRK_HUGE};
    for (int32_t step = -1; step <= 1; step += 2) {
        reverse_hits(hits, tally.hits); /* those of the downward leg, into the order of flight */
        tally = follow_rows(a, first.event, state, first.layer - (step < 0), step, tally, hits);
        TRK_UNROLL
        for (int k = 0; k < PAR_COUNT; k++)
            state.covariance.diagonal[k] *= 2; /* the upward leg takes the chain's hits a second time */
    }
    judge_candidate(out, tally.hits < PAR_COUNT                       ? PASS_too_short
                         : tally.score >= a->ckf.space.pass.score_min ? PASS_tracks
                                                                      : PASS_low_score);
    out->last = state.helix; /* only its momentum counts until the selector has settled the hits */
    out->last.q_over_pt = tally.q_over_pt;
    out->score = tally.score;
    out->chi2 = tally.chi2;
    out->ndf = (uint16_t)(2 * tally.hits - PAR_COUNT);
    out->hit_count = (uint16_t)tally.hits;
}
TRK_HOT(grow_tracklet, SHAPE_FILTER)
