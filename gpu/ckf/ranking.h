/* gpu/ckf/ranking.h: rank_hits for the tracks of all a warp's lanes at once. Any lane may judge any track's hit. */
#pragma once

#include "gpu/ckf/layer.h"
#include "gpu/spacepoints/sweep.h"

/* By lane. A bid is a gain, and then a point: of equal ones, the first wins. */
typedef struct {
    uint64_t best[TRK_WARP], second[TRK_WARP];
    uint32_t neighbours[TRK_WARP];
    swept_point bundle[2 * TRK_WARP];
} shared_rankings;

/* Whether a point is in its owner's window, and not yet its hit. `taken` is the owner's. */
TRK_INLINE bool is_neighbour(const ckf_space *ckf, const search_window *own, trk_helix h, const layer_hits *taken,
                             swept_point at)
{
    TRK_WHOLE(trk_point, p, &ckf->space.grid.points[at.index == TRK_NONE ? 0 : at.index]);
    TRK_PREFETCH(&ckf->measurements[p->measurement]);
    search_window w = *own;
    WARP_FETCH(w.left, at.owner);
    WARP_FETCH(w.z, at.owner);
    WARP_FETCH(h, at.owner);
    return at.index != TRK_NONE && in_window(&w, &h, p) && !is_taken(taken, p->measurement);
}

TRK_INLINE void bid_for_owner(const ckf_space *ckf, const trk_state *own, float density, const layer_hits *taken,
                              swept_point at, shared_rankings *rankings)
{
    trk_state state = *own;
    WARP_FETCH(state.helix, at.owner);
    WARP_FETCH(state.inverse_momentum, at.owner);
    trk_match match;
    memset(&match, 0, sizeof match);
    if (at.index != TRK_NONE) {
        const trk_point *p = &ckf->space.grid.points[at.index];
        const trk_measurement *m = &ckf->measurements[p->measurement];
        match = match_in_layer(ckf, &state, &ckf->space.geometry.layers[p->layer], m);
        at.index = has_hit_on(ckf, taken, match.module) ? TRK_NONE : at.index;
    }
    WARP_FETCH(state.covariance, at.owner); /* only now, to spare registers */
    WARP_FETCH(state.excess, at.owner);
    WARP_FETCH(density, at.owner);
    state.was_merged = warp_read(state.was_merged, at.owner);
    if (at.index == TRK_NONE)
        return;
    atomic_add(&rankings->neighbours[at.owner], 1);
    const float gain = gain_of_match(&ckf->space.pass, &state, &match, density);
    if (!(gain > -TRK_HUGE))
        return;
    const uint64_t bid = bid_of(gain, ~at.index), rival = atomic_max64(&rankings->best[at.owner], bid);
    if (rival != 0)
        atomic_max64(&rankings->second[at.owner], rival < bid ? rival : bid);
}

TRK_INLINE ranked_hit hit_of_bid(uint64_t bid)
{
    const ranked_hit hit = {~(uint32_t)bid, bid == 0 ? -TRK_HUGE : score_of_bid(bid)};
    return hit;
}

/* A lane that wants no ranking gives no layer, and helps the others. `taken` is shared, and by lane. */
TRK_INLINE layer_ranking rank_hits_together(const ckf_space *ckf, const trk_state *state, const trk_layer *layer,
                                            uint32_t event, const layer_hits *taken, uint32_t *tries)
{
    TRK_SHARED shared_rankings by_warp[WARPS_OF(SHAPE_STEPPING)];
    shared_rankings *rankings = &by_warp[WARP_IN_GROUP];
    rankings->best[WARP_LANE] = rankings->second[WARP_LANE] = rankings->neighbours[WARP_LANE] = 0;
    search_window w = {0, 0, no_window(), 0, 0};
    if (layer)
        w = open_search(&ckf->space, state, layer, event);
    window_sweep sweep = sweep_open(&w.bins);
    point_bundle bundle = bundle_open(rankings->bundle);
    for (;;) {
        for (swept_point at; !bundle_is_full(&bundle) && sweep_next(&sweep, &w.bins, &at);)
            bundle_add(&bundle, at, is_neighbour(ckf, &w, state->helix, &taken[at.owner], at));
        if (bundle.count == 0)
            break;
        const swept_point at = bundle_take(&bundle);
        bid_for_owner(ckf, state, w.density, &taken[at.owner], at, rankings);
    }
    warp_barrier();
    layer_ranking ranking = {hit_of_bid(rankings->best[WARP_LANE]), hit_of_bid(rankings->second[WARP_LANE])};
    if (layer)
        close_search(&ckf->space, &w, event, rankings->neighbours[WARP_LANE], &ranking, tries);
    return ranking;
}
