#include "dist/rounds.h"

#include "dist/beam_watch.h"
#include "dist/ranks.h"
#include "dist/stop.h"
#include "hdf5io/h5/lock.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static const double first_progress_seconds = 2, progress_seconds = 10;

/* What each rank tells the others after a round. */
typedef struct {
    plan_rank state;
    beam_watch beam;
    uint64_t tracks, failed_fits, marked_events;
    bool failed, wants_stop, wants_checkpoint;
} rank_news;

typedef struct {
    uint64_t first, end;
} event_range;

typedef struct {
    rounds_setup job;
    int rank, rank_count;
    tracks_layout layout;
    rank_news *news;   /* one a rank */
    plan_rank *states; /* one a rank */
    beam_watch *beams; /* one a rank */
    uint64_t *bounds;  /* one more */
    uint64_t queued;   /* rounds */
    event_range whole[PLAN_ROUNDS_IN_FLIGHT], own[PLAN_ROUNDS_IN_FLIGHT];
    uint64_t own_cost; /* of all that this rank has computed */
    uint64_t unwritten_events, unwritten_cost;
    double last_write_seconds, next_progress_seconds;
} round_loop;

static void queue_round(round_loop *loop)
{
    if (loop->job.plan.next == loop->job.plan.end)
        return;
    plan_round(&loop->job.plan, loop->states, loop->rank_count, loop->bounds);
    const size_t slot = loop->queued++ % PLAN_ROUNDS_IN_FLIGHT;
    loop->whole[slot] = (event_range){loop->bounds[0], loop->bounds[loop->rank_count]};
    loop->own[slot] = (event_range){loop->bounds[loop->rank], loop->bounds[loop->rank + 1]};
    workers_queue(loop->job.workers, loop->own[slot].first, loop->own[slot].end);
}

static plan_rank gauge(const round_loop *loop)
{
    plan_rank state = {.write_seconds = loop->last_write_seconds};
    workers_gauge(loop->job.workers, &state);
    /* Until there are results to measure, a cell is taken to give four bytes. */
    const double bytes = (double)loop->job.mine->bytes_written;
    const double bytes_a_cost = bytes > 0 ? bytes / (double)loop->own_cost : 4;
    /* Several rounds are queued, so one that feeds half the streams still leaves none idle. */
    const double streams = loop->job.mine->placement.streams, batch_cost = loop->job.batch_cost;
    state.most = fmax((double)loop->job.options->round_bytes / bytes_a_cost, ceil(streams / 2) * batch_cost);
    state.least = fmin(streams * batch_cost, state.most);
    return state;
}

/* Returns the sum of all the ranks' news. */
static rank_news exchange(round_loop *loop, rank_news mine)
{
    const double start = ranks_seconds();
    mine.state = gauge(loop);
    ranks_gather_all(loop->job.ranks, &mine, sizeof mine, loop->news);
    loop->job.mine->agree_seconds += ranks_seconds() - start;
    rank_news all = {0};
    for (int rank = 0; rank < loop->rank_count; rank++) {
        const rank_news *news = &loop->news[rank];
        loop->states[rank] = news->state;
        loop->beams[rank] = news->beam;
        all.tracks += news->tracks;
        all.failed_fits += news->failed_fits;
        all.marked_events += news->marked_events;
        all.failed |= news->failed;
        all.wants_stop |= news->wants_stop;
        all.wants_checkpoint |= news->wants_checkpoint;
    }
    return all;
}

static rank_news tally(round_loop *loop, event_range own, const tracks_batch *batches, int count)
{
    rank_news news = {.beam = loop->beams[loop->rank]};
    for (int i = 0; i < count; i++) {
        const trk_results *results = &batches[i].results;
        news.tracks += results->rows[TRK_TABLE_tracks];
        for (size_t track = 0; loop->job.options->given && track < results->rows[TRK_TABLE_tracks]; track++)
            news.failed_fits += isnan(results->tracks_chi2[track]) != 0;
        for (size_t event = 0; event < results->rows[TRK_TABLE_events]; event++)
            news.marked_events += results->events_status[event] != TRK_EVENT_GOOD;
        beam_watch_add(&news.beam, loop->job.options, &loop->job.output->inputs->header, &batches[i]);
        loop->job.mine->bytes_written += tracks_layout_bytes(&loop->layout, results);
    }
    loop->job.mine->events += own.end - own.first;
    loop->own_cost += plan_total_cost(loop->job.plan.cells, own.first, own.end);
    news.wants_stop = stop_is_wanted();
    news.wants_checkpoint = ranks_seconds() - loop->job.output->opened_seconds >= loop->job.options->checkpoint_seconds;
    return news;
}

static void count_written(round_loop *loop, event_range whole, const rank_news *all)
{
    job_report *report = loop->job.report;
    report->rounds++;
    report->events += whole.end - whole.first;
    report->tracks += all->tracks;
    report->failed_fits += all->failed_fits;
    report->marked_events += all->marked_events;
    for (uint64_t event = whole.first; event < whole.end; event++)
        report->cells += loop->job.plan.cells[event];
    loop->unwritten_events -= whole.end - whole.first;
    loop->unwritten_cost -= plan_total_cost(loop->job.plan.cells, whole.first, whole.end);
}

