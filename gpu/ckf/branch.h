/* gpu/ckf/branch.h: follows a seed through the layers in one direction, depth first and best hit first.
 * Close runners-up, be they hits or holes, wait on a stack. One is tried only if the branch that was preferred has lost
 * more since, to holes and chi-square, than it led by; so a clean track costs one branch. */
#pragma once

#include "gpu/ckf/layer.h"

enum { MAX_TRACK_HITS = 32, MAX_WAITING = 3, FORCED_HITS = 3 };

typedef struct {
    float score, chi2;
    uint8_t hits, layers, holes, coordinates;
} branch_tally;

typedef struct {
    trk_state state; /* at the last hit: a hole only moves the cursor */
    layer_cursor cursor;
    branch_tally tally;
    float regret;                  /* score lost against a track that has no holes and average chi-squares */
    uint8_t seed_hits, open_holes; /* taken so far; holes since the last hit */
} ckf_branch;

typedef struct {
    ckf_branch branch; /* before the layer */
    ranked_hit choice; /* there */
    float lead;        /* of the choice that was preferred */
} waiting_branch;

/* The best end that any branch has reached. */
typedef struct {
    trk_helix helix;
    float kappa_variance, regret;
    branch_tally tally; /* its score is -TRK_HUGE while there is none */
    bool stopped;       /* inside the detector */
    uint32_t hits[MAX_TRACK_HITS];
} ckf_leg;

/* One seed's search in one direction, apart from the branch that is being followed. */
typedef struct {
    uint32_t seed_points[FORCED_HITS]; /* in the order that this leg meets them */
    bool inwards;                      /* then they only prime the filter: the outward leg has them already */
    bool resumed;                      /* the branch has just left the stack, and `choice` is its next hit or hole */
    ranked_hit choice;
    uint32_t event, room, tries, waiting_count;
    int branches;
    uint32_t *hits;          /* of the current branch; a waiting one shares its beginning */
    waiting_branch *waiting; /* MAX_WAITING of them */
} ckf_search;

TRK_INLINE void offer_end(const ckf_search *search, const ckf_branch *b, float cost, bool stopped, ckf_leg *best)
{
    if (b->seed_hits < FORCED_HITS || !(b->tally.score - cost > best->tally.score))
        return;
    best->helix = b->state.helix;
    best->kappa_variance = covariance_element(&b->state.covariance, PAR_KAPPA, PAR_KAPPA);
    best->tally = b->tally;
    best->tally.score -= cost;
    best->regret = b->regret + (stopped ? TRK_HUGE : 0);
    best->stopped = stopped;
    for (uint32_t i = 0; i < b->tally.hits; i++)
        best->hits[i] = search->hits[i];
}

/* False if the branch has too many holes to go on. A particle may end in the material, so a first hole is also an end.
 */
TRK_INLINE bool take_hole(const trk_pass_config *pass, const ckf_search *search, ckf_branch *b, ckf_leg *best)
{
    if (b->open_holes == 0 && (!search->inwards || pass->displaced))
        offer_end(search, b, search->inwards ? 0 : pass->hole_cost, true, best);
    b->tally.score -= pass->hole_cost;
    b->regret += 2 * pass->hole_cost; /* the hit that it lacks would have gained about as much */
    b->open_holes++;
    const bool goes_on = b->tally.holes + b->open_holes <= pass->max_holes;
    if (!goes_on && search->inwards)
        offer_end(search, b, 0, false, best);
    return goes_on;
}

TRK_INLINE uint32_t seed_point(const ckf_search *search, const ckf_branch *b)
{
    if (b->seed_hits == FORCED_HITS)
        return TRK_NONE;
    return b->seed_hits == 0   ? search->seed_points[0]
           : b->seed_hits == 1 ? search->seed_points[1]
                               : search->seed_points[2];
}

TRK_INLINE layer_crossing next_crossing(const ckf_space *ckf, const ckf_search *search, ckf_branch *b)
{
    const trk_geometry *g = &ckf->space.geometry;
    const uint32_t forced = seed_point(search, b);
    const trk_point *p = forced == TRK_NONE ? NULL : &ckf->space.grid.points[forced];
    if (!p || !(search->inwards || b->seed_hits == 0))
        return next_layer(g, &b->state, &b->cursor, p ? p->layer : TRK_NONE);
    const int step = search->inwards ? -1 : 1;
    b->cursor = cursor_leaving(g, p->layer, p->r, p->z, step, b->state.helix.slope < 0 ? -step : step);
    const layer_crossing crossing = {p->layer, helix_path_to_point(&b->state.helix, point_position(p))};
    return crossing;
}

