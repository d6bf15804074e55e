/* gpu/ckf/legs.h: turns a seed into its best track in two legs: outwards first, where false seeds soon die, then
 * inwards. */
#pragma once

#include "gpu/ckf/start.h"

enum { INWARD_ROOM = 8 };       /* hits that the outward leg leaves free */
enum { MOST_GAINED_LATER = 8 }; /* score: a track that falls shorter of score_min is given up */

typedef struct {
    ckf_space ckf;
    trk_seeds seeds;
    const seed_start *starts;
    const uint32_t *order;   /* of the seeds */
    const trk_kink *kinks;   /* if not NULL, only their seeds are followed, again */
    uint32_t *trails;        /* scratch, as the candidates' hits */
    stopped_track *stopped;  /* out, unless it is NULL */
    uint32_t *stopped_count; /* zeroed */
    trk_candidates out;      /* one for each seed */
} seed_jobs;

/* It has left the detector after two layers of stereo strips, and modules that overlap there have given it enough
 * strips for a fit. */
TRK_INLINE bool rests_on_overlap(const search_space *space, const trk_seed *seed, const ckf_leg legs[2])
{
    const branch_tally *outward = &legs[0].tally;
    return outward->layers + legs[1].tally.layers < FORCED_HITS && outward->coordinates >= PAR_COUNT &&
           from_spot(&space->geometry) && !legs[0].stopped && outward->holes + legs[1].tally.holes == 0 &&
           space->grid.points[seed->points[1]].flags & POINT_FIRST_STRIP;
}

/* The first that the track fails, or PASS_tracks. */
TRK_INLINE trk_pass_count failed_cut(const search_space *space, const ckf_leg *outward, const branch_tally *inward,
                                     bool on_overlap, float score)
{
    const trk_pass_config *pass = &space->pass;
    const int layers = outward->tally.layers + inward->layers + on_overlap,
              holes = outward->tally.holes + inward->holes;
    const int wanted = fabsf(outward->q_over_pt) * pass->soft_pt > 1 ? pass->min_hits_soft : pass->min_hits;
    /* Without a beam spot, a track that misses a plane has too little else to bear it out. */
    const bool crossed_all = from_spot(&space->geometry) ? !outward->stopped && holes == 0
                                                         : layers == (int)space->geometry.layer_counts.count;
    if (layers < FORCED_HITS || !(layers >= wanted || crossed_all))
        return PASS_too_short;
    if (!has_few_holes(pass, &outward->tally, inward->holes))
        return PASS_too_many_holes;
    return score >= (layers == FORCED_HITS && crossed_all ? pass->score_min_short : pass->score_min) ? PASS_tracks
                                                                                                     : PASS_low_score;
}

TRK_INLINE void store_candidate(const seed_jobs *a, uint32_t index, const ckf_search *search, const ckf_leg legs[2],
                                float score)
{
    const branch_tally outward = legs[0].tally, inward = legs[1].tally;
    uint32_t *hits = candidate_hits(&a->out, index);
    if (inward.hits > 0) {
        copy_hits(search->hits, hits, outward.hits + inward.hits);
        copy_hits(hits + inward.hits, search->hits, outward.hits);
        TRK_ROLLED
        for (uint32_t i = 0; i < inward.hits; i++)
            hits[i] = search->hits[outward.hits + inward.hits - 1 - i];
    }
    trk_candidate *out = &a->out.items[index];
    const trk_geometry *g = &a->ckf.space.geometry;
    out->last = legs[0].helix;
    if (has_planes(g) && !momentum_is_measured(g, legs[0].q_over_pt, legs[0].q_over_pt_variance))
        out->last.q_over_pt = 1 / g->assumed_pt;
    out->score = score;
    out->chi2 = outward.chi2 + inward.chi2;
    out->ndf = (uint16_t)(most_u32(outward.coordinates + inward.coordinates + is_prompt(&a->ckf.space), PAR_COUNT) -
                          PAR_COUNT);
    out->hit_count = (uint16_t)(outward.hits + inward.hits);
    out->holes = (uint8_t)(outward.holes + inward.holes);
}

TRK_INLINE uint32_t seed_of_job(const seed_jobs *a, uint32_t job)
{
    return a->kinks ? a->kinks[job].seed : a->order[job];
}

