/* gpu/extension/search.h: follows a track through the outer layers. On each, every hypothesis branches into the two
 * best hits on its road and none, and the best few of all these go on. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/collect/store.h"
#include "gpu/kalman/approach.h"
#include "gpu/runtime/launch.h"

enum { MAX_PICKS = 24 }; /* hits that a track may gain; every hypothesis has room for them */

typedef struct TRK_ALIGNED {
    trk_state state; /* at its last hit */
    float score;
    uint16_t count;
    uint8_t holes, open_holes;
    uint32_t hits[MAX_PICKS];
} hypothesis;

typedef struct {
    ckf_space ckf;
    trk_extension_config config;
    trk_store store;
    trk_state *states;      /* by track: where its search starts */
    hypothesis *hypotheses; /* scratch: twice config.hypotheses a track */
    hypothesis *best;       /* out, by track */
} extend_track_args;

typedef extend_track_args leave_inner_args;

/* Those beyond the track's own hits. */
TRK_INLINE layer_range outer_layers(const extend_track_args *a, const stored_track *track)
{
    const trk_geometry *g = &a->ckf.space.geometry;
    float r_min = a->config.r_min;
    if (track->hit_count > 0) {
        const uint32_t last = a->store.hits[track->first_hit + track->hit_count - 1];
        const trk_layer *layer = &g->layers[measurement_layer(&a->ckf, last)];
        r_min = most(layer_point(layer, layer->along_max, 1, 0).r, r_min);
    }
    return cylinders_between(g, most(vec3_perp(track->last.position), r_min), a->config.r_max);
}

/* A track that the passes have found starts from its last hit, with all that its hits tell. */
TRK_KERNEL void leave_inner(const extend_track_args *a, uint32_t index)
{
    const stored_track track = a->store.tracks[index];
    const layer_range layers = outer_layers(a, &track);
    const uint32_t *hits = a->store.hits + track.first_hit;
    trk_state state = state_near(track.last, 0, 0);
    if (layers.begin < layers.end &&
        helix_path_to_cylinder(&track.last, a->ckf.space.geometry.layers[layers.begin].position) < TRK_HUGE) {
        state = state_at_first_hit(&a->ckf, &track.last, hits, track.hit_count,
                                   rough_q_over_pt_sigma(track.last.q_over_pt));
        filter_through(&a->ckf, &state, hits, track.hit_count, a->config.chi2_max);
    }
    a->states[index] = state;
}
TRK_EACH(leave_inner, SHAPE_FILTER)

/* Best first, and the earlier among equals. */
typedef struct {
    hypothesis *items;
    int count, room;
} hypothesis_list;

TRK_INLINE void offer_hypothesis(hypothesis_list *list, const hypothesis *offered)
{
    int place = list->count;
    list->count += list->count < list->room;
    for (; place > 0 && list->items[place - 1].score < offered->score; place--)
        if (place < list->room)
            list->items[place] = list->items[place - 1];
    if (place < list->room)
        list->items[place] = *offered;
}

typedef struct {
    const ckf_space *ckf;
    uint32_t event, room; /* for hits */
    int32_t layer;
    uint32_t tries;
} outer_search;

/* Adds a hit, and with it those on the layer's other planes. True if the point `rival` was among them. */
TRK_INLINE bool pick_up(outer_search *search, hypothesis *h, ranked_hit hit, uint32_t rival)
{
    const ckf_space *ckf = search->ckf;
    const trk_layer *layer = &ckf->space.geometry.layers[search->layer];
    layer_hits taken;
    clear_layer_hits(&taken);
    bool took_rival = false;
    do {
        const uint32_t measurement = ckf->space.grid.points[hit.point].measurement;
        float ahead;
        take_point(ckf, &h->state, hit.point, &ahead);
        add_layer_hit(&taken, measurement, ahead);
        h->score += hit.gain;
        took_rival |= hit.point == rival;
        hit = rank_hits(ckf, &h->state, layer, search->event, &taken, &search->tries).best;
    } while (hit.gain > 0 && taken.count < MAX_LAYER_HITS && h->count + taken.count < search->room);
    for (uint32_t k = 0; k < taken.count; k++)
        h->hits[h->count++] = taken.hits[k];
    h->holes = (uint8_t)(h->holes + h->open_holes);
    h->open_holes = 0;
    return took_rival;
}

TRK_INLINE void branch_on_layer(const extend_track_args *a, outer_search *search, const hypothesis *parent,
                                hypothesis_list *next)
{
    const trk_geometry *g = &a->ckf.space.geometry;
    const trk_layer *layer = &g->layers[search->layer];
    trk_state there = parent->state;
    const bool reached = parent->count < search->room && reach_cylinder(g, &there, layer, 1);
    hypothesis child = *parent;
    if (reached && layer_place_of(g, (uint32_t)search->layer, there.helix.position) == PLACE_LIVE) {
        child.score -= a->config.hole_cost;
        child.open_holes++;
    }
    offer_hypothesis(next, &child);
    if (!reached)
        return;
    layer_hits none;
    clear_layer_hits(&none);
    const layer_ranking ranking = rank_hits(&a->ckf, &there, layer, search->event, &none, &search->tries);
    for (ranked_hit hit = ranking.best; hit.point != TRK_NONE; hit = ranking.second) {
        child = *parent;
        child.state = there;
        const bool took_second = pick_up(search, &child, hit, ranking.second.point);
        offer_hypothesis(next, &child);
        if (took_second)
            break;
    }
}

TRK_KERNEL void extend_track(const extend_track_args *a, uint32_t index)
{
    const search_space *space = &a->ckf.space;
    const stored_track track = a->store.tracks[index];
    const layer_range layers = outer_layers(a, &track);
    outer_search search = {&a->ckf, track.place.group / a->store.passes,
                           least_u32(MAX_PICKS, MAX_TRACK_HITS - (uint32_t)track.hit_count), 0, 0};
    a->best[index].count = 0;
    if (layers.begin >= layers.end || track.is_left_out || space->faults[search.event] != TRK_NONE)
        return;

    const int room = a->config.hypotheses;
    hypothesis *const mine = a->hypotheses + (size_t)index * 2 * (size_t)room;
    hypothesis_list now = {mine, 1, room};
    memset(mine, 0, sizeof *mine);
    trk_state state = a->states[index];
    for (int step = 0; step < APPROACH_STEPS; step++)
        approach(&space->geometry, &state, space->geometry.layers[layers.begin].low);
    mine->state = state;
    for (search.layer = layers.begin; search.layer < layers.end && search.tries < MAX_SEED_TRIES; search.layer++) {
        hypothesis_list next = {now.items == mine ? mine + room : mine, 0, room};
        for (int k = 0; k < now.count; k++)
            branch_on_layer(a, &search, &now.items[k], &next);
        now = next;
    }
    if (search.tries >= MAX_SEED_TRIES)
        note_bound(space->limited, search.event, TRK_BOUND_TRIES);
    if (now.items[0].count == search.room)
        note_bound(space->limited, search.event, TRK_BOUND_TRACK_HITS);
    if (now.items[0].score >= a->config.score_min)
        a->best[index] = now.items[0];
}
TRK_EACH(extend_track, SHAPE_FILTER)
