/* gpu/seeding/triplets.h: gives each doublet its best third point, and each such triplet its best fourth.
 * Triplets are listed in any order. */
#pragma once

#include "gpu/seeding/doublets.h"
#include "gpu/seeding/extend.h"

typedef struct TRK_ALIGNED {
    trk_seed seed;
    d0_belief d0;
} trk_triplet;

typedef struct {
    search_space space;
    const trk_doublet *doublets;
    trk_triplet *triplets; /* out */
    uint32_t *count;       /* out; it goes on counting when there is no more room */
    uint32_t capacity;
} find_triplet_args;

/* Three points tell the curvature far better than the two that made the doublet. */
TRK_INLINE bool is_stiff_enough(const search_space *space, const trk_point *first, const trk_point *second,
                                const trk_point *third)
{
    const float from_beam = curvature_through(vec3_of(0, 0, 0), point_position(first), point_position(third));
    const float own = curvature_through(point_position(first), point_position(second), point_position(third));
    const float limit = 1.02f * pass_max_curvature(space) + 1e-5f;
    return fabsf(space->pass.displaced ? own : from_beam) <
           limit + (space->pass.displaced ? 0 : 4 * space->pass.d0_sigma / (first->r * third->r));
}

TRK_KERNEL void find_triplet(const find_triplet_args *a, uint32_t i)
{
    const float most_gained_by_fourth = 8;
    const search_space *space = &a->space;
    const trk_doublet doublet = a->doublets[i];
    const trk_point inner = space->grid.points[doublet.inner], middle = space->grid.points[doublet.middle];
    if (space->faults[middle.event] != TRK_NONE)
        return;
    const d0_belief prior = {0, square(pass_d0_sigma(space))};
    const beam_arc arc = arc_through(space, &inner, &middle, prior);
    const extension third = extend_arc(space, &arc, &inner, &middle);
    if (third.point == TRK_NONE || !is_stiff_enough(space, &inner, &middle, &space->grid.points[third.point]))
        return;
    const float pair = pair_score(space, &arc, &inner, &middle);
    const trk_triplet triplet = {{{doublet.inner, doublet.middle, third.point, TRK_NONE}, pair + third.score, pair},
                                 third.d0};
    if (!(triplet.seed.score + most_gained_by_fourth > space->pass.seed_score_min))
        return;
    const uint32_t place = atomic_add(a->count, 1);
    if (place < a->capacity)
        a->triplets[place] = triplet;
}
TRK_EACH(find_triplet, SHAPE_SEARCH)

/* Adds the fourth point. False if the result is no seed. */
TRK_INLINE bool confirm_triplet(const search_space *space, trk_triplet *triplet)
{
    trk_seed *seed = &triplet->seed;
    const trk_point middle = space->grid.points[seed->points[1]], outer = space->grid.points[seed->points[2]];
    const beam_arc arc = arc_through(space, &middle, &outer, triplet->d0);
    const extension fourth = extend_arc(space, &arc, &middle, &outer);
    const bool needed = space->pass.seed_hits == 4 && fourth.had_layer;
    if (fourth.point != TRK_NONE && (needed || fourth.score > 0)) {
        seed->points[3] = fourth.point;
        seed->score += fourth.score;
    }
    return (fourth.point != TRK_NONE || !needed) && seed->score >= space->pass.seed_score_min;
}
