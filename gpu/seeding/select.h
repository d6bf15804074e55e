/* gpu/seeding/select.h: narrows the triplets down to about one seed a particle. Each point keeps the best seed that has
 * it second, and the best that has it third. Of seeds that continue one another, only the innermost stays. */
#pragma once

#include "gpu/seeding/triplets.h"

typedef struct {
    search_space space;
    trk_triplet *triplets;
    uint32_t events;
    /* The rest is by point. A bid is a score and then the bidder, so the highest is the same in any order. */
    uint64_t *best_inner, *best_second;
    trk_seed *seed_of;
    uint32_t *chosen_before;
    trk_seeds out;
} select_args;

typedef select_args bid_triplet_args, store_winner_args, choose_seed_args, list_seed_args, offset_seeds_args;

TRK_INLINE uint64_t bid_of(float score, uint32_t bidder)
{
    return (uint64_t)ordered_bits(score) << 32 | bidder;
}

TRK_KERNEL void bid_triplet(const select_args *a, uint32_t i)
{
    trk_triplet *triplet = &a->triplets[i];
    if (confirm_triplet(&a->space, triplet))
        atomic_max64(&a->best_inner[triplet->seed.points[1]], bid_of(triplet->seed.score, triplet->seed.points[0]));
}
TRK_EACH(bid_triplet, SHAPE_SEARCH)

TRK_KERNEL void store_winner(const select_args *a, uint32_t i)
{
    const trk_seed seed = a->triplets[i].seed;
    if (a->best_inner[seed.points[1]] != bid_of(seed.score, seed.points[0]))
        return;
    a->seed_of[seed.points[1]] = seed;
    atomic_max64(&a->best_second[seed.points[2]], bid_of(seed.score, seed.points[1]));
}
TRK_EACH(store_winner, SHAPE_LIGHT)

TRK_INLINE bool holds_seed(const select_args *a, uint32_t point)
{
    return a->best_inner[point] != 0 && (uint32_t)a->best_second[a->seed_of[point].points[2]] == point;
}

TRK_INLINE bool continues(const trk_seed *seed, const trk_seed *earlier)
{
    return earlier->points[3] == TRK_NONE ? earlier->points[2] == seed->points[1]
                                          : earlier->points[3] == seed->points[2];
}

TRK_KERNEL void choose_seed(const select_args *a, uint32_t point)
{
    bool chosen = holds_seed(a, point) && a->space.faults[a->space.grid.points[point].event] == TRK_NONE;
    if (chosen) {
        const uint32_t inner = a->seed_of[point].points[0];
        chosen = a->best_inner[inner] == 0 || !continues(&a->seed_of[point], &a->seed_of[inner]);
    }
    a->chosen_before[point] = chosen;
}
TRK_EACH(choose_seed, SHAPE_LIGHT)

TRK_KERNEL void list_seed(const select_args *a, uint32_t point)
{
    if (a->chosen_before[point + 1] != a->chosen_before[point])
        a->out.items[a->chosen_before[point]] = a->seed_of[point];
}
TRK_EACH(list_seed, SHAPE_LIGHT)

TRK_INLINE uint32_t seeds_before_event(const select_args *a, uint32_t event)
{
    return a->chosen_before[a->space.grid.bin_offset[(size_t)event * a->space.geometry.row_count * PHI_BINS]];
}

TRK_KERNEL void offset_seeds(const select_args *a, uint32_t event)
{
    a->out.event_offset[event] = seeds_before_event(a, event);
    if (event < a->events && seeds_before_event(a, event + 1) - seeds_before_event(a, event) > TRK_MAX_EVENT_CANDIDATES)
        give_up_event(&a->space, event);
}
TRK_EACH(offset_seeds, SHAPE_LIGHT)
