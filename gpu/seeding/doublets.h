/* gpu/seeding/doublets.h: each warp pairs up its points together. Doublets are queued in any order; nothing that
 * follows depends on it. */
#pragma once

#include "gpu/seeding/pairing.h"
#include "gpu/spacepoints/sweep.h"

typedef seeding_args find_doublets_args, try_unqueued_args;

/* A warp's way through the doublets of its points: while (next_doublets(...)). It is the same in each run. */
typedef struct {
    uint32_t first;        /* of its points, which follow one another */
    partner_search search; /* the lane's own */
    bool has_partners;     /* that are still to be opened */
    window_sweep sweep;
    point_bundle bundle;
    uint32_t *found; /* shared: by lane */
} doublet_sweep;

TRK_INLINE bool pairs_with_owner(const search_space *space, doublet_sweep *s, swept_point at)
{
    TRK_WHOLE(trk_point, inner, &space->grid.points[at.index == TRK_NONE ? 0 : at.index]);
    pairing rule = s->search.rule;
    trk_point middle = s->search.middle;
    WARP_FETCH(rule, at.owner);
    WARP_FETCH(middle.r, at.owner);
    WARP_FETCH(middle.z, at.owner);
    WARP_FETCH(middle.phi, at.owner);
    return (at.index != TRK_NONE) & points_pair_up(&rule, inner, &middle);
}

/* Counts the new doublets for their owners, and passes over those beyond the bound. */
TRK_INLINE void bundle_doublets(doublet_sweep *s, swept_point at, bool pairs)
{
    const uint32_t lanes = warp_vote(pairs);
    if (lanes == 0)
        return;
    const uint32_t rank = s->found[at.owner] + lanes_before(lanes & warp_alike(at.owner));
    warp_barrier();
    if (pairs)
        atomic_add(&s->found[at.owner], 1);
    warp_barrier();
    bundle_add(&s->bundle, at, pairs && rank < MAX_POINT_DOUBLETS);
}

/* False when no lane has any left. */
TRK_INLINE bool open_next_partners(const search_space *space, doublet_sweep *s)
{
    partner_search *search = &s->search;
    const bool is_full = s->found[WARP_LANE] >= MAX_POINT_DOUBLETS;
    if (is_full || search->window.starved)
        note_bound(space->limited, search->middle.event, TRK_BOUND_DOUBLETS);
    s->has_partners = s->has_partners && !is_full && next_partner(space, search);
    if (!s->has_partners)
        search->window = no_window();
    s->sweep = sweep_open(&search->window);
    return warp_any(s->has_partners);
}

/* Gives the first lanes a doublet each, and returns how many they are. */
TRK_INLINE uint32_t next_doublets(const search_space *space, doublet_sweep *s, trk_doublet *doublet)
{
    swept_point at;
    while (!bundle_is_full(&s->bundle)) {
        if (sweep_next(&s->sweep, &s->search.window, &at))
            bundle_doublets(s, at, pairs_with_owner(space, s, at));
        else if (!open_next_partners(space, s))
            break;
    }
    const uint32_t count = least_u32(s->bundle.count, TRK_WARP);
    at = bundle_take(&s->bundle);
    doublet->inner = at.index;
    doublet->middle = s->first + at.owner;
    return count;
}

/* A group's points are a GPU's warp. A CPU takes them one after the other. */
enum { GROUP_POINTS = 32 };
#define FOR_WARPS(first, group, count)                                                                  \
    for (uint32_t first = (group)*GROUP_POINTS; first < least_u32(((group) + 1) * GROUP_POINTS, count); \
         first += TRK_WARP)

/* What a doublet_sweep needs of shared memory. */
typedef struct {
    swept_point bundle[2 * TRK_WARP];
    uint32_t found[TRK_WARP];
} doublet_room;

/* False if none of the warp's points has partners. */
TRK_INLINE bool open_doublets(const seeding_args *a, uint32_t first, doublet_room *room, doublet_sweep *s)
{
    const uint32_t point = first + WARP_LANE;
    s->has_partners = point < *a->space.grid.count.value && open_partners(a, point, &s->search);
    if (!warp_any(s->has_partners))
        return false;
    s->first = first;
    s->search.window = no_window();
    memset(&s->sweep, 0, sizeof s->sweep);
    s->found = room->found;
    s->found[WARP_LANE] = 0;
    s->bundle = bundle_open(room->bundle);
    return true;
}

/* Returns the first of the warp's doublets that has found no room, or TRK_NONE. */
TRK_INLINE uint32_t queue_doublets(const seeding_args *a, doublet_sweep *sweep)
{
    const uint32_t capacity = a->doublet_queue.capacity;
    uint32_t found = 0, queued = 0;
    trk_doublet doublet;
    for (uint32_t count; (count = next_doublets(&a->space, sweep, &doublet)) > 0; found += count) {
        const uint32_t place = warp_read(WARP_LANE == 0 ? queue_take(a->doublet_queue, count) : 0, 0);
        const uint32_t room = least_u32(count, capacity - least_u32(place, capacity));
        if (WARP_LANE < room)
            a->doublets[place + WARP_LANE] = doublet;
        queued += room;
    }
    if (queued == found)
        return TRK_NONE;
    if (WARP_LANE == 0) {
        atomic_max(a->unqueued_groups, sweep->first / GROUP_POINTS + 1);
        atomic_add64(&a->space.counts[PASS_doublets], found - queued);
    }
    return queued;
}

TRK_KERNEL void find_doublets(const seeding_args *a, uint32_t group)
{
    TRK_SHARED doublet_room room;
    doublet_sweep sweep;
    memset(&sweep, 0, sizeof sweep);
    FOR_WARPS (first, group, *a->space.grid.count.value)
        a->first_unqueued[first] = open_doublets(a, first, &room, &sweep) ? queue_doublets(a, &sweep) : TRK_NONE;
}
TRK_HOT_GROUP(find_doublets, SHAPE_SWEEP)

/* The warps whose doublets have not all found room in the queue go through them again. */
TRK_KERNEL void try_unqueued(const seeding_args *a, uint32_t group)
{
    TRK_SHARED doublet_room room;
    doublet_sweep sweep;
    memset(&sweep, 0, sizeof sweep);
    FOR_WARPS (first, group, *a->space.grid.count.value) {
        if (a->first_unqueued[first] == TRK_NONE || !open_doublets(a, first, &room, &sweep))
            continue;
        trk_doublet doublet;
        for (uint32_t found = 0, count; (count = next_doublets(&a->space, &sweep, &doublet)) > 0; found += count)
            if (WARP_LANE < count && found + WARP_LANE >= a->first_unqueued[first])
                try_doublet(a, stereo_of(a), doublet);
    }
}
TRK_EACH_GROUP(try_unqueued, SHAPE_SWEEP)