/* Starts a seed's outward leg, or its inward one. False if there is nothing to follow. */
TRK_INLINE bool begin_seed(const seed_jobs *a, uint32_t job, ckf_search *search, ckf_branch *b, ckf_leg legs[2])
{
    const search_space *space = &a->ckf.space;
    const uint32_t index = seed_of_job(a, job);
    const trk_seed seed = a->seeds.items[index];
    const uint32_t forced = FORCED_HITS - seed_is_pair(&seed);
    TRK_WHOLE(seed_start, start, &a->starts[index]);
    const bool inwards = search->inwards;
    if (!inwards) {
        search->event = (uint16_t)start->event;
        search->tries = 0;
        search->least_score = space->pass.score_min - seed.pair_score - MOST_GAINED_LATER;
        search->kink = a->kinks ? &a->kinks[job] : NULL;
        search->kink_from = a->kinks ? search->kink->from : TRK_NONE;
        memset(&legs[1].tally, 0, sizeof legs[1].tally);
    }
    if (!inwards && !start->is_followed)
        return false;
    const uint32_t last = forced == FORCED_HITS ? seed.points[2] : seed.points[1];
    search->seed_hits = (uint8_t)forced;
    search->distrusts = inwards && start->is_late;
    search->seed_points[0] = inwards ? seed.points[0] : last;
    search->seed_points[1] = inwards || forced == FORCED_HITS ? seed.points[1] : seed.points[0];
    search->seed_points[2] = inwards ? last : seed.points[0];
    const uint32_t taken = inwards ? legs[0].tally.hits : 0;
    search->room = (uint8_t)(a->out.stride - (inwards ? taken : INWARD_ROOM));
    search->hits = a->trails + (size_t)job * a->out.stride;
    search->best_hits = candidate_hits(&a->out, index) + taken;
    search->outward_hits = inwards && legs[0].tally.turnings > 0 ? (uint8_t)taken : 0;
    begin_leg(search, inwards ? inward_start(space, start, &legs[0]) : outward_start(space, start),
              inwards || !search->kink ? -TRK_HUGE : search->kink->score_to_beat, b, &legs[inwards]);
    return true;
}

TRK_INLINE bool may_have_kinked(const search_space *space, const trk_seed *seed, const ckf_leg *leg)
{
    const float most_gained_by_kink = 2; /* score: more has more false seeds searched on */
    const float surely_went_on = 20;     /* score that it has gained beyond the hole */
    const bool whole = !leg->stopped && leg->tally.holes == 0;
    return !whole && leg->stop.score + seed->pair_score + most_gained_by_kink > space->pass.score_min &&
           leg->tally.turnings == 0 && leg->tally.score < leg->stop.score + surely_went_on &&
           !layer_has_strips(&space->geometry.layers[space->grid.points[leg->stop.point].layer]);
}

/* False if the inward leg cannot save it, or if a kink has brought nothing. */
TRK_INLINE bool finish_outward(const seed_jobs *a, uint32_t index, const ckf_leg *leg)
{
    const search_space *space = &a->ckf.space;
    const trk_seed *seed = &a->seeds.items[index];
    if (a->stopped && may_have_kinked(space, seed, leg)) {
        const stopped_track track = {leg->stop, index, leg->tally.score};
        a->stopped[atomic_add(a->stopped_count, 1)] = track;
    }
    const bool found = leg->tally.hits > 0,
               hopeful = seed->pair_score + leg->tally.score + MOST_GAINED_LATER > space->pass.score_min;
    if (found || !a->kinks)
        judge_candidate(&a->out.items[index], found ? PASS_low_score : PASS_misfit);
    return found && hopeful;
}

TRK_INLINE void finish_seed(const seed_jobs *a, uint32_t index, const ckf_search *search, const ckf_leg legs[2])
{
    const trk_seed *seed = &a->seeds.items[index];
    const float pair_cost = 3; /* score: pairs are many, and strips confirm them in one coordinate only */
    const bool on_overlap = rests_on_overlap(&a->ckf.space, seed, legs);
    const float score = seed->pair_score - (seed_is_pair(seed) && !on_overlap ? pair_cost : 0) + legs[0].tally.score +
                        legs[1].tally.score;
    const trk_pass_count cut = failed_cut(&a->ckf.space, &legs[0], &legs[1].tally, on_overlap, score);
    judge_candidate(&a->out.items[index], cut);
    if (cut == PASS_tracks)
        store_candidate(a, index, search, legs, score);
}

/* True if the inward leg is to follow. */
TRK_INLINE bool end_leg(const seed_jobs *a, uint32_t job, ckf_search *search, const ckf_leg legs[2])
{
    const uint32_t index = seed_of_job(a, job);
    const bool has_layer_inside = a->starts[index].has_layer_inside;
    if (!search->inwards && !finish_outward(a, index, &legs[0]))
        return false;
    search->inwards = !search->inwards && has_layer_inside;
    if (!search->inwards)
        finish_seed(a, index, search, legs);
    return search->inwards;
}
