/* gpu/seeding/select.h: narrows the triplets down to about one seed a particle. Each point keeps the best seed that has
 * it second, and the best that has it third. Of seeds that continue one another, only the innermost stays. */
#pragma once

#include "gpu/seeding/doublets.h"

typedef struct {
    seeding_args found;
    uint32_t events;
    uint32_t *wished;     /* out: batch_control's */
    uint32_t *unrecorded; /* zeroed; the number of points if some triplets found no room in their queue */
    /* The rest is by point. */
    uint64_t *best_second;
    trk_seed *seed_of;
    uint32_t *chosen_before; /* found.seed_count, until it is scanned */
    bool *is_chosen;
    trk_seeds out;
} select_args;

typedef select_args close_queues_args, store_winner_args, remake_winner_args, choose_seed_args, list_seed_args,
    list_pairs_args, offset_seeds_args;

TRK_KERNEL void close_queues(const select_args *a, uint32_t only)
{
    (void)only;
    a->wished[BUFFER_doublets] = most_u32(a->wished[BUFFER_doublets], *a->found.doublet_queue.wished);
    a->wished[BUFFER_triplets] = most_u32(a->wished[BUFFER_triplets], *a->found.triplet_queue.wished);
    a->found.space.counts[PASS_doublets] += least_u32(*a->found.doublet_queue.wished, a->found.doublet_queue.capacity);
    if (*a->found.triplet_queue.wished > a->found.triplet_queue.capacity)
        *a->unrecorded = *a->found.space.grid.count.value;
}
TRK_EACH(close_queues, SHAPE_LIGHT)

TRK_INLINE void keep_winner(const select_args *a, trk_seed seed)
{
    a->seed_of[seed.points[1]] = seed;
    atomic_max64(&a->best_second[seed.points[2]], bid_of(seed.score, seed.points[1]));
}

TRK_KERNEL void store_winner(const select_args *a, uint32_t i)
{
    const trk_seed seed = a->found.triplets[i].seed;
    if (a->found.best_inner[seed.points[1]] == bid_of(seed.score, seed.points[0]))
        keep_winner(a, seed);
}
TRK_EACH(store_winner, SHAPE_LIGHT)

TRK_KERNEL void remake_winner(const select_args *a, uint32_t point)
{
    const trk_doublet doublet = {(uint32_t)a->found.best_inner[point], point};
    trk_triplet triplet;
    if (a->found.best_inner[point] != 0 &&
        add_third(&a->found, stereo_of(&a->found), doublet, &triplet) == PASS_seeds &&
        add_fourth(&a->found.space, stereo_of(&a->found), &triplet))
        keep_winner(a, triplet.seed);
}
TRK_EACH(remake_winner, SHAPE_SEARCH)

TRK_INLINE bool holds_seed(const select_args *a, uint32_t point)
{
    return a->found.best_inner[point] != 0 && (uint32_t)a->best_second[a->seed_of[point].points[2]] == point;
}

TRK_INLINE bool continues(const trk_seed *seed, const trk_seed *earlier)
{
    return earlier->points[3] == TRK_NONE ? earlier->points[2] == seed->points[1]
                                          : earlier->points[3] == seed->points[2];
}

/* True if a point is on the other side of an overlap from `own`, on the track that passes there. */
TRK_INLINE bool is_twin(const trk_helix *h, const trk_point *own, const trk_point *other)
{
    const float widest = 0.1f, nearest = 0.3f; /* mm aside, and along the track */
    const vec3 d = vec3_sub(point_position(other), point_position(own));
    const float ahead = helix_ahead(h, d), stretch = stretch_of(h->slope);
    return other->layer == own->layer && square(ahead) * stretch > square(nearest) &&
           square(helix_left(h, d)) + square(fmaf(-h->slope, ahead, d.z)) / stretch < square(widest);
}

/* A particle that crosses overlaps on two layers can make two seeds with no point in common. Their second points are
 * then mostly neighbours in the grid. */
