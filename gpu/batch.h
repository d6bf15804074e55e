/* gpu/batch.h: what every stage knows of the batch that it works on. */
#pragma once

#include "gpu/geometry/geometry.h"
#include "gpu/given/input.h"
#include "gpu/runtime/stream.h"
#include "model/events.h"
#include "model/results.h"

/* X(name, items for each cell): the buffers whose need only the device can know. A stream starts with these factors and
 * raises one when a batch overflows it. The doublets and the triplets are only queues: what finds no room there is
 * worked on at once, with the same result but more slowly on a GPU. */
#define BATCH_BUFFERS(X)   \
    X(measurements, 0.33f) \
    X(doublets, 0.8f)      \
    X(triplets, 0.12f)     \
    X(seeds, 0.03f)        \
    X(tracks, 0.025f)      \
    X(track_hits, 0.28f)   \
    X(seed_records, 0.04f)

typedef enum {
#define X(name, factor) BUFFER_##name,
    BATCH_BUFFERS(X)
#undef X
        BUFFER_COUNT
} trk_buffer;

/* On the device, and read back after each batch. */
typedef struct {
    uint32_t halted; /* a buffer overflowed, and nothing after that ran */
    uint32_t buffer, needed;
    uint32_t wished[BUFFER_COUNT];  /* by the queues */
    uint32_t rows[TRK_TABLE_COUNT]; /* of the results */
} batch_control;

/* All that decides the launches and their addresses. Equal plans can replay the same graph. */
typedef struct {
    uint32_t events, rows;               /* rows is room for the cells, or for ready measurements */
    uint32_t clustered, requests, given; /* the last are GIVEN flags */
    uint32_t capacity[BUFFER_COUNT];
} batch_plan;

/* Flags and not bits, because an atomic in a loop keeps a GPU's lanes from coming together again after it. */
typedef struct {
    bool reached[TRK_BOUND_COUNT];
} reached_bounds;

typedef struct {
    trk_stream *stream;
    const trk_geometry *geometry;
    const trk_config *config;
    batch_plan plan;
    batch_control *control;
    uint32_t *faults;        /* for each event its lowest trk_event_status, or TRK_NONE while it is good */
    reached_bounds *limited; /* by event */
    trk_tally *tally;
} trk_batch;

/* The input on the device: as trk_events, with offsets from 0. */
typedef struct {
    uint32_t events;
    uint32_t *offset, *module;
    uint16_t *channel0, *channel1;
    float *activation, *local, *variance;
    given_input given;
} batch_input;

/* Halts the batch unless the buffer has room for `*needed` items. Returns that count. */
#ifndef __CUDACC__
trk_count batch_require(const trk_batch *batch, trk_buffer buffer, const uint32_t *needed);
#endif

TRK_INLINE void note_bound(reached_bounds *limited, uint32_t event, trk_bound bound)
{
    limited[event].reached[bound] = true;
}

/* The last of `count` rising offsets that is not above `row`. */
TRK_INLINE uint32_t owner_of(const uint32_t *offsets, uint32_t count, uint32_t row)
{
    uint32_t owner = 0;
    while (count > 1) {
        const uint32_t half = count / 2;
        owner += offsets[owner + half] <= row ? half : 0;
        count -= half;
    }
    return owner;
}
