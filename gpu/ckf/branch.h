/* gpu/ckf/branch.h: takes one branch of a leg across its next layer, in three steps: it enters the layer, gathers its
 * hits there one by one, and leaves. */
#pragma once

#include "gpu/ckf/leg.h"

TRK_INLINE uint32_t seed_point(const ckf_search *search, const ckf_branch *b)
{
    return b->seed_hits_left == 0 ? TRK_NONE : search->seed_points[b->seed_hits_left - 1];
}

TRK_INLINE bool is_at_kink(const ckf_search *search, const ckf_branch *b)
{
    return !search->inwards && b->seed_hits_left == 0 && b->last_point == search->kink_from;
}

/* The angle by which a track may stray between two layers: several sigma of scattering, plus the seed's error. */
TRK_INLINE float usual_wander(const trk_state *state)
{
    const float stray_at_1_gev = 0.008f, stray_when_stiff = 0.004f; /* radians */
    return fmaf(stray_at_1_gev, state->inverse_momentum, stray_when_stiff);
}

TRK_INLINE layer_crossing next_crossing(const ckf_space *ckf, const ckf_search *search, ckf_branch *b)
{
    const trk_geometry *g = &ckf->space.geometry;
    const bool kinks = is_at_kink(search, b);
    const uint32_t forced = kinks ? search->kink->to : seed_point(search, b);
    const trk_point *p = forced == TRK_NONE ? NULL : &ckf->space.grid.points[forced];
    if (!p || !(search->inwards || kinks || b->seed_hits_left == search->seed_hits))
        return next_layer(g, &b->state.helix, usual_wander(&b->state), &b->cursor, p ? p->layer : TRK_NONE);
    b->cursor = cursor_leaving(g, p->layer, point_vec3r(p), b->state.helix.slope, search->inwards ? -1 : 1);
    if (kinks && search->kink->q_over_pt != 0) {
        b->state.helix.q_over_pt = search->kink->q_over_pt;
        state_take_momentum(&b->state);
    }
    const layer_crossing crossing = {p->layer, helix_path_to_point(&b->state.helix, point_position(p))};
    return crossing;
}

/* A track that meets a magnet before its momentum is known is bent by a large, unknown angle. The filter is linear, so
 * this adds the next order: to where it is sought, and to its direction once a hit has `turned` it. */
TRK_INLINE void allow_for_unknown_turn(trk_state *state, float s)
{
    const float variance = covariance_element(&state->covariance, PAR_PHI, PAR_PHI);
    state->covariance.diagonal[PAR_Z] += square(0.25f * state->helix.slope * s * variance);
}

TRK_INLINE void allow_for_large_turn(trk_state *state, float turned)
{
    const float error = 0.3f * turned * (turned + fabsf(state->helix.sin_phi));
    state->covariance.diagonal[PAR_PHI] += square(error);
    state->covariance.diagonal[PAR_SLOPE] += square(error * state->helix.slope);
    state->covariance.diagonal[PAR_Q_OVER_PT] += square(0.3f * turned * state->helix.q_over_pt);
}

