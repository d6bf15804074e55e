/* dist/rounds.h: the main thread's loop. When a rank has computed a round, it tells all the others how it stands; from
 * that each queues a further round, and then they write the finished one together while the threads compute on. */
#pragma once

#include "dist/segments.h"
#include "dist/workers.h"

typedef struct {
    MPI_Comm ranks;
    const job_options *options;
    worker_pool *workers;
    double batch_cost; /* of a usual batch */
    planner plan;
    job_output *output;
    job_report *report;
    rank_report *mine;
} rounds_setup;

/* Collective; all ranks get the same status. After TRK_OK every event is written and the last segment is still open.
 * After TRK_STOPPED all that was written is saved. */
trk_status rounds_run(const rounds_setup *setup, trk_error *error);
