/* model/events.h: a batch of events as the pipeline reads it. It borrows its arrays. */
#pragma once

#include "model/detector.h"
#include "model/given.h"

#include <stdbool.h>
#include <stdint.h>

/* Gives the columns of a batch piece by piece, which keeps them in the CPU's cache on their way to the device.
 * Columns count in the order of trk_events, among those that its kind has, and rows as its offsets do. */
typedef struct {
    trk_status (*read)(void *context, int column, uint64_t first_row, uint64_t rows, void *to, trk_error *error);
    void *context;
} trk_row_source;

typedef struct {
    uint32_t count;
    bool clustered;         /* the rows are ready measurements, not cells */
    const uint64_t *offset; /* count + 1: event i owns rows offset[i] - offset[0] up to offset[i + 1] - offset[0] */
    const uint32_t *module;
    const uint16_t *channel0, *channel1; /* cells */
    const float *activation;             /* cells */
    const float *local, *variance;       /* measurements: (u, v) pairs; a strip's unmeasured coordinate is ignored */
    trk_row_source source;               /* if it can read, it stands in for those columns */
    trk_given_tracks given;              /* if there are any, no others are sought */
} trk_events;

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
      "a given track has fewer than 3 hits, one twice, or one that this event lacks on that module and in that place")

typedef enum {
#define X(name, value, meaning) TRK_EVENT_##name = value,
    TRK_EVENT_STATUSES(X)
#undef X
} trk_event_status;

const char *trk_event_status_meaning(trk_event_status status);

/* Events first up to first + count, as a batch of their own. */
trk_events trk_events_slice(const trk_events *events, uint32_t first, uint32_t count);

/* Finds on the host what the pipeline marks on the device, and words it: "cell 17 names module 20113, but ...".
 * Of several faults, the status is the lowest. A position is outside if |u| or |v| exceeds twice the half size. */
trk_event_status trk_event_check(const trk_detector *detector, const trk_events *events, uint32_t event,
                                 trk_error *error);
