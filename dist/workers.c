#include "dist/workers.h"

#include "dist/feeder.h"
#include "dist/ranks.h"
#include "dist/tables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const double rate_memory = 0.75; /* the weight that earlier batches keep at each gauging */

typedef struct {
    uint32_t events;
    uint64_t cost;
} batch_size;

typedef struct {
    tracks_batch *batches; /* those past `count` keep their memory for later rounds */
    batch_size *sizes;
    trk_results_room room; /* results that find it full take ordinary memory, which is slower to copy into */
    int count, capacity;
    int begun, done;
    int failed_batch; /* the first, if `status` says so */
    trk_status status;
    trk_error error;
} queued_round;

typedef struct {
    worker_pool *pool;
    stream_feeder feeder;
    pthread_t thread;
    bool started;
} worker;

struct worker_pool {
    worker_setup setup;
    reader_pool readers;
    worker *workers;

    pthread_mutex_t mutex; /* guards all below, and the rounds once they are queued */
    pthread_cond_t may_begin, round_ended;
    queued_round rounds[PLAN_ROUNDS_IN_FLIGHT];
    uint64_t queued, collected, current; /* counts of rounds; batches are being begun from the current one */
    int running;
    bool replacing_tables, cancelled;
    double backlog, recent_cost, recent_seconds;
};

static queued_round *round_at(worker_pool *pool, uint64_t number)
{
    return &pool->rounds[number % PLAN_ROUNDS_IN_FLIGHT];
}

static uint32_t conditions_of(const worker_pool *pool, const tracks_batch *batch)
{
    return pool->setup.inputs->summaries[batch->input].conditions;
}

static void pass_begun_rounds(worker_pool *pool)
{
    while (pool->current < pool->queued && round_at(pool, pool->current)->begun == round_at(pool, pool->current)->count)
        pool->current++;
}

/* A batch that needs other tables waits until all before it have ended. */
static bool can_begin(worker_pool *pool)
{
    if (pool->current == pool->queued || pool->replacing_tables)
        return false;
    const queued_round *round = round_at(pool, pool->current);
    return pool->running == 0 || conditions_of(pool, &round->batches[round->begun]) == pool->setup.conditions;
}

static void note_failure(worker_pool *pool, queued_round *round, int batch, trk_status status, const trk_error *error)
{
    if (round->status == TRK_OK || batch < round->failed_batch) {
        round->status = status;
        round->failed_batch = batch;
        round->error = *error;
    }
    pool->cancelled = true;
}

/* Like run_next_batch, it is called with the mutex held and gives it up while it works. */
static trk_status replace_tables(worker_pool *pool, const tracks_batch *batch, trk_error *error)
{
    const worker_setup *setup = &pool->setup;
    pool->replacing_tables = true;
    pthread_mutex_unlock(&pool->mutex);
    const trk_status status = tables_replace(setup->options, setup->inputs, (int)batch->input, setup->engine, error);
    pthread_mutex_lock(&pool->mutex);
    pool->setup.conditions = conditions_of(pool, batch);
    pool->replacing_tables = false;
    pthread_cond_broadcast(&pool->may_begin);
    return status;
}

static void run_next_batch(worker_pool *pool, stream_feeder *feeder)
{
    queued_round *round = round_at(pool, pool->current);
    const int index = round->begun++;
    tracks_batch *batch = &round->batches[index];
    const batch_size size = round->sizes[index];
    pass_begun_rounds(pool);
    pool->running++;
    pool->backlog -= (double)size.cost / 2; /* on average, a running batch is half done */

    trk_error error;
    trk_status status =
        conditions_of(pool, batch) == pool->setup.conditions ? TRK_OK : replace_tables(pool, batch, &error);
    if (status == TRK_OK) {
        pthread_mutex_unlock(&pool->mutex);
        const double start = ranks_seconds();
        status = feeder_run(feeder, batch, size.events, &error);
        const double seconds = ranks_seconds() - start;
        pthread_mutex_lock(&pool->mutex);
        pool->recent_seconds += seconds;
        pool->recent_cost += (double)size.cost;
    }

    if (status != TRK_OK)
        note_failure(pool, round, index, status, &error);
    pool->backlog -= (double)size.cost / 2;
    pool->running--;
    if (++round->done == round->count || pool->cancelled)
        pthread_cond_signal(&pool->round_ended);
}

static void *work(void *argument)
{
    worker *self = argument;
    worker_pool *pool = self->pool;
    pthread_mutex_lock(&pool->mutex);
    while (!pool->cancelled) {
        if (can_begin(pool))
            run_next_batch(pool, &self->feeder);
        else
            pthread_cond_wait(&pool->may_begin, &pool->mutex);
    }
    pthread_mutex_unlock(&pool->mutex);
    return NULL;
}