/* Updates the branch with a hit; false if that is one of the seed's and does not fit. */
TRK_INLINE bool take_hit(const ckf_space *ckf, const ckf_search *search, ranked_hit hit, bool of_seed, ckf_branch *b,
                         layer_hits *taken)
{
    const float trust_after_hole = 0.6f; /* share of a hit's gain that counts */
    const float seed_slack = 8;          /* on chi2_max, because the score judges the seed's hits better than a cut */
    const search_space *space = &ckf->space;
    const trk_point *p = &space->grid.points[hit.point];
    const uint32_t measurement = p->measurement;
    const trk_layer *layer = &space->geometry.layers[search->layer];
    const trk_match match = match_in_layer(ckf, &b->state, layer, &ckf->measurements[measurement]);
    trk_update update;
    const float sine = b->state.helix.sin_phi, chi2 = update_state(&b->state, &match, &update);
    if (has_planes(&space->geometry))
        allow_for_large_turn(&b->state, fabsf(b->state.helix.sin_phi - sine));
    const float scaled = chi2 / (1 + b->state.excess),
                cost = chi2_cost(&space->pass, scaled) + shape_cost(&b->state, &match);
    b->state.was_merged = match.merged;
    b->seed_hits_left -= of_seed && !(p->flags & POINT_FIRST_STRIP);
    if (of_seed && search->inwards)
        return true;
    if (of_seed) { /* the chances of the first two are in the seed's pair score, and so are those of a third stereo
                      point */
        hit.gain = -cost;
        if (search->seed_hits - b->seed_hits_left == FORCED_HITS && !(p->flags & POINT_SECOND_STRIP)) {
            const float density = grid_density(&space->geometry, &space->grid, p->event, layer, point_along(p, layer));
            hit.gain -= rough_log(density * (2 * TRK_PI / sqrtf(update.weight[0] * update.weight[1])));
        }
    }
    const int coordinates = match.measures[0] + match.measures[1];
    b->tally.score += b->doubted && hit.gain > 0 ? trust_after_hole * hit.gain : hit.gain;
    b->tally.chi2 += chi2;
    b->tally.coordinates = (uint16_t)(b->tally.coordinates + coordinates);
    b->regret += cost - 0.5f * (float)coordinates;
    b->last_point = taken->count == 0 ? hit.point : b->last_point;
    add_layer_hit(taken, measurement | (match.merged ? HIT_MERGED : 0), search->inwards ? -match.ahead : match.ahead);
    return !of_seed || scaled < seed_slack * space->pass.chi2_max;
}

/* A slow, heavy particle scatters more than the mass assumed, and a detector's errors may be understated. Either shows
 * in the chi-square so far, against which the declared errors count as chi2_tail degrees of freedom. */
TRK_INLINE float excess_variance_of(const trk_pass_config *pass, const branch_tally *tally)
{
    const float most_excess = 8; /* so errors grow at most threefold */
    const float ndf = most((float)tally->coordinates - (PAR_COUNT - 1), 0);
    return clamp((tally->chi2 - ndf - pass->chi2_tail) / (pass->chi2_tail + ndf), 0, most_excess);
}

TRK_INLINE void close_layer(const ckf_space *ckf, ckf_search *search, const ckf_branch *before, ckf_branch *b,
                            uint32_t layer, const layer_hits *taken)
{
    TRK_ROLLED
    for (uint32_t i = 0; i < taken->count && b->tally.hits < search->room; i++)
        search->hits[b->tally.hits++] = taken->hits[i];
    b->tally.layers += taken->count > 0;
    b->tally.holes += b->open_holes;
    b->open_holes = 0;
    if (search->inwards)
        return;
    b->state.excess = excess_variance_of(&ckf->space.pass, &b->tally);
    if (has_planes(&ckf->space.geometry))
        state_doubt_momentum(&ckf->space.geometry, &b->state, ckf->space.pass.pt_min);
    else if (b->seed_hits_left == 0 && search->seed_hits + b->tally.layers > FORCED_HITS + 1)
        state_take_momentum(&b->state);
    if (b->cursor.turnings > 0 || b->tally.turnings > 0) {
        const trk_helix *was = &before->state.helix;
        b->cursor = cursor_flying(&ckf->space.geometry, layer, &b->state.helix);
        b->tally.turnings += cursor_heads_inwards(b->cursor) != (helix_ahead(was, was->position) < 0);
    }
}

TRK_INLINE void begin_stay(const search_space *space, ckf_search *search, const ckf_branch *b, uint32_t layer)
{
    const float kink_cost = 3; /* score: a few in a hundred tracks kink on a layer */
    const uint32_t forced = seed_point(search, b);
    const bool kinks = is_at_kink(search, b);
    search->place_before = search->waiting_count;
    search->layer = (uint16_t)layer;
    search->outcome = LAYER_GAP;
    search->of_seed = forced != TRK_NONE && space->grid.points[forced].layer == layer;
    if (search->of_seed || kinks) {
        const ranked_hit given = {kinks ? search->kink->to : forced, kinks ? search->kink->gain - kink_cost : 0};
        search->choice = given;
        search->chosen = true;
    }
}

/* Takes the hit that was chosen, or else one from the ranking. False when there can be no more. After the first the
 * window is tight, and takes those on overlapping modules without branching. */