TRK_INLINE bool has_better_twin(const select_args *a, uint32_t point)
{
    const uint32_t neighbours = 3; /* on either side; the twins that this misses only cost the CKF time */
    const trk_grid *grid = &a->found.space.grid;
    const trk_seed *seed = &a->seed_of[point];
    const trk_point *second = &grid->points[point], *third = &grid->points[seed->points[2]];
    const uint32_t end = least_u32(point + neighbours + 1, *grid->count.value);
    const vec3 from = point_position(second), to = point_position(third);
    const float curvature = curvature_through(point_position(&grid->points[seed->points[0]]), from, to);
    const trk_helix forwards = helix_between(from, to, curvature);
    for (uint32_t other = point - least_u32(point, neighbours); other < end; other++) {
        TRK_WHOLE(trk_point, neighbour, &grid->points[other]);
        if (!is_twin(&forwards, second, neighbour) || neighbour->event != second->event || !holds_seed(a, other) ||
            bid_of(a->seed_of[other].score, other) < bid_of(seed->score, point))
            continue;
        const trk_helix backwards = helix_between(to, from, -curvature);
        if (is_twin(&backwards, third, &grid->points[a->seed_of[other].points[2]]))
            return true;
    }
    return false;
}

TRK_KERNEL void choose_seed(const select_args *a, uint32_t point)
{
    bool chosen = holds_seed(a, point);
    if (chosen) {
        const uint32_t inner = a->seed_of[point].points[0];
        chosen = a->found.best_inner[inner] == 0 || !continues(&a->seed_of[point], &a->seed_of[inner]);
    }
    a->is_chosen[point] = chosen = chosen && !has_better_twin(a, point);
    const uint32_t pairs = a->chosen_before[point];
    if (pairs > MAX_POINT_PAIRS)
        note_bound(a->found.space.limited, a->found.space.grid.points[point].event, TRK_BOUND_DOUBLETS);
    a->chosen_before[point] = chosen + least_u32(pairs, MAX_POINT_PAIRS);
}
TRK_EACH(choose_seed, SHAPE_LIGHT)

TRK_KERNEL void list_seed(const select_args *a, uint32_t point)
{
    if (a->is_chosen[point])
        a->out.items[a->chosen_before[point]] = a->seed_of[point];
}
TRK_EACH(list_seed, SHAPE_LIGHT)

/* Nothing tells a point's pairs apart, so all are seeds. They were only counted, and are now found again, in order. */
TRK_KERNEL void list_pairs(const select_args *a, uint32_t point)
{
    const search_space *space = &a->found.space;
    uint32_t place = a->chosen_before[point] + a->is_chosen[point];
    const uint32_t end = a->chosen_before[point + 1];
    partner_search search;
    if (place == end || !open_partners(&a->found, point, &search) || !next_partner(space, &search))
        return;
    for (trk_doublet doublet = {0, point}; place < end && next_doublet(space, &search, &doublet.inner);) {
        trk_triplet found;
        if (add_third(&a->found, stereo_of(&a->found), doublet, &found) == PASS_seeds && seed_is_pair(&found.seed))
            a->out.items[place++] = found.seed;
    }
}
TRK_EACH(list_pairs, SHAPE_SEARCH)

/* Until now PASS_outbid has counted every doublet that could have become a seed. */
TRK_INLINE void settle_counts(int64_t *counts, uint32_t seeds)
{
    counts[PASS_no_third_hit] =
        counts[PASS_doublets] - counts[PASS_too_soft] - counts[PASS_unconfirmed] - counts[PASS_outbid];
    counts[PASS_outbid] -= seeds;
}

TRK_KERNEL void offset_seeds(const select_args *a, uint32_t event)
{
    const search_space *space = &a->found.space;
    const uint32_t before = a->chosen_before[grid_first_point(&space->geometry, &space->grid, event)];
    a->out.event_offset[event] = before;
    if (event == a->events)
        settle_counts(space->counts, before);
}
TRK_EACH(offset_seeds, SHAPE_LIGHT)
