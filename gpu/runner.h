/* gpu/runner.h: takes one stream through a batch: upload, the pipeline, and download. */
#pragma once

#include "gpu/plan.h"
#include "gpu/usage.h"

typedef struct {
    trk_stream stream;
    const trk_geometry *geometry;
    const trk_config *config;
    trk_stage last_stage;
    buffer_factors factors;
    batch_plan replayable; /* the last plan that ran, and in which arena */
    const char *replayable_base;
    trk_results columns; /* on the device, of that plan */
    uint32_t faults[MAX_BATCH_EVENTS];
    trk_tally tally; /* of the last batch */
    trk_stream_usage usage;
} stream_runner;

typedef enum {
    BATCH_DONE,       /* and appended */
    BATCH_OVERFLOWED, /* the runner has learnt from it: try again */
    BATCH_HAS_FAULTS, /* see runner->faults; nothing was appended */
} batch_outcome;

/* Forgets what earlier batches taught, and what was recorded for them. */
void runner_reset(stream_runner *runner, bool clustered);

/* The arena that a plan needs; SIZE_MAX if its indices would not fit 32 bits. */
size_t runner_measure(const stream_runner *runner, const batch_plan *plan);

/* The plan must fit the stream's arena. */
trk_status runner_run(stream_runner *runner, const batch_plan *plan, const trk_events *events, trk_results *results,
                      batch_outcome *outcome, trk_error *error);
