/* gpu/ckf/leg.h: the search from a seed in one direction, depth first and best hit first.
 * Close runners-up, be they hits or holes, wait on a stack. One is tried only if the branch that was preferred has lost
 * more since, to holes and chi-square, than it led by; so a clean track costs one branch. */
#pragma once

#include "gpu/ckf/kink.h"
#include "gpu/ckf/layer.h"

enum { MAX_WAITING = 3 }; /* branches, each a whole state in the thread's local memory */

typedef struct {
    float score, chi2;
    uint16_t coordinates, hits, layers;
    uint8_t holes;
    uint8_t turnings; /* apexes and perigees between its hits */
} branch_tally;

typedef struct {
    trk_state state; /* at the last hit: a hole only moves the cursor */
    layer_cursor cursor;
    branch_tally tally;
    float regret;                       /* score lost against a track that has no holes and average chi-squares */
    uint32_t last_point;                /* the first that it took on its last layer */
    uint8_t seed_hits_left, open_holes; /* holes since the last hit */
    bool radiates;                      /* it has shown itself to be an electron */
    bool doubted;                       /* it has had a hole, after which it may be on another particle's track */
} ckf_branch;

typedef struct {
    ckf_branch branch; /* before the layer */
    ranked_hit choice; /* there */
    bool on_strips;
    float lead; /* of the choice that was preferred */
} waiting_branch;

/* The best end that any branch has reached. */
typedef struct {
    trk_helix helix;
    float q_over_pt, q_over_pt_variance; /* before any turning or radiation */
    float regret;
    branch_tally tally; /* it has no hits while there is none */
    bool stopped;       /* inside the detector */
    track_stop stop;    /* the best place at which any branch met a hole */
} ckf_leg;

typedef enum { LAYER_HIT, LAYER_HOLE, LAYER_GAP, LAYER_MISFIT } layer_outcome;

/* One seed's search in one direction, apart from its branches. It is packed, to fit into shared memory. */
typedef struct {
    uint32_t *hits, *best_hits; /* of the current branch, whose beginning a waiting one shares, and of the best end */
    const trk_kink *kink;       /* NULL unless the seed is followed again, through this */
    uint32_t kink_from;         /* its `from`, or TRK_NONE */
    uint32_t seed_points[FORCED_HITS]; /* the last of them first */
    uint32_t tries;
    float least_score; /* below which an outward branch is given up */
    uint16_t event;
    uint8_t seed_hits;    /* two or three */
    bool inwards;         /* then they only prime the filter: the outward leg has them already */
    bool distrusts;       /* the particle may not have been there, and a poor hit is then worse than none */
    uint8_t room;         /* for hits */
    uint8_t outward_hits; /* which stand before `best_hits`, if a leg inwards could come by them */
    uint8_t waiting_count, branches;
    /* The rest is of the current branch's stay on a layer. */
    uint8_t place_before; /* in the stack, of the branch as it was before */
    uint16_t layer;
    uint8_t outcome; /* a layer_outcome, so far */
    bool chosen;     /* its next hit or hole is `choice`: as the seed or the kink has it, or as it waited for */
    bool of_seed;
    ranked_hit choice; /* after that, the runner-up that waits */
} ckf_search;

/* The place above the last keeps the current branch as it was before its layer. */
typedef struct {
    waiting_branch at[MAX_WAITING + 1];
} branch_stack;

TRK_INLINE float q_over_pt_variance_of(const trk_state *state)
{
    return covariance_element(&state->covariance, PAR_Q_OVER_PT, PAR_Q_OVER_PT) * (1 + state->excess);
}

/* Several at a time, so that a GPU does not wait for each in turn. */
TRK_INLINE void copy_hits(uint32_t *to, const uint32_t *from, uint32_t count)
{
    enum { AT_ONCE = 8 };
    TRK_ROLLED
    for (uint32_t first = 0; first < count; first += AT_ONCE) {
        uint32_t hits[AT_ONCE];
        TRK_UNROLL
        for (uint32_t k = 0; k < AT_ONCE; k++)
            hits[k] = first + k < count ? from[first + k] : 0;
        TRK_UNROLL
        for (uint32_t k = 0; k < AT_ONCE; k++)
            if (first + k < count)
                to[first + k] = hits[k];
    }
}

