/* gpu/automaton/holes.h: counts a track's holes once the selector and the merger have settled its hits. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf;
    trk_candidates candidates; /* their holes change */
} count_holes_args;

/* The live rows on the chord from one hit to the next. */
TRK_INLINE uint32_t holes_between(const ckf_space *ckf, uint32_t inner, uint32_t outer)
{
    const int32_t first = measurement_layer(ckf, inner), last = measurement_layer(ckf, outer);
    uint32_t holes = 0;
    for (int32_t row = first + 1; row < last; row++) {
        const vec3 from = measurement_position(ckf, inner), chord = vec3_sub(measurement_position(ckf, outer), from);
        const vec3 there = vec3_step(from, (float)(row - first) / (float)(last - first), chord);
        holes += layer_place_of(&ckf->space.geometry, (uint32_t)row, there) == PLACE_LIVE;
    }
    return holes;
}

TRK_KERNEL void count_holes(const count_holes_args *a, uint32_t index)
{
    trk_candidate *track = &a->candidates.items[index];
    if (track->fate != TRK_SEED_KEPT)
        return;
    const uint32_t *hits = candidate_hits(&a->candidates, index);
    uint32_t holes = 0;
    for (uint32_t k = 1; k < track->hit_count; k++)
        holes += holes_between(&a->ckf, hits[k - 1], hits[k]);
    track->holes = (uint8_t)least_u32(holes, UINT8_MAX);
}
TRK_EACH(count_holes, SHAPE_SEARCH)
