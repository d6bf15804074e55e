/* model/events.h: a batch of events as the pipeline reads it. It borrows its arrays. */
#pragma once

#include "model/column.h"
#include "model/detector.h"
#include "model/frames.h"
#include "model/given.h"

#include <stdbool.h>
#include <stdint.h>

enum { TRK_OF_CELLS = 1, TRK_OF_MEASUREMENTS = 2, TRK_OF_BOTH = 3 };

/* X(name, type, width, of, required, meaning): the datasets of /cells and /measurements. Where events lack a column,
 * its pointer is NULL, on the host and on the device. */
#define TRK_INPUT_COLUMNS(X)                                                                      \
    X(module, uint32_t, 1, BOTH, true, "row in /detector/modules")                                \
    X(channel0, uint16_t, 1, CELLS, true, "along u")                                              \
    X(channel1, uint16_t, 1, CELLS, true, "along v")                                              \
    X(activation, float, 1, CELLS, true, "the cell's charge, in any unit")                        \
    X(local, float, 2, MEASUREMENTS, true, "u and v; a strip's unmeasured coordinate is ignored") \
    X(variance, float, 2, MEASUREMENTS, true, "of u and v")                                       \
    X(charge, float, 1, MEASUREMENTS, false, "the sum of its cells' activations")                 \
    X(peak, float, 1, MEASUREMENTS, false, "in a gas, the highest of them")                       \
    X(width, float, 2, MEASUREMENTS, false, "in a gas, its rms along u and v, in cells")          \
    X(flags, uint8_t, 1, MEASUREMENTS, false, "in a gas, as model/clusters.h has them")

enum {
#define X(name, ...) TRK_INPUT_##name,
    TRK_INPUT_COLUMNS(X)
#undef X
        TRK_INPUT_COLUMN_COUNT
};

/* The words of packed cells (model/packed.h) or clusters (model/clusters.h) count as one more column, whose rows are
 * words. It is stored and uploaded in place of the columns that the device decodes from it. */
enum { TRK_INPUT_PACKED = TRK_INPUT_COLUMN_COUNT, TRK_PACKED = 1 << TRK_INPUT_PACKED };

/* The list, for code that goes through it. */
typedef struct {
    const char *name;
    size_t member, width, row_bytes; /* the first is where trk_events has it */
    unsigned of;
    bool required;
} trk_input_column;

extern const trk_input_column trk_input_columns[TRK_INPUT_COLUMN_COUNT];

/* Goes through the columns that have their bit in the set. */
#define FOR_INPUT_COLUMNS(c, set)                    \
    for (int c = 0; c < TRK_INPUT_COLUMN_COUNT; c++) \
        if ((set) >> c & 1)

/* The set of those that cells or measurements may have, or must have. */
unsigned trk_possible_columns(bool clustered);
unsigned trk_required_columns(bool clustered);

/* The set of those that packed cells or clusters decode to. */
unsigned trk_packed_columns(bool clustered);

/* Gives the columns of a batch piece by piece, which keeps them in the CPU's cache on their way to the device.
 * Rows count as the batch's offsets do. */
typedef struct {
    trk_status (*read)(void *context, int column, uint64_t first_row, uint64_t rows, void *to, trk_error *error);
    void *context;
    unsigned columns; /* the set that it has */
} trk_row_source;

typedef struct {
    uint32_t count;
    bool clustered;         /* the rows are ready measurements, not cells */
    const uint64_t *offset; /* count + 1: event i owns rows offset[i] - offset[0] up to offset[i + 1] - offset[0] */
#define X(name, type, ...) const type *name;
    TRK_INPUT_COLUMNS(X)
#undef X
    const uint64_t *id;    /* the user's own, of each measurement: for the writer, as no stage may depend on it */
    trk_row_source source; /* if it can read, it stands in for those columns */
    const uint64_t *packed_offset; /* as `offset`, into the source's words; NULL unless it gives the rows packed */
    const trk_frame *frames;       /* of packed clusters, checked */
    uint32_t frame_count;
    trk_given_tracks given; /* if there are any, no others are sought */
} trk_events;

/* The set of columns that these events have, with TRK_PACKED if they come packed. The required ones count even where
 * there are no rows to point to. */
unsigned trk_events_columns(const trk_events *events);

/* Moves the columns' pointers on by so many rows. */
void trk_events_skip_rows(trk_events *events, uint64_t rows);

/* X(name, value, meaning): /events/status. An event that is not good has no tracks. */
#define TRK_EVENT_STATUSES(X)                                                                                   \
    X(GOOD, 0, "reconstructed")                                                                                 \
    X(BAD_MODULE, 1, "a cell or measurement names a module that the detector lacks")                            \
    X(BAD_CHANNEL, 2, "a channel or a position lies outside its module")                                        \
    X(BAD_VALUE, 3,                                                                                             \
      "an activation is negative or not finite, a variance is not positive and finite, or cells are all zeros") \
    X(TOO_LARGE, 4, "more cells than the limit")                                                                \
    X(TOO_DENSE, 5, "too dense for version 0.1.0; no later one refuses such an event")                          \
    X(BAD_TRACK, 6,                                                                                             \
      "a given track has a value out of range or not finite, or a covariance that is not positive definite")    \
    X(BAD_HITS, 7,                                                                                              \
      "a given track has too many hits or later hits, one twice, "                                              \
      "or one that this event lacks on that module and in that place")                                          \
    X(DAMAGED, 8, "its packed cells or clusters are damaged, or it was bad when its clusters were packed")

typedef enum {
#define X(name, value, meaning) TRK_EVENT_##name = value,
    TRK_EVENT_STATUSES(X)
#undef X
} trk_event_status;

const char *trk_event_status_meaning(trk_event_status status);

/* Words a status that the event's own rows do not explain. */
void trk_event_explain(const trk_events *events, uint32_t event, trk_event_status status, trk_error *error);

/* Events first up to first + count, as a batch of their own. */
trk_events trk_events_slice(const trk_events *events, uint32_t first, uint32_t count);

/* Finds on the host what the pipeline marks on the device, and words it: "cell 17 names module 20113, but ...".
 * Of several faults, the status is the lowest. A position is outside if |u| or |v| exceeds twice the half size. */
trk_event_status trk_event_check(const trk_detector *detector, const trk_events *events, uint32_t event,
                                 trk_error *error);
