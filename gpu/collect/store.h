/* gpu/collect/store.h: what the passes have found so far. Each pass appends its items in the order of the events;
 * the output wants them by event and then by pass, which is the order of their groups. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/batch.h"
#include "gpu/spacepoints/grid.h"

enum { BUFFER_tracks = FIRST_BUFFER(download), BUFFER_track_hits, BUFFER_seed_records };

typedef struct {
    uint32_t group, rank; /* event * passes + pass, and the place within that */
} item_place;

/* Where each pass's items begin, with the total last, and how many each group has. */
typedef struct {
    uint32_t *pass_offset;
    uint32_t *group_count; /* offsets, once the passes are done */
} item_index;

typedef struct TRK_ALIGNED {
    trk_helix last;
    item_place place;
    uint32_t first_hit;
    uint16_t hit_count;
    uint8_t holes;
    bool is_left_out; /* of the fit: another track has taken over its hits, or it was given and makes no track */
} stored_track;

typedef struct {
    uint32_t measurements[TRK_SEED_HITS]; /* in the event */
    item_place place;
    uint32_t fate;
} stored_seed;

/* The hits that a looper has after its first leg. */
typedef struct {
    uint32_t first_hit, hit_count;
} later_legs;

typedef struct {
    uint32_t passes;
    stored_track *tracks;
    uint32_t *hits; /* measurements in the batch */
    item_index track_index;
    uint32_t *hit_pass_offset;
    uint32_t *uses;     /* by measurement: how much of it tracks have taken */
    stored_seed *seeds; /* NULL unless requested */
    item_index seed_index;
    later_legs *later;    /* by track, in the final order; NULL if none can have any */
    uint32_t *later_hits; /* measurements in the batch */
} trk_store;

TRK_INLINE void store_candidate_as(const trk_store *store, const trk_candidates *candidates, uint32_t index,
                                   item_place place, uint32_t first_hit, stored_track *row)
{
    const trk_candidate *candidate = &candidates->items[index];
    const stored_track track = {candidate->last, place, first_hit, candidate->hit_count, candidate->holes, false};
    *row = track;
    const uint32_t *hits = candidate_hits(candidates, index);
    for (uint32_t k = 0; k < track.hit_count; k++) {
        store->hits[first_hit + k] = hit_measurement(hits[k]);
        atomic_add(&store->uses[hit_measurement(hits[k])], hits[k] & HIT_MERGED ? USE_PART : USE_WHOLE);
    }
}

TRK_INLINE uint32_t final_place(const item_index *index, item_place place)
{
    return index->group_count[place.group] + place.rank;
}
