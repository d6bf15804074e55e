/* gpu/batch.h: what every stage knows of the batch that it works on. */
#pragma once

#include "gpu/geometry/geometry.h"
#include "gpu/given/input.h"
#include "gpu/runtime/stream.h"
#include "model/events.h"
#include "model/results.h"

enum { MAX_BATCH_EVENTS = 256 };

/* The buffers whose need only the device can know. A stage numbers its own from FIRST_BUFFER(its name). */
typedef uint32_t trk_buffer;
enum { BUFFERS_A_STAGE = 3, BUFFER_COUNT = TRK_STAGE_COUNT * BUFFERS_A_STAGE };
#define FIRST_BUFFER(stage) (TRK_STAGE_##stage * BUFFERS_A_STAGE)

/* The items for each cell with which an engine starts. It raises them when a batch needs more. */
typedef struct {
    trk_buffer buffer;
    float a_cell;
    float a_gas_cell; /* in a detector that is mostly gas, whose clusters and tracks are far longer; 0 for the same */
} buffer_size;

/* On the device, and read back after each batch. */
typedef struct {
    uint32_t halted;                /* a buffer overflowed, and nothing after that ran */
    uint32_t needed[BUFFER_COUNT];  /* by the buffers that were required */
    uint32_t wished[BUFFER_COUNT];  /* by the queues */
    uint32_t rows[TRK_TABLE_COUNT]; /* of the results */
} batch_control;

/* All that decides the launches and their addresses. Equal plans can replay the same graph. A batch with fewer events
 * than its plan is filled up with empty ones. */
typedef struct {
    uint32_t events, rows; /* rows is room for the cells, or for ready measurements */
    uint32_t clustered, requests;
    uint32_t frames; /* of packed clusters; 0 for any other input */
    uint32_t columns,
        given; /* the sets of input columns, and of given ones; the latter is 0 if tracks are to be found */
    uint32_t capacity[BUFFER_COUNT];
} batch_plan;

/* Flags and not bits, because an atomic in a loop keeps a GPU's lanes from coming together again after it. */
typedef struct {
    bool reached[TRK_BOUND_COUNT];
} reached_bounds;

/* Says why a stage cannot work in this detector as it is configured. The geometry is on the host. */
typedef trk_status stage_check(const trk_geometry *geometry, const trk_config *config, trk_error *error);
#define NO_GAS_ADVICE "; this detector has no gas, so try the preset standard"

typedef struct {
    trk_stream *stream;
    const trk_geometry *geometry;
    const trk_config *config;
    trk_stage last_stage;
    batch_plan plan;
    batch_control *control;
    uint32_t *faults;        /* for each event its lowest trk_event_status, or TRK_NONE while it is good */
    reached_bounds *limited; /* by event */
    trk_tally *tally;
    const struct alignment_table *alignment; /* NULL unless the fit adds its tracks to that */
} trk_batch;

/* The input on the device: as trk_events, with offsets from 0. */
typedef struct {
    uint32_t events;
    uint32_t *offset;
#define X(name, type, ...) type *name;
    TRK_INPUT_COLUMNS(X)
#undef X
    uint32_t *packed_offset, *packed; /* NULL unless the rows came packed */
    trk_frame *frames;
    given_input given;
} batch_input;

static inline bool has_given_seeds(const trk_batch *batch)
{
    return batch->plan.given >> GIVEN_as_seeds & 1;
}

/* What follows on the stream counts towards this stage. */
void time_stage(trk_stream *stream, trk_stage stage);

/* Halts the batch unless the buffer has room for `*needed` items. Returns that count. */
trk_count batch_require(const trk_batch *batch, trk_buffer buffer, const uint32_t *needed);

/* Takes room for a stage's requested columns, with as many rows as `out->capacity` gives their tables. */
void batch_open_columns(const trk_batch *batch, trk_stage stage, trk_results *out);

/* Notes the rows of a table that belongs to the events, if its counts have room. Event i's begin at
 * offsets[i * stride]. */
void batch_count_rows(const trk_batch *batch, const trk_results *out, trk_table table, const uint32_t *offsets,
                      uint32_t stride);

TRK_INLINE void copy_floats(float *column, size_t row, const float *values, size_t width)
{
    for (size_t k = 0; k < width; k++)
        column[row * width + k] = values[k];
}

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

/* Where each event's rows are cut into pieces of `size`, the slots of its pieces start here. That leaves enough, and
 * needs no table. */
TRK_INLINE uint32_t first_piece(const uint32_t *offsets, uint32_t event, uint32_t size)
{
    return offsets[event] / size + event;
}

TRK_INLINE uint32_t owner_of_piece(const uint32_t *offsets, uint32_t events, uint32_t size, uint32_t slot)
{
    uint32_t event = 0;
    for (uint32_t count = events; count > 1; count -= count / 2)
        event += first_piece(offsets, event + count / 2, size) <= slot ? count / 2 : 0;
    return event;
}