static void show_progress(round_loop *loop)
{
    const job_report *report = loop->job.report;
    const double seconds = ranks_seconds() - report->start_seconds;
    if (loop->rank != 0 || seconds < loop->next_progress_seconds)
        return;
    loop->next_progress_seconds = seconds + progress_seconds;
    const double rate = (double)report->events / seconds;
    loop->job.options->say("%" PRIu64 " of %" PRIu64 " events, %.1f events/s, %.0f s to go",
                           report->resumed_events + report->events, report->job_events, rate,
                           (double)loop->unwritten_events / rate);
}

static trk_status save_and_stop(const round_loop *loop, trk_error *error)
{
    TRK_TRY(segments_checkpoint(loop->job.output, error));
    trk_error_set(error, "stopped with %" PRIu64 " of %" PRIu64 " events saved", loop->job.output->parts.saved.events,
                  loop->job.report->job_events);
    return TRK_STOPPED;
}

/* The next segment is expected to be as long as this one. */
static trk_status save_and_go_on(const round_loop *loop, trk_error *error)
{
    job_output *output = loop->job.output;
    const double part = fmin((double)output->events / (double)loop->unwritten_events, 1);
    TRK_TRY(segments_checkpoint(output, error));
    return segments_begin(output, (uint64_t)(part * (double)loop->unwritten_events),
                          (uint64_t)(part * (double)loop->unwritten_cost), error);
}

static trk_status write_round(round_loop *loop, event_range whole, const tracks_batch *batches, int count,
                              const rank_news *all, trk_error *error)
{
    const double start = ranks_seconds();
    TRK_TRY(segments_append(loop->job.output, batches, count, whole.end - whole.first, error));
    loop->last_write_seconds = ranks_seconds() - start;
    count_written(loop, whole, all);
    if (loop->unwritten_events == 0)
        return TRK_OK;
    show_progress(loop);
    if (all->wants_stop)
        return save_and_stop(loop, error);
    return all->wants_checkpoint ? save_and_go_on(loop, error) : TRK_OK;
}

static trk_status pass_round(round_loop *loop, size_t slot, trk_error *error)
{
    const tracks_batch *batches = NULL;
    int count = 0;
    const trk_status computed = workers_collect(loop->job.workers, &batches, &count, error);
    rank_news mine = tally(loop, loop->own[slot], batches, count);
    mine.failed = computed != TRK_OK;
    const rank_news all = exchange(loop, mine);
    if (all.failed)
        return ranks_agree(loop->job.ranks, computed, error);
    TRK_TRY(
        beam_watch_judge(loop->beams, loop->rank_count, loop->job.options, &loop->job.output->inputs->header, error));
    if (all.wants_stop)
        workers_cancel(loop->job.workers);
    else
        queue_round(loop);

    const double start = ranks_seconds();
    const trk_status status = write_round(loop, loop->whole[slot], batches, count, &all, error);
    loop->job.mine->write_seconds += ranks_seconds() - start;
    return status;
}

static trk_status pass_rounds(round_loop *loop, trk_error *error)
{
    TRK_TRY(segments_begin(loop->job.output, loop->unwritten_events, loop->unwritten_cost, error));
    exchange(loop, (rank_news){0});
    loop->job.report->start_seconds = ranks_seconds();
    for (int round = 1; round < PLAN_ROUNDS_IN_FLIGHT; round++)
        queue_round(loop);
    for (uint64_t round = 0; round < loop->queued; round++)
        TRK_TRY(pass_round(loop, round % PLAN_ROUNDS_IN_FLIGHT, error));
    return TRK_OK;
}

trk_status rounds_run(const rounds_setup *setup, trk_error *error)
{
    round_loop loop = {.job = *setup,
                       .rank = ranks_self(setup->ranks),
                       .rank_count = ranks_count(setup->ranks),
                       .unwritten_events = setup->plan.end - setup->plan.next,
                       .unwritten_cost = setup->plan.cost,
                       .next_progress_seconds = first_progress_seconds};
    h5_lock();
    tracks_layout_make(setup->options->requests, &loop.layout);
    h5_unlock();
    const size_t count = (size_t)loop.rank_count;
    loop.news = ranks_allocate(setup->ranks, count, sizeof *loop.news, error);
    loop.states = ranks_allocate(setup->ranks, count, sizeof *loop.states, error);
    loop.beams = ranks_allocate(setup->ranks, count, sizeof *loop.beams, error);
    loop.bounds = ranks_allocate(setup->ranks, count + 1, sizeof *loop.bounds, error);
    const trk_status status =
        loop.news && loop.states && loop.beams && loop.bounds ? pass_rounds(&loop, error) : TRK_FAILED;
    free(loop.news);
    free(loop.states);
    free(loop.beams);
    free(loop.bounds);
    return status;
}
