/* dist/workers.h: a rank's threads, one for each engine stream. They take batches in order from the queued rounds, and
 * pass from one round to the next without waiting for each other. Only the main thread calls these functions. */
#pragma once

#include "dist/inputs.h"
#include "dist/plan.h"

typedef struct worker_pool worker_pool;

typedef struct {
    const job_options *options;
    const job_inputs *inputs;
    trk_engine *engine;
    int streams;
    uint32_t conditions;   /* of the tables that the engine has */
    uint64_t batch_cells;  /* at most, unless one event has more */
    uint32_t batch_events; /* at most */
    uint64_t rank_cost;    /* an even share of the job */
} worker_setup;

/* For an engine that has the tables of this input. */
worker_setup workers_set_up(const job_options *options, const job_inputs *inputs, int input, trk_engine *engine,
                            int streams, uint64_t rank_cost);

trk_status workers_start(const worker_setup *setup, worker_pool **pool, trk_error *error);

/* Queues this rank's events of the next round, which may be none. It reuses the memory of the round that was queued
 * PLAN_ROUNDS_IN_FLIGHT earlier. A failure shows when the round is collected. */
void workers_queue(worker_pool *pool, uint64_t first, uint64_t end);

/* Waits for the oldest round that has not been collected. The message is that of its first batch that failed. */
trk_status workers_collect(worker_pool *pool, const tracks_batch **batches, int *count, trk_error *error);

/* Fills in the rate of late, and the backlog. */
void workers_gauge(worker_pool *pool, plan_rank *state);

/* No further batch is begun. */
void workers_cancel(worker_pool *pool);

/* Waits for the running batches, fills in the report's reading and computing, and frees the pool. */
void workers_stop(worker_pool *pool, rank_report *report);
