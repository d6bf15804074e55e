#include "gpu/runner.h"

#include "gpu/gather.h"
#include "gpu/pipeline.h"
#include "gpu/upload.h"
#include "model/clusters.h"

#include <errno.h>
#include <stdlib.h>

/* A batch, whose input is at the start of the arena. */
typedef struct {
    trk_batch batch;
    batch_input input;
    batch_report *report; /* out, as is the next */
    const char *gathered;
} batch_job;

static batch_job new_job(const stream_runner *runner, trk_stream *stream, const batch_plan *plan)
{
    arena_restore(stream, 0);
    return (batch_job){.batch = {.stream = stream,
                                 .geometry = runner->geometry,
                                 .config = runner->config,
                                 .last_stage = runner->last_stage,
                                 .alignment = runner->alignment,
                                 .plan = *plan},
                       .input = input_new(stream, plan)};
}

static size_t report_bytes(const trk_geometry *geometry)
{
    return offsetof(batch_report, tally) + TRK_TALLY_WORDS(geometry->layer_counts.count) * sizeof(int64_t);
}

static batch_report *open_report(trk_batch *batch)
{
    const size_t bytes = report_bytes(batch->geometry);
    batch_report *report = ARENA_NEW(batch->stream, batch_report, 1);
    stream_fill(batch->stream, report->faults, 0xff, sizeof report->faults);
    stream_fill(batch->stream, &report->control, 0, bytes - sizeof report->faults);
    batch->faults = report->faults;
    batch->control = &report->control;
    batch->tally = &report->tally;
    batch->stream->halted = &report->control.halted;
    return report;
}

static const char *gather(const trk_batch *batch, const trk_results *columns)
{
    const size_t room = trk_block_bytes(columns->requests, columns->capacity);
    gather_columns_args args = {
        .events = batch->plan.events, .rows = batch->control->rows, .block = arena_take(batch->stream, room)};
    FOR_RESULT_COLUMNS (column)
        if (trk_is_requested(column, columns->requests))
            args.columns[args.count++] =
                (gathered_column){trk_column_at(columns, column->member), (uint32_t)column->row_bytes,
                                  (uint8_t)column->table, column->if_absent == TRK_ABSENT_ONES ? 0xff : 0};
    launch_gather_columns(batch->stream, exactly((uint32_t)(room / GATHER_BYTES + 1)), &args);
    return args.block;
}

static void enqueue_job(trk_stream *stream, void *context)
{
    batch_job *job = context;
    job->report = open_report(&job->batch);
    job->batch.limited = ARENA_ZEROS(stream, reached_bounds, job->batch.plan.events);
    const trk_results columns = pipeline_enqueue(&job->batch, &job->input);
    job->gathered = gather(&job->batch, &columns);
}

size_t runner_measure(const stream_runner *runner, const batch_plan *plan)
{
    if (!plan_is_indexable(plan, runner->geometry))
        return SIZE_MAX;
    trk_stream dry = {.arena.base = runner->stream.arena.base, .dry = true};
    batch_job job = new_job(runner, &dry, plan);
    enqueue_job(&dry, &job);
    return dry.arena.peak;
}

static void await_turn(sem_t *turns)
{
    while (sem_wait(turns) != 0 && errno == EINTR)
        continue;
}

static trk_status upload(stream_runner *runner, const batch_input *input, const trk_events *events, trk_error *error)
{
    if (events->source.read)
        await_turn(runner->readers);
    time_stage(&runner->stream, TRK_STAGE_upload);
    const trk_status status = input_upload(&runner->stream, input, events, &runner->usage.bytes_up, error);
    if (events->source.read)
        sem_post(runner->readers);
    return status;
}

static trk_status finish(trk_stream *stream, trk_error *error)
{
    stream_time(stream, -1);
    return stream_wait(stream, error);
}

static void launch(stream_runner *runner, batch_job *job)
{
    trk_stream *stream = &runner->stream;
    const batch_plan *plan = &job->batch.plan;
    const bool changed = memcmp(plan, &runner->plan, sizeof *plan) != 0 || runner->arena_base != stream->arena.base;
    stream_run(stream, enqueue_job, job, changed);
    runner->usage.launches = stream->launches;
    if (!changed)
        return;
    runner->usage.graphs++;
    runner->plan = *plan;
    runner->arena_bytes = stream->arena.size;
    runner->arena_base = stream->arena.base;
    runner->report_on_device = job->report;
    runner->gathered = job->gathered;
}

