/* gpu/loopers/chains.h: decides in which direction each chain of legs was flown, and hands the hits of the later legs
 * to the first. */
#pragma once

#include "gpu/loopers/ends.h"
#include "gpu/runtime/launch.h"

#include <assert.h>

enum { MAX_LEGS = 64 }; /* even a thin gas stops a particle sooner */
static_assert(MAX_LEGS * MAX_TRACK_HITS <= TRK_MAX_LATER_HITS, "the tracks file can count their hits");

/* Where a leg goes. */
typedef struct {
    uint32_t first_leg; /* a stored track; TRK_NONE if it stays alone */
    uint32_t offset;    /* of its hits among the later ones of that */
    uint32_t entry;     /* the side at which the particle entered it */
} leg_place;

typedef struct {
    trk_store store; /* changes */
    const leg_end *ends;
    chain_end *chains;
    uint64_t *bids;        /* by end: cleared for the next round */
    leg_place *places;     /* by track, all TRK_NONE */
    uint32_t *hits_before; /* by track, zeroed: of later legs */
    reached_bounds *limited;
} chains_args;

typedef chains_args weigh_chain_args, place_legs_args, move_leg_args;

TRK_KERNEL void weigh_chain(const weigh_chain_args *a, uint32_t end)
{
    a->bids[end] = 0;
    if (a->ends[end].link != TRK_NONE)
        return;
    chain_end chain = {other_end(end), a->ends[end].birth};
    for (uint32_t legs = 1; a->ends[chain.far].link != TRK_NONE; legs++) {
        if (legs == MAX_LEGS) {
            note_bound(a->limited, a->ends[end].event, TRK_BOUND_TRACK_HITS);
            chain.far = TRK_NONE;
            break;
        }
        chain.score += a->ends[chain.far].onward;
        chain.far = other_end(a->ends[chain.far].link);
    }
    chain.score += chain.far == TRK_NONE ? 0 : a->ends[chain.far].death;
    a->chains[end] = chain;
}
TRK_EACH(weigh_chain, SHAPE_LIGHT)

TRK_KERNEL void place_legs(const place_legs_args *a, uint32_t end)
{
    if (a->ends[end].link != TRK_NONE || a->ends[other_end(end)].link == TRK_NONE)
        return;
    const chain_end chain = a->chains[end];
    if (chain.far == TRK_NONE || bid_of(chain.score, end) < bid_of(a->chains[chain.far].score, chain.far))
        return;
    uint32_t hits = 0;
    for (uint32_t entry = end; entry != TRK_NONE; entry = a->ends[other_end(entry)].link) {
        const leg_place place = {end / 2, hits, entry & 1};
        a->places[entry / 2] = place;
        hits += entry == end ? 0 : a->ends[entry].row_hits;
    }
    a->hits_before[end / 2] = hits;
}
TRK_EACH(place_legs, SHAPE_LIGHT)

TRK_KERNEL void move_leg(const move_leg_args *a, uint32_t index)
{
    const trk_store *store = &a->store;
    stored_track *track = &store->tracks[index];
    const later_legs own = {a->hits_before[index], a->hits_before[index + 1] - a->hits_before[index]};
    store->later[final_place(&store->track_index, track->place)] = own;
    const leg_place place = a->places[index];
    if (place.first_leg == TRK_NONE)
        return;
    uint32_t *hits = store->hits + track->first_hit;
    if (place.first_leg != index) {
        /* The extension may have given two legs the same hit, and took each to fly outwards. */
        const uint32_t count = a->ends[2 * index].row_hits;
        uint32_t *later = store->later_hits + a->hits_before[place.first_leg] + place.offset;
        for (uint32_t k = 0; k < count; k++)
            later[k] = hits[place.entry == SIDE_INNER ? k : count - 1 - k];
        track->is_left_out = true;
    } else if (place.entry == SIDE_OUTER) {
        reverse_hits(hits, track->hit_count);
        track->last = a->ends[2 * index + SIDE_INNER].helix;
    }
}
TRK_EACH(move_leg, SHAPE_LIGHT)