TRK_INLINE void offer_end(const ckf_search *search, const ckf_branch *b, float cost, bool stopped, ckf_leg *best)
{
    if (b->seed_hits_left > 0 || !(b->tally.score - cost > best->tally.score))
        return;
    best->helix = b->state.helix;
    if ((b->tally.turnings == 0 && !b->radiates) || best->tally.hits == 0) {
        best->q_over_pt = b->state.helix.q_over_pt;
        best->q_over_pt_variance = q_over_pt_variance_of(&b->state);
    }
    best->tally = b->tally;
    best->tally.score -= cost;
    best->regret = b->regret + (stopped ? TRK_HUGE : 0);
    best->stopped = stopped;
    copy_hits(search->best_hits, search->hits, b->tally.hits);
}

/* A looper may miss one more layer for each turning, near which it only grazes them. */
TRK_INLINE bool has_few_holes(const trk_pass_config *pass, const branch_tally *tally, int more)
{
    return tally->holes + more <= pass->max_holes + tally->turnings;
}

/* False if the branch has too many holes to go on. A particle may end in the material, so a first hole is also an
 * end. */
TRK_INLINE bool take_hole(const trk_pass_config *pass, const ckf_search *search, ckf_branch *b, ckf_leg *best)
{
    const float stop_cost = 4; /* score: about two in a hundred hadrons end in a layer */
    if (b->open_holes == 0 && (!search->inwards || pass->displaced))
        offer_end(search, b, search->inwards ? 0 : least(pass->hole_cost, stop_cost), true, best);
    if (b->open_holes == 0 && b->seed_hits_left == 0 && b->tally.holes == 0 && b->tally.score > best->stop.score) {
        const track_stop stop = {b->state.helix, q_over_pt_variance_of(&b->state), b->last_point, b->tally.score};
        best->stop = stop;
    }
    b->tally.score -= pass->hole_cost;
    b->regret += 2 * pass->hole_cost; /* the hit that it lacks would have gained about as much */
    b->open_holes++;
    b->doubted |= !search->inwards && b->seed_hits_left == 0;
    const bool goes_on = has_few_holes(pass, &b->tally, b->open_holes) &&
                         (search->inwards || b->seed_hits_left > 0 || b->tally.score > search->least_score);
    if (!goes_on && search->inwards)
        offer_end(search, b, 0, false, best);
    return goes_on;
}

/* Takes the better of the best hit and none, and lets the runner-up wait. The branch as it was before this layer is
 * already in the next place of the stack. */
TRK_INLINE ranked_hit choose(ckf_search *search, branch_stack *stack, const ckf_branch *b, layer_ranking ranking,
                             float hole_cost, bool on_strips)
{
    const float widest_lead = 8; /* score: a runner-up further behind would seldom win */
    const ranked_hit none = {TRK_NONE, -hole_cost};
    const bool hit_first = ranking.best.gain > none.gain;
    const ranked_hit first = hit_first ? ranking.best : none;
    /* On a layer that the seed skips, any hit is more likely chance than its score says. */
    const bool hit_second = ranking.second.gain > none.gain && b->seed_hits_left == 0;
    const ranked_hit second = !hit_first ? ranking.best : hit_second ? ranking.second : none;
    if (first.gain - second.gain < widest_lead && search->waiting_count < MAX_WAITING) {
        waiting_branch *waiting = &stack->at[search->waiting_count++];
        waiting->choice = search->choice = second;
        waiting->on_strips = on_strips;
        waiting->lead = first.gain - second.gain;
    }
    return first;
}

/* The next waiting branch that could still win. Strips mislead more often, so there twice as many are tried. */
TRK_INLINE const waiting_branch *next_waiting(ckf_search *search, const branch_stack *stack, const ckf_leg *best,
                                              int max_branches)
{
    const float caution = 3; /* regret that chance gives a right branch */
    while (search->waiting_count > 0) {
        const waiting_branch *waiting = &stack->at[--search->waiting_count];
        const bool could_win = best->regret - waiting->branch.regret > waiting->lead + caution;
        const int most_branches = waiting->on_strips && max_branches > 1 ? 2 * max_branches : max_branches;
        if (could_win & (search->branches < most_branches)) {
            search->branches++;
            return waiting;
        }
    }
    return NULL;
}

TRK_INLINE void begin_leg(ckf_search *search, trk_state start, float score_to_beat, ckf_branch *b, ckf_leg *best)
{
    memset(b, 0, sizeof *b);
    b->state = start;
    b->seed_hits_left = search->seed_hits;
    best->tally = b->tally;
    best->tally.score = score_to_beat;
    best->regret = TRK_HUGE;
    best->stopped = false;
    best->stop.score = -TRK_HUGE;
    search->waiting_count = 0;
    search->branches = 1;
    search->chosen = false;
}
