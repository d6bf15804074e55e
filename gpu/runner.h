/* gpu/runner.h: takes one stream through a batch: upload, the pipeline, and download. */
#pragma once

#include "gpu/plan.h"
#include "gpu/usage.h"

#include <semaphore.h>

/* What the host must know of a batch before it can take the results. It comes in one copy. */
typedef struct {
    uint32_t faults[MAX_BATCH_EVENTS];
    batch_control control;
    trk_tally tally;
} batch_report;

typedef struct {
    trk_stream stream;
    const trk_geometry *geometry;
    const trk_config *config;
    trk_stage last_stage;
    const struct alignment_table *alignment;
    sem_t *readers;       /* the engine's: a turn to read from a source */
    sem_t *computers;     /* likewise, to have kernels running */
    batch_report *report; /* of the last batch, in memory from host_alloc */
    trk_stream_usage usage;
    /* The last plan that ran, which has no events if there is none, and what it had on the device. */
    batch_plan plan;
    uint32_t times_kept;
    size_t arena_bytes;
    const char *arena_base, *gathered;
    batch_report *report_on_device;
} stream_runner;

/* The arena that a plan needs; SIZE_MAX if its indices would not fit 32 bits. */
size_t runner_measure(const stream_runner *runner, const batch_plan *plan);

/* The plan must serve the events, and fit the stream's arena. Appends their results, unless the report then says that
 * the batch has halted. */
trk_status runner_run(stream_runner *runner, const batch_plan *plan, const trk_events *events, trk_results *results,
                      trk_error *error);
