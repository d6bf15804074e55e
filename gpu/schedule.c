/* gpu/schedule.c: gets any batch through an arena of any size. A batch that does not fit is halved, and an event that
 * does not fit takes the whole pool. Bad events are cut out, so that the results never depend on the batch. */
#include "gpu/engine_state.h"

typedef struct {
    trk_engine *engine;
    stream_runner *runner;
    const trk_events *events;
    trk_results *results;
    trk_error *error;
    uint32_t next; /* the first event without results */
} schedule;

static trk_status append_bad_event(schedule *s, trk_event_status status)
{
    TRK_TRY(trk_results_add_bad_event(s->results, status, s->error));
    s->next++;
    return TRK_OK;
}

static uint64_t rows_of(const schedule *s, uint32_t event)
{
    return s->events->offset[event + 1] - s->events->offset[event];
}

static trk_status run_plan(schedule *s, const batch_plan *plan, bool whole_pool, batch_outcome *outcome)
{
    trk_engine *engine = s->engine;
    trk_arena *arena = &s->runner->stream.arena;
    const trk_arena own = *arena;
    if (whole_pool) {
        pthread_rwlock_wrlock(&engine->pool_lock);
        *arena = (trk_arena){engine->pool, engine->options.pool_bytes, 0, own.peak};
    } else {
        pthread_rwlock_rdlock(&engine->pool_lock);
    }
    const trk_events slice = trk_events_slice(s->events, s->next, plan->events);
    const trk_status status = runner_run(s->runner, plan, &slice, s->results, outcome, s->error);
    *arena = (trk_arena){own.base, own.size, 0, arena->peak};
    pthread_rwlock_unlock(&engine->pool_lock);
    return status;
}

static trk_status refuse(schedule *s, size_t bytes)
{
    if (bytes == SIZE_MAX)
        return trk_fail(s->error, "needs a buffer of more than 2^30 items");
    return trk_fail(s->error, "needs a pool of at least %zu MiB, but has %zu MiB; raise --memory or use fewer ranks",
                    (bytes >> 20) + 1, s->engine->options.pool_bytes >> 20);
}

static uint32_t first_fault(const stream_runner *runner)
{
    uint32_t event = 0;
    while (runner->faults[event] == TRK_NONE)
        event++;
    return event;
}

/* Finishes at least one event, and at most `count`. */
static trk_status advance(schedule *s, uint32_t count)
{
    stream_runner *runner = s->runner;
    const bool clustered = s->events->clustered;
    for (bool own_factors = false;;) {
        const trk_events slice = trk_events_slice(s->events, s->next, count);
        const batch_plan plan = plan_events(&runner->factors, &slice, s->results->requests);
        const size_t bytes = runner_measure(runner, &plan);
        const bool too_large = bytes > s->engine->arena_bytes;
        if (too_large && count > 1) {
            count /= 2;
            continue;
        }
        if (too_large && !own_factors) { /* what an earlier, denser event taught must not count against this one */
            runner_reset(runner, clustered);
            own_factors = true;
            continue;
        }
        if (bytes > s->engine->options.pool_bytes)
            return refuse(s, bytes);
        batch_outcome outcome;
        TRK_TRY(run_plan(s, &plan, too_large, &outcome));
        if (outcome == BATCH_DONE) {
            s->next += count;
            return TRK_OK;
        }
        if (outcome == BATCH_HAS_FAULTS) {
            count = first_fault(runner);
            if (count == 0)
                return append_bad_event(s, (trk_event_status)runner->faults[0]);
        }
    }
}

trk_status trk_engine_run(trk_engine *engine, int stream, const trk_events *events, trk_results *results,
                          trk_error *error)
{
    if (engine->batch_cells == 0)
        return trk_misuse(error, "the engine has no detector tables");
    if (events->given.offset && !events->given.hit_offset && results->requests & TRK_WRITE_STATES)
        return trk_misuse(error, "states can be written only for tracks that are given with their hits");
    if (!events->given.offset)
        TRK_TRY(trk_engine_check_finding(engine, error));
    schedule s = {engine, &engine->runners[stream], events, results, error, 0};
    if (events->clustered != (bool)s.runner->replayable.clustered)
        runner_reset(s.runner, events->clustered);
    while (s.next < events->count) {
        uint32_t count = 0;
        while (s.next + count < events->count && count < MAX_BATCH_EVENTS &&
               rows_of(&s, s.next + count) <= TRK_MAX_EVENT_CELLS)
            count++;
        TRK_TRY(count > 0 ? advance(&s, count) : append_bad_event(&s, TRK_EVENT_TOO_LARGE));
    }
    return TRK_OK;
}
