#include "gpu/worker.h"

#include <stdlib.h>

static const uint32_t MAX_ITEMS = 1U << 30;
static const float CELLS_PER_MEASUREMENT = 3.3f; /* turns the factors for cells into ones for ready measurements */
static const float HEADROOM = 1.25f;             /* over what a batch was seen to need */
static const float MOST_QUEUED = 64;             /* items for each row */
enum { SMALLEST_BUFFER = 4096 };

/* A detector that is mostly gas has far more cells to a cluster, and far more clusters to a track. */
static const float CELLS_PER_CLOUD = 8.5f;
static const float GAS_FACTORS[BUFFER_COUNT] = {
    [BUFFER_measurements] = 0.14f, [BUFFER_seeds] = 0.008f, [BUFFER_tracks] = 0.0015f, [BUFFER_track_hits] = 0.13f};

void worker_reset(trk_worker *worker, bool clustered)
{
#define X(name, factor) worker->factors[BUFFER_##name] = (factor) * (clustered ? CELLS_PER_MEASUREMENT : 1);
    BATCH_BUFFERS(X)
#undef X
    if (2 * worker->geometry->gas_count > worker->geometry->sensor_count)
        for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
            if (GAS_FACTORS[buffer] > 0)
                worker->factors[buffer] = GAS_FACTORS[buffer] * (clustered ? CELLS_PER_CLOUD : 1);
    worker->replayable = (batch_plan){.clustered = clustered};
}

/* Up to the next of 16 steps an octave, so that similar batches have equal plans. */
static uint32_t rounded_up(double items)
{
    if (items > MAX_ITEMS)
        return MAX_ITEMS + 1;
    const uint32_t whole = (uint32_t)items + SMALLEST_BUFFER, step = 1U << (27 - __builtin_clz(whole));
    return (whole / step + 1) * step;
}

batch_plan worker_plan(const trk_worker *worker, uint32_t events, uint64_t rows, bool clustered, unsigned requests)
{
    batch_plan plan = {events, rounded_up((double)rows), clustered, requests, 0, {0}};
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
        plan.capacity[buffer] = rounded_up((double)plan.rows * worker->factors[buffer]);
    return plan;
}

void worker_plan_given(batch_plan *plan, const trk_given_tracks *given)
{
    if (!given->offset)
        return;
    const uint64_t first = given->offset[0], end = given->offset[plan->events];
    plan->given = GIVEN | (given->alpha ? GIVEN_LOCAL : 0) | (given->hit_offset ? GIVEN_HITS : 0) |
                  (given->holes ? GIVEN_HOLES : 0) | (given->pass ? GIVEN_PASS : 0) |
                  (given->hit_local ? GIVEN_PLACES : 0);
    plan->capacity[BUFFER_tracks] = rounded_up((double)(end - first));
    const uint32_t hits =
        given->hit_offset ? rounded_up((double)(given->hit_offset[end] - given->hit_offset[first])) : 0;
    plan->capacity[BUFFER_track_hits] = most_u32(plan->capacity[BUFFER_track_hits], hits);
}

static given_input new_given(trk_stream *stream, const batch_plan *plan)
{
    const size_t tracks = plan->capacity[BUFFER_tracks], hits = plan->capacity[BUFFER_track_hits];
    given_input given = {.offset = ARENA_NEW(stream, uint32_t, plan->events + 1)};
    given.parameters = ARENA_NEW(stream, float, 5 * tracks);
    given.covariance = ARENA_NEW(stream, float, 15 * tracks);
    given.holes = plan->given & GIVEN_HOLES ? ARENA_NEW(stream, uint8_t, tracks) : NULL;
    given.pass = plan->given & GIVEN_PASS ? ARENA_NEW(stream, uint8_t, tracks) : NULL;
    if (plan->given & GIVEN_LOCAL) {
        given.alpha = ARENA_NEW(stream, float, tracks);
        given.x = ARENA_NEW(stream, float, tracks);
    }
    if (plan->given & GIVEN_HITS) {
        given.hit_offset = ARENA_NEW(stream, uint64_t, tracks + 1);
        given.hit_measurement = ARENA_NEW(stream, uint32_t, hits);
        given.hit_module = ARENA_NEW(stream, uint32_t, hits);
        given.hit_local = plan->given & GIVEN_PLACES ? ARENA_NEW(stream, float, 2 * hits) : NULL;
    }
    return given;
}

/* A batch and its input, at the start of the arena. */
typedef struct {
    trk_batch batch;
    batch_input input;
    trk_stage last_stage;
    trk_results *columns; /* out */
} batch_job;

