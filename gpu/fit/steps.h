/* gpu/fit/steps.h: where the filter leaves its steps for the smoother. On a GPU the tracks of one length are
 * interleaved, 16 bytes at a time, so that a warp reads and writes whole cache lines. A CPU keeps each track together.
 */
#pragma once

#include "gpu/collect/store.h"
#include "gpu/fit/smoother.h"
#include "gpu/order.h"

#include <assert.h>

/* What the run's tally takes from a hit. */
typedef struct TRK_ALIGNED {
    float pull[2]; /* from the smoother; NaN for an unmeasured coordinate */
    uint32_t layer, unused;
} hit_note;

typedef union TRK_ALIGNED {
    uint32_t words[4];
    hit_note note;
} step_piece;

enum { STEP_PIECES = sizeof(filter_step) / sizeof(step_piece), PIECES_A_HIT = STEP_PIECES + 1 };

/* A track's first piece, and the distance to the next. */
typedef struct TRK_ALIGNED {
    step_piece *first;
    uint32_t stride, first_hit;
} track_steps;

static_assert((int)MAX_TRACK_HITS < (int)ORDER_KEYS, "each length has a key");

/* Long tracks take longest, and so come first. */
TRK_INLINE uint32_t key_of_length(uint32_t hits)
{
    return ORDER_KEYS - 1 - hits;
}

/* For the track that is the `job`th in the order of those keys. `pieces` has room for all the store's hits. */
TRK_INLINE track_steps place_steps(step_piece *pieces, const work_order *order, uint32_t job, const stored_track *track)
{
    track_steps steps = {pieces + (size_t)track->first_hit * PIECES_A_HIT, 1, track->first_hit};
    if (!ORDER_IS_KEPT)
        return steps;
    size_t hits_of_shorter = 0;
    for (uint32_t hits = 1; hits < track->hit_count; hits++)
        hits_of_shorter += (size_t)hits * order_count(order, key_of_length(hits));
    const uint32_t key = key_of_length(track->hit_count);
    steps.first = pieces + hits_of_shorter * PIECES_A_HIT + (job - order->before[key]);
    steps.stride = order_count(order, key);
    return steps;
}

TRK_INLINE step_piece *piece_of(track_steps steps, uint32_t hit, uint32_t piece)
{
    return steps.first + (size_t)((hit - steps.first_hit) * PIECES_A_HIT + piece) * (ORDER_IS_KEPT ? steps.stride : 1);
}

TRK_INLINE hit_note *note_of(track_steps steps, uint32_t hit)
{
    return &piece_of(steps, hit, STEP_PIECES)->note;
}

TRK_INLINE void save_step(track_steps steps, uint32_t hit, const filter_step *step)
{
    TRK_UNROLL
    for (uint32_t k = 0; k < STEP_PIECES; k++) {
        step_piece piece;
        memcpy(&piece, (const char *)step + k * sizeof piece, sizeof piece);
        *piece_of(steps, hit, k) = piece;
    }
}

TRK_INLINE filter_step load_step(track_steps steps, uint32_t hit)
{
    filter_step step;
    TRK_UNROLL
    for (uint32_t k = 0; k < STEP_PIECES; k++) {
        const step_piece piece = *piece_of(steps, hit, k);
        memcpy((char *)&step + k * sizeof piece, &piece, sizeof piece);
    }
    return step;
}