/* Updates the branch with a hit; false if that is one of the seed's and does not fit. */
TRK_INLINE bool take_hit(const ckf_space *ckf, const ckf_search *search, ranked_hit hit, bool of_seed, ckf_branch *b,
                         layer_hits *taken)
{
    const search_space *space = &ckf->space;
    const trk_point *p = &space->grid.points[hit.point];
    const trk_measurement *m = &ckf->measurements[p->measurement];
    const trk_layer *layer = &space->geometry.layers[p->layer];
    const trk_match match = match_in_layer(ckf, &b->state, layer, m);
    trk_update update;
    const float chi2 = update_state(&space->geometry, &b->state, &match, m->module, &update);
    b->seed_hits += of_seed;
    if (of_seed && search->inwards)
        return true;
    if (of_seed) { /* the chances of the first two are in the seed's pair score */
        const float density = grid_density(&space->geometry, &space->grid, p->event, layer, point_along(p, layer));
        const float area = 2 * TRK_PI / sqrtf(update.weight[0] * update.weight[1]);
        hit.gain = -0.5f * chi2 - shape_cost(&match) - (b->seed_hits == FORCED_HITS ? rough_log(density * area) : 0);
    }
    const int coordinates = match.measures[0] + match.measures[1];
    b->tally.score += hit.gain;
    b->tally.chi2 += chi2;
    b->tally.coordinates = (uint8_t)(b->tally.coordinates + coordinates);
    b->regret += 0.5f * (chi2 - (float)coordinates) + shape_cost(&match);
    add_layer_hit(taken, p->measurement | (match.merged ? HIT_MERGED : 0), m->module,
                  search->inwards ? -match.ahead : match.ahead);
    return chi2 < 1.5f * space->pass.chi2_max;
}

TRK_INLINE void close_layer(ckf_search *search, ckf_branch *b, const layer_hits *taken)
{
    for (uint32_t i = 0; i < taken->count && b->tally.hits < search->room; i++)
        search->hits[b->tally.hits++] = taken->hits[i];
    b->tally.layers += taken->count > 0;
    b->tally.holes += b->open_holes;
    b->open_holes = 0;
    if (b->seed_hits == FORCED_HITS && !search->inwards)
        state_take_momentum(&b->state);
}

TRK_INLINE float cost_of_no_hit(const ckf_space *ckf, uint32_t layer, const trk_state *there)
{
    const vec3 p = there->helix.position;
    const float along = ckf->space.geometry.layers[layer].is_disc ? vec3_perp(p) : p.z;
    const float cost = most(ckf->space.pass.hole_cost, 1e-6f); /* 0 would mean that it is no hole */
    return layer_is_live_at(&ckf->space.geometry, layer, trk_atan2(p.y, p.x), along) ? cost : 0;
}

/* Takes the better of the best hit and none, and lets the runner-up wait. `before` is the branch before this layer. */
TRK_INLINE ranked_hit choose(ckf_search *search, const ckf_branch *before, layer_ranking ranking, float hole_cost)
{
    const float widest_lead = 8;
    const ranked_hit none = {TRK_NONE, -hole_cost};
    const bool hit_first = ranking.best.gain > none.gain;
    const ranked_hit first = hit_first ? ranking.best : none;
    /* On a layer that the seed skips, any hit is more likely chance than its score says. */
    const bool hit_second = ranking.second.gain > none.gain && before->seed_hits == FORCED_HITS;
    const ranked_hit second = !hit_first ? ranking.best : hit_second ? ranking.second : none;
    if (first.gain - second.gain < widest_lead && search->waiting_count < MAX_WAITING) {
        waiting_branch *waiting = &search->waiting[search->waiting_count++];
        waiting->branch = *before;
        waiting->choice = second;
        waiting->lead = first.gain - second.gain;
    }
    return first;
}

typedef enum { LAYER_HIT, LAYER_HOLE, LAYER_GAP, LAYER_MISFIT } layer_outcome;