static batch_job new_job(const trk_worker *worker, trk_stream *stream, const batch_plan *plan, trk_results *columns)
{
    arena_restore(stream, 0);
    batch_job job = {{stream, worker->geometry, worker->config, *plan, NULL, NULL, NULL, NULL},
                     {.events = plan->events},
                     worker->last_stage,
                     columns};
    job.batch.control = ARENA_ZEROS(stream, batch_control, 1);
    job.batch.faults = ARENA_ONES(stream, uint32_t, plan->events);
    job.batch.limited = ARENA_ZEROS(stream, reached_bounds, plan->events);
    job.batch.tally = (trk_tally *)ARENA_ZEROS(stream, int64_t, TRK_TALLY_WORDS(worker->geometry->layer_counts.count));
    stream->halted = stream->dry ? NULL : &job.batch.control->halted;
    job.input.offset = ARENA_NEW(stream, uint32_t, plan->events + 1);
    job.input.module = ARENA_NEW(stream, uint32_t, plan->rows);
    if (plan->clustered) {
        job.input.local = ARENA_NEW(stream, float, 2 * (size_t)plan->rows);
        job.input.variance = ARENA_NEW(stream, float, 2 * (size_t)plan->rows);
    } else {
        job.input.channel0 = ARENA_NEW(stream, uint16_t, plan->rows);
        job.input.channel1 = ARENA_NEW(stream, uint16_t, plan->rows);
        job.input.activation = ARENA_NEW(stream, float, plan->rows);
    }
    if (plan->given)
        job.input.given = new_given(stream, plan);
    return job;
}

static void enqueue_job(trk_stream *stream, void *context)
{
    (void)stream;
    const batch_job *job = context;
    *job->columns = pipeline_enqueue(&job->batch, &job->input, job->last_stage);
}

size_t worker_measure(const trk_worker *worker, const batch_plan *plan)
{
    bool indexable =
        plan->rows <= MAX_ITEMS && (uint64_t)plan->events * worker->geometry->row_count * PHI_BINS <= MAX_ITEMS;
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++)
        indexable = indexable && plan->capacity[buffer] <= MAX_ITEMS;
    if (!indexable)
        return SIZE_MAX;
    trk_stream dry = {.arena.base = worker->stream.arena.base, .dry = true};
    trk_results columns;
    batch_job job = new_job(worker, &dry, plan, &columns);
    enqueue_job(&dry, &job);
    return dry.arena.peak;
}

static void upload_column(trk_worker *worker, void *to, const void *from, size_t bytes)
{
    if (!to)
        return;
    stream_upload(&worker->stream, to, from, bytes);
    worker->usage.bytes_up += bytes;
}

static void upload_offsets(trk_worker *worker, uint32_t *to, const uint64_t *from, uint32_t events)
{
    uint32_t offsets[MAX_BATCH_EVENTS + 1];
    for (uint32_t i = 0; i <= events; i++)
        offsets[i] = (uint32_t)(from[i] - from[0]);
    upload_column(worker, to, offsets, (events + 1) * sizeof *offsets);
}

/* The rows of `width` values from `first` up to `end`, of a column that may be missing on both sides. */
#define UPLOAD_GIVEN(column, width, first, end)                         \
    if (from->column)                                                   \
    upload_column(worker, to->column, from->column + (width) * (first), \
                  (width) * ((end) - (first)) * sizeof *to->column)

static void upload_given(trk_worker *worker, const given_input *to, const trk_given_tracks *from, uint32_t events)
{
    const uint64_t first = from->offset[0], end = from->offset[events];
    upload_offsets(worker, to->offset, from->offset, events);
    UPLOAD_GIVEN(parameters, 5, first, end);
    UPLOAD_GIVEN(covariance, 15, first, end);
    UPLOAD_GIVEN(alpha, 1, first, end);
    UPLOAD_GIVEN(x, 1, first, end);
    UPLOAD_GIVEN(holes, 1, first, end);
    UPLOAD_GIVEN(pass, 1, first, end);
    if (!from->hit_offset)
        return;
    UPLOAD_GIVEN(hit_offset, 1, first, end + 1);
    UPLOAD_GIVEN(hit_measurement, 1, from->hit_offset[first], from->hit_offset[end]);
    UPLOAD_GIVEN(hit_module, 1, from->hit_offset[first], from->hit_offset[end]);
    UPLOAD_GIVEN(hit_local, 2, from->hit_offset[first], from->hit_offset[end]);
}

typedef struct {
    void *to; /* NULL if the batch's kind lacks it */
    const void *from;
    size_t row_bytes;
} input_column;

static trk_status upload_from_source(trk_worker *worker, const trk_events *events, int index,
                                     const input_column *column, trk_error *error)
{
    trk_stream *stream = &worker->stream;
    const uint64_t first = events->offset[0], end = events->offset[events->count],
                   step = TRK_PIECE_BYTES / column->row_bytes;
    for (uint64_t row = first; row < end; row += step) {
        const uint64_t rows = end - row < step ? end - row : step;
        char *to = (char *)column->to + (row - first) * column->row_bytes;
        TRK_TRY(events->source.read(events->source.context, index, row, rows, stream->backend->begin_piece(stream, to),
                                    error));
        stream->backend->send_piece(stream, to, rows * column->row_bytes);
        worker->usage.bytes_up += rows * column->row_bytes;
    }
    return TRK_OK;
}

