/* gpu/extension/append.h: lays the store's hits out anew, with each track's outer hits after its own. */
#pragma once

#include "gpu/extension/search.h"

typedef struct {
    trk_store store; /* changes */
    const hypothesis *best;
    uint32_t *hits_before; /* by track */
    uint32_t *hits;        /* the new layout, until it replaces the store's */
} append_args;

typedef append_args size_extended_args, append_picks_args, restore_hit_args;

TRK_KERNEL void size_extended(const append_args *a, uint32_t index)
{
    a->hits_before[index] = (uint32_t)a->store.tracks[index].hit_count + a->best[index].count;
}
TRK_EACH(size_extended, SHAPE_LIGHT)

TRK_KERNEL void append_picks(const append_args *a, uint32_t index)
{
    stored_track track = a->store.tracks[index];
    const hypothesis *best = &a->best[index];
    uint32_t *hits = a->hits + a->hits_before[index];
    for (uint32_t k = 0; k < track.hit_count; k++)
        hits[k] = a->store.hits[track.first_hit + k];
    for (uint32_t k = 0; k < best->count; k++)
        hits[track.hit_count + k] = best->hits[k];
    track.first_hit = a->hits_before[index];
    if (best->count > 0) {
        track.last = best->state.helix;
        track.hit_count = (uint16_t)(track.hit_count + best->count);
        track.holes = (uint8_t)least_u32((uint32_t)track.holes + best->holes, UINT8_MAX);
    }
    a->store.tracks[index] = track;
}
TRK_EACH(append_picks, SHAPE_LIGHT)

TRK_KERNEL void restore_hit(const append_args *a, uint32_t hit)
{
    a->store.hits[hit] = a->hits[hit];
}
TRK_EACH(restore_hit, SHAPE_LIGHT)