TRK_INLINE bool gather_hit(const ckf_space *ckf, ckf_search *search, branch_stack *stack, ckf_branch *b,
                           layer_ranking ranking, layer_hits *taken)
{
    const float most_gained_by_twin = 2.5f; /* score */
    const search_space *space = &ckf->space;
    const bool of_seed = search->of_seed;
    ranked_hit hit = search->choice;
    bool more = true;
    if (!search->chosen) {
        if (search->distrusts)
            drop_unlikely(&ranking);
        more = ranking.second.point != TRK_NONE;
        hit = ranking.best;
        if (taken->count == 0) {
            const bool live = layer_place_of(&space->geometry, search->layer, b->state.helix.position) == PLACE_LIVE;
            hit = choose(search, stack, b, ranking, live ? most(space->pass.hole_cost, 1e-6f) : 0, /* 0 is no hole */
                         layer_has_strips(&space->geometry.layers[search->layer]));
        }
    }
    search->chosen = search->of_seed = false;
    /* Another particle's hit has a twin too, so a twin tells less than its tiny window suggests. */
    hit.gain = taken->count > 0 ? least(hit.gain, most_gained_by_twin) : hit.gain;
    const bool wanted = hit.point != TRK_NONE && (taken->count == 0 || hit.gain >= 0);
    if (wanted && taken->count == MAX_LAYER_HITS) {
        note_bound(space->limited, search->event, TRK_BOUND_TRACK_HITS);
        return false;
    }
    /* A runner-up that is the best hit's twin would only lead to the same hits again. */
    if (wanted && taken->count > 0 && search->waiting_count > search->place_before && hit.point == search->choice.point)
        search->waiting_count--;
    if (wanted)
        search->outcome = take_hit(ckf, search, hit, of_seed, b, taken) ? LAYER_HIT : LAYER_MISFIT;
    else if (taken->count == 0 && hit.gain < 0)
        search->outcome = LAYER_HOLE;
    if (of_seed && search->outcome == LAYER_HIT && space->grid.points[hit.point].flags & POINT_FIRST_STRIP) {
        search->choice.point = hit.point + 1;
        search->chosen = search->of_seed = true;
        return true;
    }
    return more && wanted && search->outcome == LAYER_HIT && !(of_seed && search->inwards);
}

/* Beside what transport adds: a kink, or an electron's loss to radiation. */
TRK_INLINE crossed_material allow_for_accidents(const ckf_space *ckf, const ckf_search *search, ckf_branch *b,
                                                uint32_t layer)
{
    const float radiated = 0.415f; /* variance of the share of energy kept, for each radiation length (Bethe-Heitler) */
    const float with_tails = 2;    /* on that variance: the loss is far from Gaussian */
    const float radiation_loss = 0.5f; /* the relative error of the momentum after a hard photon */
    const float kink_loss = 0.05f;     /* the same after a kink, which the last hit before it may have bent */
    const trk_layer *next = &ckf->space.geometry.layers[layer];
    crossed_material unlisted = {{0}, {0}};
    float loss_variance = 0;
    const bool kinks = is_at_kink(search, b);
    b->radiates |= kinks && search->kink->q_over_pt != 0;
    if (ckf->space.pass.electrons || b->radiates)
        loss_variance = with_tails * radiated * next->x_over_x0 * helix_obliquity(next->shape, &b->state.helix);
    if (kinks) {
        add_kink(&unlisted, search->kink->kick);
        loss_variance += square(b->radiates ? radiation_loss : kink_loss);
    }
    b->state.covariance.diagonal[PAR_Q_OVER_PT] += loss_variance * square(b->state.helix.q_over_pt);
    return unlisted;
}

/* The modules that a track crosses without a hit act in its next step. */
TRK_INLINE void pass_modules(const trk_geometry *g, uint32_t index, const trk_helix *there, trk_state *state)
{
    if (layer_place_of(g, index, there->position) == PLACE_EMPTY)
        return;
    const trk_layer *layer = &g->layers[index];
    const float path = helix_obliquity(layer->shape, there);
    state->x_over_x0 = fmaf(layer->modules.x_over_x0, path, state->x_over_x0);
    state->density = fmaf(layer->modules.areal_density, path, state->density);
}