/* Pinning memory takes time and holds up the GPU, so it is done once, and a short job pins little. */
static trk_status reserve_rooms(worker_pool *pool, trk_error *error)
{
    const size_t largest = (size_t)512 << 20, bytes_a_cost = 2; /* a round is at most about a quarter of the job */
    const worker_setup *setup = &pool->setup;
    const size_t round_bytes = MIN(setup->options->round_bytes, largest);
    const size_t bytes = MIN(round_bytes + round_bytes / 4, bytes_a_cost * setup->rank_cost);
    for (queued_round *round = pool->rounds; round < pool->rounds + PLAN_ROUNDS_IN_FLIGHT; round++) {
        round->room = (trk_results_room){.base = trk_engine_host_alloc(setup->engine, bytes), .size = bytes};
        if (!round->room.base)
            return trk_fail(error, "no host memory for a round's %zu MiB of results; lower --round-memory",
                            bytes >> 20);
    }
    return TRK_OK;
}

static trk_status start_threads(worker_pool *pool, trk_error *error)
{
    const worker_setup *setup = &pool->setup;
    TRK_TRY(reserve_rooms(pool, error));
    trk_engine_warm_up(setup->engine, setup->options->requests);
    TRK_TRY(readers_create(setup->inputs, &pool->readers, error));
    for (int stream = 0; stream < setup->streams; stream++) {
        worker *self = &pool->workers[stream];
        self->pool = pool;
        self->feeder = (stream_feeder){setup->options, &pool->readers, setup->engine, .stream = stream};

        const int failure = pthread_create(&self->thread, NULL, work, self);
        if (failure != 0)
            return trk_fail(error, "cannot start %d threads: %s; lower --streams", setup->streams, strerror(failure));
        self->started = true;
    }
    return TRK_OK;
}

worker_setup workers_set_up(const job_options *options, const job_inputs *inputs, int input, trk_engine *engine,
                            int streams, uint64_t rank_cost)
{
    const size_t most_cells_asked = 1 << 25; /* in a batch whose size the user has set */
    const int asked = options->batch_events;
    const input_summary *summary = &inputs->summaries[input];
    return (worker_setup){.options = options,
                          .inputs = inputs,
                          .engine = engine,
                          .streams = streams,
                          .conditions = summary->conditions,
                          .rank_cost = rank_cost,
                          .batch_cells =
                              asked > 0 ? most_cells_asked : trk_engine_batch_rows(engine, summary->clustered),
                          .batch_events = asked > 0 ? (uint32_t)asked : trk_engine_batch_events(engine)};
}

trk_status workers_start(const worker_setup *setup, worker_pool **pool, trk_error *error)
{
    worker_pool *made = malloc(sizeof *made);
    worker *workers = calloc((size_t)setup->streams, sizeof *workers);
    if (!made || !workers) {
        free(made);
        free(workers);
        return trk_fail(error, "out of host memory");
    }
    *made = (worker_pool){.setup = *setup,
                          .workers = workers,
                          .mutex = PTHREAD_MUTEX_INITIALIZER,
                          .may_begin = PTHREAD_COND_INITIALIZER,
                          .round_ended = PTHREAD_COND_INITIALIZER};
    const trk_status status = start_threads(made, error);
    if (status == TRK_OK)
        *pool = made;
    else
        workers_stop(made, &(rank_report){0});
    return status;
}

static trk_status make_room(queued_round *round, unsigned requests, trk_error *error)
{
    if (round->count < round->capacity)
        return TRK_OK;
    const size_t capacity = 2 * (size_t)round->capacity + 16;
    tracks_batch *batches = realloc(round->batches, capacity * sizeof *batches);
    round->batches = batches ? batches : round->batches;
    batch_size *sizes = realloc(round->sizes, capacity * sizeof *sizes);
    round->sizes = sizes ? sizes : round->sizes;
    if (!batches || !sizes)
        return trk_fail(error, "out of host memory");
    while ((size_t)round->capacity < capacity)
        round->batches[round->capacity++] = (tracks_batch){.results = {.requests = requests, .room = &round->room}};
    return TRK_OK;
}

static batch_size measure_batch(const worker_setup *setup, uint64_t first, uint64_t end, uint64_t enough_cost)
{
    batch_size size = {0};
    uint64_t cells = 0;
    for (uint64_t event = first; event < end && size.events < setup->batch_events && size.cost < enough_cost; event++) {
        cells += setup->inputs->cells[event];
        if (size.events > 0 && cells > MIN(setup->batch_cells, TRK_MAX_EVENT_CELLS))
            break;
        size.events++;
        size.cost += plan_cost(setup->inputs->cells[event]);
    }
    return size;
}