/* Gathers the branch's hits on the layer that it has reached. After the first the window is tight, and takes those on
 * overlapping modules without branching. */
TRK_INLINE layer_outcome gather_hits(const ckf_space *ckf, ckf_search *search, const ckf_branch *before, ckf_branch *b,
                                     uint32_t layer, layer_hits *taken)
{
    const uint32_t forced = seed_point(search, b);
    bool of_seed = forced != TRK_NONE && ckf->space.grid.points[forced].layer == layer;
    bool chosen = of_seed || search->resumed, more = true;
    ranked_hit hit = {forced, 0};
    hit = of_seed ? hit : search->choice;
    layer_outcome outcome = LAYER_GAP;
    for (taken->count = 0; more; chosen = of_seed = false) {
        if (!chosen) {
            const layer_ranking ranking =
                rank_hits(ckf, &b->state, &ckf->space.geometry.layers[layer], search->event, taken, &search->tries);
            more = ranking.second.point != TRK_NONE;
            hit = taken->count > 0 ? ranking.best
                                   : choose(search, before, ranking, cost_of_no_hit(ckf, layer, &b->state));
        }
        /* Another particle's hit has a twin too, so a twin tells less than its tiny window suggests. */
        hit.gain = taken->count > 0 ? least(hit.gain, 2.5f) : hit.gain;
        const bool wanted = hit.point != TRK_NONE && (taken->count == 0 || hit.gain >= 0);
        if (wanted)
            outcome = take_hit(ckf, search, hit, of_seed, b, taken) ? LAYER_HIT : LAYER_MISFIT;
        else if (taken->count == 0 && hit.gain < 0)
            outcome = LAYER_HOLE;
        more = more && wanted && outcome == LAYER_HIT && taken->count < MAX_LAYER_HITS && !(of_seed && search->inwards);
    }
    return outcome;
}

/* Takes a branch across its next layer. False when it ends. */
TRK_INLINE bool cross_layer(const ckf_space *ckf, ckf_search *search, ckf_branch *b, ckf_leg *best)
{
    const ckf_branch before = *b;
    const layer_crossing crossing = next_crossing(ckf, search, b);
    if (crossing.layer == TRK_NONE || (b->tally.hits >= search->room && b->seed_hits == FORCED_HITS)) {
        offer_end(search, b, 0, false, best);
        return false;
    }
    transport(&ckf->space.geometry, &b->state, crossing.s, search->inwards ? -1.f : 1.f);
    layer_hits taken;
    const layer_outcome outcome = gather_hits(ckf, search, &before, b, crossing.layer, &taken);
    if (outcome == LAYER_HIT)
        close_layer(search, b, &taken);
    else
        b->state = before.state;
    return outcome == LAYER_HOLE ? take_hole(&ckf->space.pass, search, b, best) : outcome != LAYER_MISFIT;
}

/* The next waiting branch that could still win. */
TRK_INLINE const waiting_branch *next_waiting(ckf_search *search, const ckf_leg *best)
{
    const float caution = 3; /* regret that chance gives a right branch */
    while (search->waiting_count > 0) {
        const waiting_branch *waiting = &search->waiting[--search->waiting_count];
        if (best->regret - waiting->branch.regret > waiting->lead + caution)
            return waiting;
    }
    return NULL;
}

TRK_INLINE void begin_leg(ckf_search *search, trk_state start, ckf_branch *b, ckf_leg *best)
{
    memset(b, 0, sizeof *b);
    b->state = start;
    best->tally = b->tally;
    best->tally.score = -TRK_HUGE;
    best->regret = TRK_HUGE;
    search->waiting_count = 0;
    search->branches = 1;
    search->resumed = false;
}

/* One layer of a leg. False when no branch is left. */
TRK_INLINE bool advance_leg(const ckf_space *ckf, ckf_search *search, ckf_branch *b, ckf_leg *best)
{
    const bool alive = cross_layer(ckf, search, b, best);
    const waiting_branch *waiting =
        !alive && search->branches++ < ckf->space.pass.max_branches ? next_waiting(search, best) : NULL;
    search->resumed = waiting;
    if (waiting) {
        *b = waiting->branch;
        search->choice = waiting->choice;
    }
    if (search->tries <= MAX_TRIES_FOR_SEED)
        return alive || waiting;
    give_up_event(&ckf->space, search->event);
    return false;
}
