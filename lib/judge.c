/* lib/judge.c: words what the program would print about a call's events: why one is bad, and its warnings. */
#include "lib/internal.h"
#include "model/warnings.h"

#include <string.h>

/* After so many tracks a tracker starts afresh, so that good events do not hide conditions that change later. */
enum { REMEMBERED_TRACKS = 100000 };

/* The device gives only a status; the host finds the cell. */
static void explain_first_fault(trkmpi_results *results, const trk_detector *detector, const trk_events *events)
{
    for (uint32_t event = 0; event < events->count; event++) {
        const trk_event_status status = results->inner.events_status[event];
        if (status == TRK_EVENT_GOOD)
            continue;
        if (trk_event_check(detector, events, event, &results->fault) == TRK_EVENT_GOOD)
            trk_event_explain(events, event, status, &results->fault);
        return;
    }
}

static void warn_of_bounds(const trk_results *results, FILE *out)
{
#define X(name, what) what,
    static const char *const bounded[] = {TRK_BOUNDS(X)};
#undef X
    const size_t events = results->rows[TRK_TABLE_events];
    for (int bit = 0; bit < TRK_BOUND_COUNT; bit++) {
        size_t count = 0;
        for (size_t event = 0; event < events; event++)
            count += results->events_limited[event] >> bit & 1;
        if (count > 0)
            fprintf(out, "%zu of %zu events reached the bound on %s (%d in events/limited)\n", count, events,
                    bounded[bit], 1 << bit);
    }
}

/* A notebook runs the same events again and again, which must not make their chance deviations look certain. */
static bool is_repeat(trkmpi_tracker *tracker, const trk_tally *latest)
{
    uint64_t print = 0;
    for (int sum = 0; sum < RUN_SUMS; sum++)
        print = 1000003 * print + (uint64_t)latest->sums[sum];
    for (int i = 0; i < LIB_REMEMBERED_CALLS; i++)
        if (tracker->seen_prints[i] == print)
            return true;
    tracker->seen_prints[tracker->seen_calls++ % LIB_REMEMBERED_CALLS] = print;
    return false;
}

static void warn_of_description(trkmpi_tracker *tracker, const trk_tally *latest, FILE *out)
{
    pthread_mutex_lock(&tracker->lock);
    if (!is_repeat(tracker, latest)) {
        if (tracker->seen.sums[RUN_beam_tracks] >= REMEMBERED_TRACKS)
            memset(&tracker->seen, 0, sizeof tracker->seen);
        trk_tally_add(&tracker->seen, latest);
    }
    trk_tally_warn(&tracker->seen, out, "");
    pthread_mutex_unlock(&tracker->lock);
}

void lib_results_judge(trkmpi_results *results, trkmpi_tracker *tracker, const trk_events *events)
{
    explain_first_fault(results, &tracker->modules, events);
    FILE *out = fmemopen(results->warnings, sizeof results->warnings - 1, "w");
    if (!out)
        return;
    warn_of_bounds(&results->inner, out);
    if (results->inner.tally)
        warn_of_description(tracker, results->inner.tally, out);
    fclose(out);
}

const char *trkmpi_results_fault(const trkmpi_results *results)
{
    return results->fault.message;
}

const char *trkmpi_results_warnings(const trkmpi_results *results)
{
    return results->warnings;
}
