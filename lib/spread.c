/* lib/spread.c: cuts one call's events into batches, and runs them on its stream or on all that are free.
 * Batches get their rows in the caller's results in their order, and are then copied there side by side. */
#include "lib/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* TrackML's results take 3 bytes a cell. Those that outgrow the room still come, more slowly. */
enum { ROOM_BYTES_A_CELL = 8 };

typedef struct {
    trkmpi_tracker *tracker;
    int stream;
    trk_events events;
    trkmpi_results *results;
    pthread_mutex_t lock; /* for the results' sizes, and all below */
    pthread_cond_t changed;
    uint32_t begun, placed; /* events that a stream has taken; that have their rows */
    int copying;            /* while any thread is, the results' columns must not move */
    trk_status status;
    trk_error error;
} spread_call;

/* A GPU takes the caller's pageable memory fastest through its streams' own pinned pieces. */
static trk_status read_rows(void *context, int column, uint64_t first_row, uint64_t rows, void *to, trk_error *error)
{
    (void)error;
    const trk_events *events = context;
    const trk_input_column *input = &trk_input_columns[column];
    const char *values = trk_column_at(events, input->member);
    memcpy(to, values + (first_row - events->offset[0]) * input->row_bytes, rows * input->row_bytes);
    return TRK_OK;
}

static uint32_t end_of_batch(const spread_call *call, uint32_t first)
{
    const trk_events *events = &call->events;
    const uint64_t most_rows = trk_engine_batch_rows(call->tracker->engine, events->clustered);
    const uint32_t most_events = trk_engine_batch_events(call->tracker->engine);
    uint32_t end = first + (first < events->count);
    while (end < events->count && end - first < most_events &&
           events->offset[end + 1] - events->offset[first] <= most_rows)
        end++;
    return end;
}

static trk_status run_batch(const spread_call *call, int stream, lib_staging *staging, uint32_t first, uint32_t end,
                            trk_error *error)
{
    trk_engine *engine = call->tracker->engine;
    if (!staging->room.base) {
        const size_t bytes = ROOM_BYTES_A_CELL * trk_engine_batch_rows(engine, false);
        staging->room.base = trk_engine_host_alloc(engine, bytes);
        staging->room.size = staging->room.base ? bytes : 0;
    }
    if (staging->results.requests != call->results->inner.requests)
        trk_results_free(&staging->results);
    trk_results_clear(&staging->results);
    staging->results.requests = call->results->inner.requests;
    staging->results.room = &staging->room;
    staging->room.used = 0;
    const trk_events batch = trk_events_slice(&call->events, first, end - first);
    return trk_engine_run(engine, stream, &batch, &staging->results, error);
}

static bool has_room(const trk_results *results, const trk_results *more)
{
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        if (results->rows[table] + more->rows[table] > results->capacity[table])
            return false;
    return true;
}

/* Tables that must grow do so for the events still to come too, as far as the first ones can tell. */
static trk_status add_rows(spread_call *call, const trk_results *more, uint32_t end, trk_error *error)
{
    const double most_foresight = 16;
    const uint64_t *offset = call->events.offset;
    const double all = (double)(offset[call->events.count] - offset[0] + call->events.count);
    const double foresight = fmin(all / (double)(offset[end] - offset[0] + end), most_foresight);
    trk_results *results = &call->results->inner;
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++) {
        const size_t needed = results->rows[table] + more->rows[table];
        if (needed > results->capacity[table])
            TRK_TRY(
                trk_results_grow(results, table, (size_t)((double)needed * foresight) - results->rows[table], error));
        results->rows[table] = needed;
    }
    if (!results->tally && !(results->tally = calloc(1, sizeof *results->tally)))
        return trk_fail(error, "out of host memory");
    if (more->tally)
        trk_tally_add(results->tally, more->tally);
    return TRK_OK;
}

static void copy_rows(const trk_results *results, const size_t at[TRK_TABLE_COUNT], const trk_results *from)
{
    FOR_RESULT_COLUMNS (column)
        if (trk_is_requested(column, from->requests) && from->rows[column->table] > 0)
            memcpy(trk_column_at(results, column->member) + at[column->table] * column->row_bytes,
                   trk_column_at(from, column->member), from->rows[column->table] * column->row_bytes);
}