/* A short range is spread over so many streams, unless the user has set the size of a batch. */
static trk_status cut_batches(const worker_setup *setup, queued_round *round, uint64_t first, uint64_t end, int streams,
                              trk_error *error)
{
    const job_inputs *inputs = setup->inputs;
    const uint64_t cost = plan_total_cost(inputs->cells, first, end);
    const uint64_t enough_cost = setup->options->batch_events > 0 ? cost : howmany(cost, (uint64_t)streams);
    while (first < end) {
        TRK_TRY(make_room(round, setup->options->requests, error));
        const int input = inputs_find(inputs, first);
        round->batches[round->count].input = (uint32_t)input;
        round->batches[round->count].first_entry = first - inputs->starts[input];
        round->sizes[round->count] = measure_batch(setup, first, MIN(end, inputs->starts[input + 1]), enough_cost);
        first += round->sizes[round->count++].events;
    }
    return TRK_OK;
}

void workers_queue(worker_pool *pool, uint64_t first, uint64_t end)
{
    queued_round *round = round_at(pool, pool->queued);
    round->count = round->begun = round->done = 0;
    round->room.used = 0;
    trk_error error;
    /* Small batches use a GPU poorly, and any round but the first shares the streams with others. */
    const int streams = pool->queued == 0 ? pool->setup.streams : howmany(pool->setup.streams, 2);
    const trk_status status = cut_batches(&pool->setup, round, first, end, streams, &error);

    pthread_mutex_lock(&pool->mutex);
    if (status != TRK_OK) {
        round->count = 0;
        round->status = status;
        round->error = error;
    }
    pool->queued++;
    for (int i = 0; i < round->count; i++)
        pool->backlog += (double)round->sizes[i].cost;
    pass_begun_rounds(pool);
    pthread_cond_broadcast(&pool->may_begin);
    pthread_mutex_unlock(&pool->mutex);
}

trk_status workers_collect(worker_pool *pool, const tracks_batch **batches, int *count, trk_error *error)
{
    pthread_mutex_lock(&pool->mutex);
    const queued_round *round = round_at(pool, pool->collected++);
    while (round->done < (round->status == TRK_OK ? round->count : round->begun))
        pthread_cond_wait(&pool->round_ended, &pool->mutex);
    pthread_mutex_unlock(&pool->mutex);
    *batches = round->batches;
    *count = round->status == TRK_OK ? round->count : 0;
    if (round->status != TRK_OK)
        *error = round->error;
    return round->status;
}

void workers_gauge(worker_pool *pool, plan_rank *state)
{
    pthread_mutex_lock(&pool->mutex);
    state->rate = pool->recent_seconds > 0 ? pool->setup.streams * pool->recent_cost / pool->recent_seconds : 0;
    state->backlog = pool->backlog;
    pool->recent_cost *= rate_memory;
    pool->recent_seconds *= rate_memory;
    pthread_mutex_unlock(&pool->mutex);
}

void workers_cancel(worker_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    pool->cancelled = true;
    pthread_cond_broadcast(&pool->may_begin);
    pthread_mutex_unlock(&pool->mutex);
}

static void add_to_report(const stream_feeder *feeder, int streams, rank_report *report)
{
    trk_stream_usage usage = trk_engine_usage(feeder->engine, feeder->stream);
    usage.seconds[TRK_STAGE_upload] = MAX(usage.seconds[TRK_STAGE_upload] - feeder->source_seconds, 0);
    const double copy_seconds =
        MIN(usage.seconds[TRK_STAGE_upload] + usage.seconds[TRK_STAGE_download], feeder->run_seconds);
    report->read_seconds += feeder->read_seconds / streams;
    report->copy_seconds += copy_seconds / streams;
    report->compute_seconds += (feeder->run_seconds - copy_seconds) / streams;
    report->bytes_read += feeder->bytes_read;
    for (int stage = 0; stage < TRK_STAGE_COUNT; stage++)
        report->usage.seconds[stage] += usage.seconds[stage];
    report->usage.peak_bytes = MIN(report->usage.peak_bytes + usage.peak_bytes, report->placement.pool_bytes);
    report->usage.bytes_up += usage.bytes_up;
    report->usage.bytes_down += usage.bytes_down;
    report->usage.batches += usage.batches;
    report->usage.retries += usage.retries;
    report->usage.graphs += usage.graphs;
}

static void free_round(trk_engine *engine, queued_round *round)
{
    for (int i = 0; i < round->capacity; i++) {
        free(round->batches[i].ids);
        trk_results_free(&round->batches[i].results);
    }
    free(round->batches);
    free(round->sizes);
    if (round->room.base)
        trk_engine_host_free(engine, round->room.base);
}

void workers_stop(worker_pool *pool, rank_report *report)
{
    workers_cancel(pool);
    worker *const end = pool->workers + pool->setup.streams;
    for (worker *self = pool->workers; self < end && self->started; self++)
        pthread_join(self->thread, NULL);
    for (worker *self = pool->workers; self < end; self++) {
        if (self->started)
            add_to_report(&self->feeder, pool->setup.streams, report);
        feeder_free(&self->feeder);
    }
    for (int i = 0; i < PLAN_ROUNDS_IN_FLIGHT; i++)
        free_round(pool->setup.engine, &pool->rounds[i]);
    readers_destroy(&pool->readers);
    free(pool->workers);
    free(pool);
}
