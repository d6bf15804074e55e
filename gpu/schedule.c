/* gpu/schedule.c: gets any batch through a pool of any size. A stream keeps its plan while that is large enough, so
 * that its graph is replayed. A batch that would take too much is halved, and then its queues are shortened. */
#include "gpu/engine_state.h"

enum { MOST_TIMES_KEPT = 256 }; /* after which a plan is made afresh, and so may shrink */

typedef struct {
    trk_engine *engine;
    int stream;
    stream_runner *runner;
    const trk_events *events;
    trk_results *results;
    trk_error *error;
    uint32_t next; /* the first event without results */
} schedule;

/* The next events, on their way to a plan that holds them. */
typedef struct {
    uint32_t count;
    buffer_factors factors;
    bool has_own_factors; /* and none that other events taught */
    batch_plan plan;
    size_t bytes;
} attempt;

static uint64_t rows_of(const schedule *s, uint32_t event)
{
    return s->events->offset[event + 1] - s->events->offset[event];
}

static trk_status refuse(schedule *s, size_t bytes)
{
    if (bytes == SIZE_MAX)
        return trk_fail(s->error, "needs a buffer of more than 2^30 items");
    return trk_fail(s->error, "needs a pool of at least %zu MiB, but has %zu MiB; raise --memory or use fewer ranks",
                    (bytes >> 20) + 1, s->engine->options.pool_bytes >> 20);
}

/* Not beyond a share that the batch fits, since that would push another stream out. */
static void add_spare_room(const schedule *s, attempt *a, const batch_plan *earlier)
{
    const batch_plan wider = plan_widened(&a->plan, earlier);
    const size_t bytes = runner_measure(s->runner, &wider);
    if (bytes <= (a->bytes <= s->engine->pool.share ? s->engine->pool.share : s->engine->batch_bytes)) {
        a->plan = wider;
        a->bytes = bytes;
    }
}

static trk_status choose_plan(schedule *s, attempt *a)
{
    const trk_engine *engine = s->engine;
    stream_runner *runner = s->runner;
    const bool may_keep = runner->arena_bytes <= engine->batch_bytes && runner->times_kept < MOST_TIMES_KEPT;
    const batch_plan kept = may_keep ? runner->plan : (batch_plan){0};
    for (;;) {
        const trk_events slice = trk_events_slice(s->events, s->next, a->count);
        a->plan = plan_events(&a->factors, &slice, s->results->requests);
        if (plan_serves(&kept, &a->plan)) {
            a->plan = kept;
            a->bytes = runner->arena_bytes;
            runner->times_kept++;
            return TRK_OK;
        }
        a->bytes = runner_measure(runner, &a->plan);
        if (a->bytes <= engine->batch_bytes) {
            add_spare_room(s, a, &kept);
            runner->times_kept = 0;
            return TRK_OK;
        }
        if (a->count > 1) {
            a->count /= 2;
            continue;
        }
        if (plan_shorten_queues(&a->factors))
            continue;
        if (a->bytes <= engine->pool.size)
            return TRK_OK;
        if (a->has_own_factors)
            return refuse(s, a->bytes);
        /* What a denser event taught must not count against this one. */
        a->factors = plan_first_factors(&engine->geometry, s->events->clustered);
        a->has_own_factors = true;
    }
}

static trk_status run_attempt(schedule *s, const attempt *a)
{
    trk_engine *engine = s->engine;
    trk_stream *stream = &s->runner->stream;
    stream->arena.base = engine->memory + pool_borrow(&engine->pool, s->stream, a->bytes, &stream->alone);
    stream->arena.size = a->bytes;
    const trk_events slice = trk_events_slice(s->events, s->next, a->count);
    const trk_status status = runner_run(s->runner, &a->plan, &slice, s->results, s->error);
    pool_return(&engine->pool, s->stream);
    return status;
}

/* Finishes at least one event, and at most `count`. */
static trk_status advance(schedule *s, uint32_t count)
{
    pthread_mutex_t *lock = &s->engine->factors_lock;
    buffer_factors *shared = &s->engine->factors[s->events->clustered];
    const batch_control *control = &s->runner->report->control;
    pthread_mutex_lock(lock);
    attempt a = {.count = count, .factors = *shared};
    pthread_mutex_unlock(lock);
    do {
        TRK_TRY(choose_plan(s, &a));
        TRK_TRY(run_attempt(s, &a));
        const uint64_t rows = s->events->offset[s->next + a.count] - s->events->offset[s->next];
        plan_learn(&a.factors, rows, control);
        pthread_mutex_lock(lock);
        plan_forget_a_little(shared);
        plan_learn(shared, rows, control);
        pthread_mutex_unlock(lock);
    } while (control->halted);
    s->next += a.count;
    return TRK_OK;
}

static trk_status skip_large_event(schedule *s)
{
    s->next++;
    return trk_results_add_bad_event(s->results, TRK_EVENT_TOO_LARGE, s->error);
}

trk_status trk_engine_run(trk_engine *engine, int stream, const trk_events *events, trk_results *results,
                          trk_error *error)
{
    if (engine->batch_cells == 0)
        return trk_misuse(error, "the engine has no detector tables");
    if (events->given.are_seeds && !events->given.hit_offset)
        return trk_misuse(error, "seeds need hits");
    if (events->given.offset && !events->given.hit_offset && results->requests & TRK_WRITE_STATES)
        return trk_misuse(error, "states can be written only for tracks that are given with their hits");
    if (results->requests & TRK_WRITE_CLUSTERS &&
        (engine->geometry.gas_count < engine->geometry.sensor_count || (events->clustered && !events->packed_offset)))
        return trk_misuse(error, "clusters are packed only from the cells or packed clusters of a gas detector");
    if (!events->given.offset)
        TRK_TRY(trk_engine_check_finding(engine, error));
    schedule s = {engine, stream, &engine->runners[stream], events, results, error, 0};
    while (s.next < events->count) {
        uint32_t count = 0;
        while (s.next + count < events->count && count < MAX_BATCH_EVENTS &&
               rows_of(&s, s.next + count) <= TRK_MAX_EVENT_CELLS)
            count++;
        TRK_TRY(count > 0 ? advance(&s, count) : skip_large_event(&s));
    }
    return TRK_OK;
}