/* Nothing is held against a track for ending after its apex. */
TRK_INLINE bool is_coming_back(const ckf_branch *b, float s)
{
    if (b->tally.turnings > 0 || b->cursor.turnings == 0)
        return b->tally.turnings > 0;
    const trk_orbit orbit = helix_orbit(&b->state.helix);
    return fmaf(orbit.curvature, s, orbit.phase) > TRK_PI;
}

/* Finds a branch's next layer. There is none when it ends. */
TRK_INLINE layer_crossing aim_at_layer(const ckf_space *ckf, ckf_search *search, branch_stack *stack, ckf_branch *b,
                                       ckf_leg *best)
{
    const float margin = 1.1f; /* on the pass's highest q/pT, for the error of the track's */
    stack->at[search->waiting_count].branch = *b;
    layer_crossing crossing = next_crossing(ckf, search, b);
    const bool full = b->tally.hits >= search->room && b->seed_hits_left == 0;
    const bool returns = crossing.layer != TRK_NONE && is_coming_back(b, crossing.s);
    /* The way back is costly, and not gone for a track that the pass did not ask for. */
    const bool too_soft = returns && fabsf(b->state.helix.q_over_pt) * ckf->space.pass.pt_min > margin;
    if (crossing.layer == TRK_NONE || full || returns)
        offer_end(search, b, 0, false, best);
    if (returns && !too_soft) /* however clean it is so far, another branch may get further */
        best->regret = TRK_HUGE;
    if (full && crossing.layer != TRK_NONE)
        note_bound(ckf->space.limited, search->event, TRK_BOUND_TRACK_HITS);
    b->state.is_returning = returns;
    crossing.layer = full || too_soft ? TRK_NONE : crossing.layer;
    return crossing;
}

TRK_INLINE void enter_layer(const ckf_space *ckf, ckf_search *search, ckf_branch *b, layer_crossing crossing,
                            layer_hits *taken)
{
    begin_stay(&ckf->space, search, b, crossing.layer);
    const crossed_material unlisted = allow_for_accidents(ckf, search, b, crossing.layer);
    transport_through(&ckf->space.geometry, &b->state, ckf->space.geometry.mass, crossing.s,
                      search->inwards ? -1.f : 1.f, &unlisted);
    if (has_planes(&ckf->space.geometry))
        allow_for_unknown_turn(&b->state, crossing.s);
    taken->count = 0;
    taken->earlier = search->inwards ? search->best_hits - search->outward_hits : search->hits;
    taken->earlier_count = search->inwards ? search->outward_hits : b->state.is_returning ? b->tally.hits : 0;
}

/* False when the branch ends there. */
TRK_INLINE bool leave_layer(const ckf_space *ckf, ckf_search *search, const branch_stack *stack, ckf_branch *b,
                            ckf_leg *best, const layer_hits *taken)
{
    const ckf_branch *before = &stack->at[search->place_before].branch;
    if (search->outcome == LAYER_HIT) {
        close_layer(ckf, search, before, b, search->layer, taken);
        return true;
    }
    if (search->outcome == LAYER_MISFIT)
        return false;
    const trk_helix there = b->state.helix;
    b->state = before->state;
    pass_modules(&ckf->space.geometry, search->layer, &there, &b->state);
    return search->outcome == LAYER_GAP || take_hole(&ckf->space.pass, search, b, best);
}

/* After each layer, goes on with this branch if it is alive, or else with one that waits. False when none is left, or
 * no tries. */
TRK_INLINE bool continue_leg(const ckf_space *ckf, ckf_search *search, const branch_stack *stack, ckf_branch *b,
                             bool alive, ckf_leg *best)
{
    if (search->tries > MAX_SEED_TRIES) {
        offer_end(search, b, 0, true, best);
        note_bound(ckf->space.limited, search->event, TRK_BOUND_TRIES);
        return false;
    }
    const waiting_branch *waiting = alive ? NULL : next_waiting(search, stack, best, ckf->space.pass.max_branches);
    search->chosen = waiting;
    if (waiting) {
        *b = waiting->branch;
        search->choice = waiting->choice;
    }
    return alive || waiting;
}