static trk_status compute(stream_runner *runner, batch_job *job, trk_error *error)
{
    stream_time(&runner->stream, -1); /* the wait is no part of the upload */
    await_turn(runner->computers);
    time_stage(&runner->stream, TRK_STAGE_upload);
    launch(runner, job);
    stream_download(&runner->stream, runner->report, runner->report_on_device, report_bytes(runner->geometry));
    const trk_status status = finish(&runner->stream, error);
    sem_post(runner->computers);
    return status;
}

/* For results that have no room to borrow from, or have rows already. */
static trk_status append_by_columns(stream_runner *runner, const size_t rows[TRK_TABLE_COUNT], trk_results *results,
                                    trk_error *error)
{
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        TRK_TRY(trk_results_grow(results, table, rows[table], error));
    const char *from = runner->gathered;
    FOR_RESULT_COLUMNS (column) {
        const size_t bytes = rows[column->table] * column->row_bytes;
        if (bytes == 0 || !trk_is_requested(column, results->requests))
            continue;
        char *end = trk_column_at(results, column->member) + results->rows[column->table] * column->row_bytes;
        stream_download(&runner->stream, end - bytes, from, bytes);
        from += TRK_COLUMN_SPAN(bytes);
    }
    return TRK_OK;
}

static trk_status download(stream_runner *runner, trk_results *results, trk_error *error)
{
    size_t rows[TRK_TABLE_COUNT] = {[TRK_TABLE_events] = runner->plan.events};
    for (trk_table table = TRK_TABLE_events + 1; table < TRK_TABLE_COUNT; table++)
        rows[table] = runner->report->control.rows[table];
    const size_t bytes = trk_block_bytes(results->requests, rows);
    runner->usage.bytes_down += bytes;
    void *block = trk_results_borrow(results, rows);
    time_stage(&runner->stream, TRK_STAGE_download);
    if (block)
        stream_download(&runner->stream, block, runner->gathered, bytes);
    const trk_status status = block ? TRK_OK : append_by_columns(runner, rows, results, error);
    TRK_TRY(finish(&runner->stream, error));
    return status;
}

/* Leaves out the empty events that filled the plan up, and the rows of bad ones. */
static trk_status take_results(stream_runner *runner, uint32_t events, trk_results *results, trk_error *error)
{
    size_t first[TRK_TABLE_COUNT];
    memcpy(first, results->rows, sizeof first);
    if (!results->tally)
        results->tally = calloc(1, sizeof *results->tally);
    if (!results->tally)
        return trk_fail(error, "out of host memory");
    if (download(runner, results, error) != TRK_OK) {
        memcpy(results->rows, first, sizeof first);
        return TRK_FAILED;
    }
    results->rows[TRK_TABLE_events] = first[TRK_TABLE_events] + events;
    if (results->requests & TRK_WRITE_CLUSTERS) /* the only rows that an empty event has */
        results->rows[TRK_TABLE_words] -= (size_t)(runner->plan.events - events) * CLUSTERS_FEWEST_WORDS;
    uint32_t bad_events = 0;
    for (uint32_t event = 0; event < events; event++) {
        if (runner->report->faults[event] != TRK_NONE) {
            results->events_status[first[TRK_TABLE_events] + event] = runner->report->faults[event];
            bad_events++;
        }
    }
    if (bad_events > 0)
        trk_results_drop_bad_rows(results, first);
    if (bad_events < events)
        trk_tally_add(results->tally, &runner->report->tally);
    return TRK_OK;
}

trk_status runner_run(stream_runner *runner, const batch_plan *plan, const trk_events *events, trk_results *results,
                      trk_error *error)
{
    trk_stream *stream = &runner->stream;
    batch_job job = new_job(runner, stream, plan);
    if (upload(runner, &job.input, events, error) != TRK_OK) {
        finish(stream, &(trk_error){0}); /* another stream may take this memory next */
        return TRK_FAILED;
    }
    TRK_TRY(compute(runner, &job, error));
    if (runner->report->control.halted) {
        runner->usage.retries++;
        return TRK_OK;
    }
    runner->usage.batches++;
    return take_results(runner, events->count, results, error);
}
