#include "gpu/runner.h"

#include "gpu/pipeline.h"
#include "gpu/upload.h"

#include <stdlib.h>

void runner_reset(stream_runner *runner, bool clustered)
{
    runner->factors = plan_first_factors(runner->geometry, clustered);
    runner->replayable = (batch_plan){.clustered = clustered};
}

/* A batch and its input, at the start of the arena. */
typedef struct {
    trk_batch batch;
    batch_input input;
    trk_results *columns; /* out */
} batch_job;

static batch_job new_job(const stream_runner *runner, trk_stream *stream, const batch_plan *plan, trk_results *columns)
{
    arena_restore(stream, 0);
    trk_batch batch = {.stream = stream,
                       .geometry = runner->geometry,
                       .config = runner->config,
                       .last_stage = runner->last_stage,
                       .plan = *plan};
    batch.control = ARENA_ZEROS(stream, batch_control, 1);
    batch.faults = ARENA_ONES(stream, uint32_t, plan->events);
    batch.limited = ARENA_ZEROS(stream, reached_bounds, plan->events);
    batch.tally = (trk_tally *)ARENA_ZEROS(stream, int64_t, TRK_TALLY_WORDS(runner->geometry->layer_counts.count));
    stream->halted = stream->dry ? NULL : &batch.control->halted;
    return (batch_job){batch, input_new(stream, plan), columns};
}

static void enqueue_job(trk_stream *stream, void *context)
{
    (void)stream;
    const batch_job *job = context;
    *job->columns = pipeline_enqueue(&job->batch, &job->input);
}

size_t runner_measure(const stream_runner *runner, const batch_plan *plan)
{
    if (!plan_is_indexable(plan, runner->geometry))
        return SIZE_MAX;
    trk_stream dry = {.arena.base = runner->stream.arena.base, .dry = true};
    trk_results columns;
    batch_job job = new_job(runner, &dry, plan, &columns);
    enqueue_job(&dry, &job);
    return dry.arena.peak;
}

static void download_column(stream_runner *runner, const trk_result_column *column, size_t first, trk_results *results)
{
    const size_t bytes = (results->rows[column->table] - first) * column->row_bytes;
    if (bytes == 0 || !trk_is_requested(column, results->requests))
        return;
    const char *on_device = trk_column_at(&runner->columns, column->member);
    if (!on_device) {
        trk_results_blank(results, column, first);
        return;
    }
    stream_download(&runner->stream, trk_column_at(results, column->member) + first * column->row_bytes, on_device,
                    bytes);
    runner->usage.bytes_down += bytes;
}

static trk_status download(stream_runner *runner, const uint32_t rows[TRK_TABLE_COUNT], trk_results *results,
                           trk_error *error)
{
    size_t first[TRK_TABLE_COUNT];
    memcpy(first, results->rows, sizeof first);
    if (!results->tally)
        results->tally = calloc(1, sizeof *results->tally);
    trk_status status = results->tally ? TRK_OK : trk_fail(error, "out of host memory");
    for (int table = 0; table < TRK_TABLE_COUNT && status == TRK_OK; table++)
        status = trk_results_grow(results, (trk_table)table, rows[table], error);
    FOR_RESULT_COLUMNS (column)
        if (status == TRK_OK)
            download_column(runner, column, first[column->table], results);
    stream_time(&runner->stream, -1, NULL);
    if (status == TRK_OK)
        status = stream_wait(&runner->stream, error);
    if (status == TRK_OK)
        trk_tally_add(results->tally, &runner->tally);
    else
        memcpy(results->rows, first, sizeof first);
    return status;
}

static batch_outcome outcome_of(stream_runner *runner, const batch_plan *plan, const batch_control *control)
{
    for (uint32_t event = 0; event < plan->events; event++)
        if (runner->faults[event] != TRK_NONE)
            return BATCH_HAS_FAULTS;
    plan_learn(&runner->factors, plan, control);
    return control->halted ? BATCH_OVERFLOWED : BATCH_DONE;
}

trk_status runner_run(stream_runner *runner, const batch_plan *plan, const trk_events *events, trk_results *results,
                      batch_outcome *outcome, trk_error *error)
{
    trk_stream *stream = &runner->stream;
    time_stage(stream, TRK_STAGE_upload);
    batch_job job = new_job(runner, stream, plan, &runner->columns);
    if (input_upload(stream, &job.input, events, &runner->usage.bytes_up, error) != TRK_OK) {
        stream_wait(stream, &(trk_error){0}); /* another stream may take this memory next */
        return TRK_FAILED;
    }

    const bool changed =
        memcmp(plan, &runner->replayable, sizeof *plan) != 0 || runner->replayable_base != stream->arena.base;
    runner->replayable = *plan;
    runner->replayable_base = stream->arena.base;
    stream->backend->run(stream, enqueue_job, &job, changed);

    batch_control control;
    stream_download(stream, &control, job.batch.control, sizeof control);
    stream_download(stream, runner->faults, job.batch.faults, plan->events * sizeof *runner->faults);
    stream_download(stream, &runner->tally, job.batch.tally,
                    TRK_TALLY_WORDS(runner->geometry->layer_counts.count) * sizeof(int64_t));
    stream_time(stream, -1, NULL);
    TRK_TRY(stream_wait(stream, error));
    *outcome = outcome_of(runner, plan, &control);
    runner->usage.batches += *outcome == BATCH_DONE;
    runner->usage.retries += *outcome != BATCH_DONE;
    if (*outcome != BATCH_DONE)
        return TRK_OK;
    time_stage(stream, TRK_STAGE_download);
    control.rows[TRK_TABLE_events] = plan->events;
    return download(runner, control.rows, results, error);
}