/* Failures wait their turn too, so that the call's is always that of its first event to fail. */
static void deliver(spread_call *call, const trk_results *staged, uint32_t first, uint32_t end, trk_status status,
                    trk_error *error)
{
    const trk_results *results = &call->results->inner;
    pthread_mutex_lock(&call->lock);
    while (call->placed != first || (call->copying > 0 && !has_room(results, staged)))
        pthread_cond_wait(&call->changed, &call->lock);
    size_t at[TRK_TABLE_COUNT];
    memcpy(at, results->rows, sizeof at);
    if (status == TRK_OK && call->status == TRK_OK)
        status = add_rows(call, staged, end, error);
    if (status != TRK_OK && call->status == TRK_OK) {
        call->status = status;
        call->error = *error;
    }
    const bool copies = call->status == TRK_OK;
    call->placed = end;
    call->copying++;
    pthread_cond_broadcast(&call->changed);
    pthread_mutex_unlock(&call->lock);

    if (copies)
        copy_rows(results, at, staged);
    pthread_mutex_lock(&call->lock);
    if (--call->copying == 0)
        pthread_cond_broadcast(&call->changed);
    pthread_mutex_unlock(&call->lock);
}

static bool take_batch(spread_call *call, uint32_t *first, uint32_t *end)
{
    pthread_mutex_lock(&call->lock);
    *first = call->begun;
    if (call->status == TRK_OK && !call->results->is_cancelled)
        call->begun = end_of_batch(call, *first);
    *end = call->begun;
    pthread_mutex_unlock(&call->lock);
    return *first < *end;
}

/* The batch comes last, so that one which others wait for never waits for what they hold. */
static void *work(void *context)
{
    spread_call *call = context;
    trkmpi_tracker *tracker = call->tracker;
    const int own = lib_take(tracker, &tracker->stagings, TRKMPI_ANY_STREAM);
    lib_staging *staging = &tracker->staging[own];
    for (uint32_t first = 0, end = 0; end < call->events.count;) {
        trk_error error;
        const int stream = lib_take(tracker, &tracker->streams, call->stream);
        const bool has_batch = take_batch(call, &first, &end);
        const trk_status status = has_batch ? run_batch(call, stream, staging, first, end, &error) : TRK_OK;
        lib_return(tracker, &tracker->streams, stream);
        if (!has_batch)
            break;
        if (status == TRK_FAILED)
            trk_error_prefix(&error, "the event in row %zu", first + staging->results.rows[TRK_TABLE_events]);
        deliver(call, &staging->results, first, end, status, &error);
    }
    lib_return(tracker, &tracker->stagings, own);
    return NULL;
}

/* The calling thread is one of the workers, so the call gets done even if no other can be started. */
static void run_workers(spread_call *call)
{
    pthread_t others[LIB_MAX_STREAMS * LIB_STAGINGS_A_STREAM];
    const int most_workers = call->stream == TRKMPI_ANY_STREAM ? call->tracker->stagings.count : 1;
    int count = 0;
    for (uint32_t first = end_of_batch(call, 0); first < call->events.count && count + 1 < most_workers;
         first = end_of_batch(call, first))
        if (pthread_create(&others[count++], NULL, work, call) != 0) {
            count--;
            break;
        }
    void *callers = trk_gpu_save_current(call->tracker->gpu);
    work(call);
    trk_gpu_restore_current(call->tracker->gpu, callers);
    while (count > 0)
        pthread_join(others[--count], NULL);
}

trk_status lib_spread(trkmpi_tracker *tracker, int stream, const trk_events *events, trkmpi_results *results)
{
    spread_call call = {.tracker = tracker,
                        .stream = stream,
                        .events = *events,
                        .results = results,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .changed = PTHREAD_COND_INITIALIZER};
    call.events.source = (trk_row_source){.read = read_rows, .context = &call.events};
    run_workers(&call);
    if (atomic_exchange(&results->is_cancelled, false))
        return trk_fail(lib_error(), "the call was cancelled");
    if (call.status != TRK_OK)
        *lib_error() = call.error;
    return call.status;
}
