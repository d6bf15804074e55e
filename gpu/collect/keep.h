/* gpu/collect/keep.h: appends a pass's surviving candidates, and on request its seeds, to the store. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/collect/store.h"
#include "gpu/runtime/launch.h"
#include "gpu/seeding/seed.h"
#include "gpu/spacepoints/grid.h"

typedef struct {
    trk_store store; /* out */
    uint32_t pass, events;
    trk_candidates candidates;
    uint32_t *tracks_before, *hits_before; /* by candidate */
} keep_args;

typedef keep_args size_kept_args, index_kept_args, keep_track_args;

TRK_KERNEL void size_kept(const keep_args *a, uint32_t i)
{
    const trk_candidate *candidate = &a->candidates.items[i];
    a->tracks_before[i] = candidate->fate == TRK_SEED_KEPT;
    a->hits_before[i] = candidate->fate == TRK_SEED_KEPT ? candidate->hit_count : 0;
}
TRK_EACH(size_kept, SHAPE_LIGHT)

TRK_KERNEL void index_kept(const keep_args *a, uint32_t event)
{
    const trk_store *store = &a->store;
    const uint32_t begin = a->candidates.event_offset[event], end = a->candidates.event_offset[event + 1];
    store->track_index.group_count[event * store->passes + a->pass] = a->tracks_before[end] - a->tracks_before[begin];
    if (event + 1 == a->events) {
        store->track_index.pass_offset[a->pass + 1] = store->track_index.pass_offset[a->pass] + a->tracks_before[end];
        store->hit_pass_offset[a->pass + 1] = store->hit_pass_offset[a->pass] + a->hits_before[end];
    }
}
TRK_EACH(index_kept, SHAPE_LIGHT)

TRK_KERNEL void keep_track(const keep_args *a, uint32_t i)
{
    const trk_store *store = &a->store;
    const trk_candidate *candidate = &a->candidates.items[i];
    if (candidate->fate != TRK_SEED_KEPT)
        return;
    const uint32_t rank = a->tracks_before[i] - a->tracks_before[a->candidates.event_offset[candidate->event]];
    const item_place place = {candidate->event * store->passes + a->pass, rank};
    store_candidate_as(store, &a->candidates, i, place, store->hit_pass_offset[a->pass] + a->hits_before[i],
                       &store->tracks[store->track_index.pass_offset[a->pass] + a->tracks_before[i]]);
}
TRK_EACH(keep_track, SHAPE_LIGHT)

typedef struct {
    trk_store store; /* out */
    uint32_t pass, events;
    trk_seeds seeds;
    const trk_point *points;
    const uint32_t *measurement_offset;
    const trk_candidate *candidates; /* NULL if the seeds were not followed */
    int64_t *counts;                 /* out: the pass's, by trk_pass_count */
} record_args;

typedef record_args count_fate_args, index_seeds_args, record_seed_args;

/* Those that are kept are counted after the fit. */
TRK_KERNEL void count_fate(const record_args *a, uint32_t i)
{
    if (i == 0)
        a->counts[PASS_seeds] = *a->seeds.count.value;
    const uint32_t fate = a->candidates ? a->candidates[i].fate : (uint32_t)TRK_SEED_NOT_FOLLOWED;
    if (fate == TRK_SEED_NO_TRACK)
        atomic_tally(&a->counts[a->candidates[i].cut], 1);
    else if (fate != TRK_SEED_KEPT)
        atomic_tally(&a->counts[fate == TRK_SEED_AMBIGUOUS ? PASS_ambiguous : PASS_not_followed], 1);
}
TRK_EACH(count_fate, SHAPE_LIGHT)

TRK_KERNEL void index_seeds(const record_args *a, uint32_t event)
{
    const item_index *index = &a->store.seed_index;
    const uint32_t *offset = a->seeds.event_offset;
    index->group_count[event * a->store.passes + a->pass] = offset[event + 1] - offset[event];
    if (event + 1 == a->events)
        index->pass_offset[a->pass + 1] = index->pass_offset[a->pass] + offset[event + 1];
}
TRK_EACH(index_seeds, SHAPE_LIGHT)

TRK_KERNEL void record_seed(const record_args *a, uint32_t i)
{
    const uint32_t *points = a->seeds.items[i].points, event = a->points[points[0]].event;
    stored_seed *out = &a->store.seeds[a->store.seed_index.pass_offset[a->pass] + i];
    for (int k = 0; k < TRK_SEED_HITS; k++)
        out->measurements[k] =
            points[k] == TRK_NONE ? TRK_NONE : a->points[points[k]].measurement - a->measurement_offset[event];
    out->place.group = event * a->store.passes + a->pass;
    out->place.rank = i - a->seeds.event_offset[event];
    out->fate = a->candidates ? a->candidates[i].fate : (uint8_t)TRK_SEED_NOT_FOLLOWED;
}
TRK_EACH(record_seed, SHAPE_LIGHT)