static trk_status upload(trk_worker *worker, const batch_input *input, const trk_events *events, trk_error *error)
{
    upload_offsets(worker, input->offset, events->offset, events->count);
    if (events->given.offset)
        upload_given(worker, &input->given, &events->given, events->count);
    const input_column columns[] = {
        {input->module, events->module, sizeof *input->module},
        {input->channel0, events->channel0, sizeof *input->channel0},
        {input->channel1, events->channel1, sizeof *input->channel1},
        {input->activation, events->activation, sizeof *input->activation},
        {input->local, events->local, 2 * sizeof *input->local},
        {input->variance, events->variance, 2 * sizeof *input->variance},
    };
    const size_t rows = events->offset[events->count] - events->offset[0];
    int index = 0;
    for (const input_column *column = columns; column < columns + sizeof columns / sizeof *columns; column++) {
        if (column->to && events->source.read)
            TRK_TRY(upload_from_source(worker, events, index++, column, error));
        else
            upload_column(worker, column->to, column->from, rows * column->row_bytes);
    }
    return TRK_OK;
}

static trk_status download(trk_worker *worker, const uint32_t rows[TRK_TABLE_COUNT], trk_results *results,
                           trk_error *error)
{
    size_t first[TRK_TABLE_COUNT];
    memcpy(first, results->rows, sizeof first);
    if (!results->tally)
        results->tally = calloc(1, sizeof *results->tally);
    trk_status status = results->tally ? TRK_OK : trk_fail(error, "out of host memory");
    for (int table = 0; table < TRK_TABLE_COUNT && status == TRK_OK; table++)
        status = trk_results_grow(results, (trk_table)table, rows[table], error);
#define X(table, name, type, width, request, meaning)                                                  \
    if (status == TRK_OK && worker->columns.table##_##name && rows[TRK_TABLE_##table] > 0) {           \
        const size_t bytes = sizeof(type) * (width)*rows[TRK_TABLE_##table];                           \
        stream_download(&worker->stream, results->table##_##name + first[TRK_TABLE_##table] * (width), \
                        worker->columns.table##_##name, bytes);                                        \
        worker->usage.bytes_down += bytes;                                                             \
    }
    TRK_RESULT_COLUMNS(X)
#undef X
    stream_time(&worker->stream, -1, NULL);
    if (status == TRK_OK)
        status = stream_wait(&worker->stream, error);
    if (status == TRK_OK)
        trk_tally_add(results->tally, &worker->tally);
    else
        memcpy(results->rows, first, sizeof first);
    return status;
}

static batch_outcome outcome_of(trk_worker *worker, const batch_plan *plan, const batch_control *control)
{
    for (uint32_t event = 0; event < plan->events; event++)
        if (worker->faults[event] != TRK_NONE)
            return BATCH_HAS_FAULTS;
    for (int queue = 0; queue < BUFFER_COUNT; queue++)
        if (control->wished[queue] > plan->capacity[queue])
            worker->factors[queue] = least(HEADROOM * (float)control->wished[queue] / (float)plan->rows, MOST_QUEUED);
    if (!control->halted)
        return BATCH_DONE;
    worker->factors[control->buffer] = HEADROOM * (float)control->needed / (float)plan->rows;
    return BATCH_OVERFLOWED;
}

trk_status worker_run(trk_worker *worker, const batch_plan *plan, const trk_events *events, trk_results *results,
                      batch_outcome *outcome, trk_error *error)
{
    trk_stream *stream = &worker->stream;
    pipeline_time(stream, TRK_STAGE_upload);
    batch_job job = new_job(worker, stream, plan, &worker->columns);
    if (upload(worker, &job.input, events, error) != TRK_OK) {
        stream_wait(stream, &(trk_error){0}); /* another stream may take this memory next */
        return TRK_FAILED;
    }

    const bool changed =
        memcmp(plan, &worker->replayable, sizeof *plan) != 0 || worker->replayable_base != stream->arena.base;
    worker->replayable = *plan;
    worker->replayable_base = stream->arena.base;
    stream->backend->run(stream, enqueue_job, &job, changed);

    batch_control control;
    stream_download(stream, &control, job.batch.control, sizeof control);
    stream_download(stream, worker->faults, job.batch.faults, plan->events * sizeof *worker->faults);
    stream_download(stream, &worker->tally, job.batch.tally,
                    TRK_TALLY_WORDS(worker->geometry->layer_counts.count) * sizeof(int64_t));
    stream_time(stream, -1, NULL);
    TRK_TRY(stream_wait(stream, error));
    *outcome = outcome_of(worker, plan, &control);
    worker->usage.batches += *outcome == BATCH_DONE;
    worker->usage.retries += *outcome != BATCH_DONE;
    if (*outcome != BATCH_DONE)
        return TRK_OK;
    pipeline_time(stream, TRK_STAGE_download);
    return download(worker, control.rows, results, error);
}
