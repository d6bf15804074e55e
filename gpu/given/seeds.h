/* gpu/given/seeds.h: given hit lists as the CKF's seeds. Each waits in the store, left out, until a pass has made a
 * track of it, which then takes its row. */
#pragma once

#include "gpu/collect/store.h"
#include "gpu/given/from_hits.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf;
    trk_store store;
    const uint32_t *track_offset; /* by event */
    uint32_t *point_of;           /* by measurement, all ones at first */
    trk_seed *of_track;
    uint32_t *seeds_before; /* by track */
    trk_seeds seeds;        /* out */
} given_seeds_args;

typedef given_seeds_args locate_point_args, pick_points_args, list_given_seed_args, offset_given_seeds_args;

TRK_KERNEL void locate_point(const given_seeds_args *a, uint32_t point)
{
    a->point_of[a->ckf.space.grid.points[point].measurement] = point;
}
TRK_EACH(locate_point, SHAPE_LIGHT)

/* One hit on each of its first layers, of those that earlier passes have left. */
TRK_KERNEL void pick_points(const given_seeds_args *a, uint32_t row)
{
    const float pair_score = -2; /* a higher one keeps more chance tracks, and a lower one loses short true ones */
    const stored_track track = a->store.tracks[row];
    const trk_point *points = a->ckf.space.grid.points;
    trk_seed seed = {{TRK_NONE, TRK_NONE, TRK_NONE, TRK_NONE}, pair_score, pair_score};
    uint32_t picked = 0;
    for (uint32_t k = 0; track.is_left_out && k < track.hit_count && picked < FORCED_HITS; k++) {
        const uint32_t measurement = a->store.hits[track.first_hit + k], point = a->point_of[measurement];
        bool serves = point != TRK_NONE && is_space_point(&a->ckf, measurement);
        for (uint32_t i = 0; serves && i < picked; i++)
            serves = points[seed.points[i]].layer != points[point].layer &&
                     points[point].r > points[seed.points[i]].r + LEAST_STEP;
        if (serves)
            seed.points[picked++] = point;
    }
    a->of_track[row] = seed;
    a->seeds_before[row] = picked >= 2;
}
TRK_EACH(pick_points, SHAPE_LIGHT)

TRK_KERNEL void list_given_seed(const given_seeds_args *a, uint32_t row)
{
    if (a->seeds_before[row + 1] > a->seeds_before[row])
        a->seeds.items[a->seeds_before[row]] = a->of_track[row];
}
TRK_EACH(list_given_seed, SHAPE_LIGHT)

TRK_KERNEL void offset_given_seeds(const given_seeds_args *a, uint32_t event)
{
    a->seeds.event_offset[event] = a->seeds_before[a->track_offset[event]];
}
TRK_EACH(offset_given_seeds, SHAPE_LIGHT)

typedef struct {
    trk_store store; /* changes */
    uint32_t pass;
    const uint32_t *seeds_before; /* by track */
    trk_candidates candidates;
    uint32_t *hits_before;  /* by track */
    const uint32_t *gained; /* their sum */
    uint8_t *pass_of;       /* out: by track */
} grown_args;

typedef grown_args size_grown_args, count_grown_args, store_grown_args;

/* NULL unless this pass has made a track of that row's seed. */
TRK_INLINE const trk_candidate *grown_candidate(const grown_args *a, uint32_t row)
{
    const trk_candidate *candidate = &a->candidates.items[a->seeds_before[row]];
    return a->seeds_before[row + 1] > a->seeds_before[row] && candidate->fate == TRK_SEED_KEPT ? candidate : NULL;
}

TRK_KERNEL void size_grown(const grown_args *a, uint32_t row)
{
    const trk_candidate *candidate = grown_candidate(a, row);
    a->hits_before[row] = candidate ? candidate->hit_count : 0;
}
TRK_EACH(size_grown, SHAPE_LIGHT)

TRK_KERNEL void count_grown(const grown_args *a, uint32_t only)
{
    a->store.hit_pass_offset[a->pass + only + 1] = a->store.hit_pass_offset[a->pass] + *a->gained;
}
TRK_EACH(count_grown, SHAPE_LIGHT)

TRK_KERNEL void store_grown(const grown_args *a, uint32_t row)
{
    const trk_candidate *candidate = grown_candidate(a, row);
    if (!candidate)
        return;
    store_candidate_as(&a->store, &a->candidates, a->seeds_before[row], a->store.tracks[row].place,
                       a->store.hit_pass_offset[a->pass] + a->hits_before[row], &a->store.tracks[row]);
    a->pass_of[row] = (uint8_t)a->pass;
}
TRK_EACH(store_grown, SHAPE_LIGHT)
