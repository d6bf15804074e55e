/* gpu/worker.h: one stream's way through a batch: plan its buffers, upload, run, and download. */
#pragma once

#include "gpu/pipeline.h"

enum { MAX_BATCH_EVENTS = 256 };

typedef struct {
    trk_stream stream;
    const trk_geometry *geometry;
    const trk_config *config;
    trk_stage last_stage;
    float factors[BUFFER_COUNT]; /* items for each row of input */
    batch_plan replayable;       /* the last plan that ran, and in which arena */
    const char *replayable_base;
    trk_results columns; /* on the device, of that plan */
    uint32_t faults[MAX_BATCH_EVENTS];
    trk_tally tally; /* of the last batch */
    trk_stream_usage usage;
} trk_worker;

typedef enum {
    BATCH_DONE,       /* and appended */
    BATCH_OVERFLOWED, /* the worker has learnt from it: try again */
    BATCH_HAS_FAULTS, /* see worker->faults; nothing was appended */
} batch_outcome;

/* Forgets what earlier batches taught, and what was recorded for them. */
void worker_reset(trk_worker *worker, bool clustered);

batch_plan worker_plan(const trk_worker *worker, uint32_t events, uint64_t rows, bool clustered, unsigned requests);

/* Fits a plan to the tracks that come with its events, if any do. */
void worker_plan_given(batch_plan *plan, const trk_given_tracks *given);

/* The arena that a plan needs; SIZE_MAX if its indices would not fit 32 bits. */
size_t worker_measure(const trk_worker *worker, const batch_plan *plan);

/* The plan must fit the stream's arena. */
trk_status worker_run(trk_worker *worker, const batch_plan *plan, const trk_events *events, trk_results *results,
                      batch_outcome *outcome, trk_error *error);
