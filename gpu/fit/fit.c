#include "gpu/fit/fit.h"

#include "gpu/alignment/alignment.h"
#include "gpu/collect/collect.h"
#include "gpu/dedx/dedx.h"
#include "gpu/fit/columns.h"
#include "gpu/fit/fit_track.h"
#include "gpu/fit/reference.h"
#include "gpu/fit/sums.h"

static uint32_t displaced_passes(const trk_batch *batch)
{
    uint32_t passes = 0;
    for (int pass = 0; pass < batch->config->pass_count && !batch->plan.given; pass++)
        passes |= (uint32_t)batch->config->passes[pass].displaced << pass;
    return passes;
}

static void tally_tracks(const trk_batch *batch, const fit_track_args *fit)
{
    const tally_track_args sums = {
        .geometry = *batch->geometry,
        .displaced_passes = displaced_passes(batch),
        .store = fit->store,
        .order = fit->order.items,
        .steps = fit->steps,
        .holes_before = fit->holes_before,
        .fitted = fit->out,
        .tally = batch->tally,
    };
    launch_tally_track(batch->stream, fit->out.count, &sums);
}

/* Deferring keeps a GPU's lanes busy. It gains a CPU nothing, and makes a lone event take longer. */
static void launch_fits(const trk_batch *batch, fit_track_args fit)
{
    enum { MOST_DEFERRALS = 3 };
    trk_stream *stream = batch->stream;
    trk_count count = fit.out.count;
    const int deferrals = stream->gpu >= 0 && batch->plan.events > 1 ? MOST_DEFERRALS : 0;
    fit_progress *lists = ARENA_NEW(stream, fit_progress, MOST_DEFERRALS * (size_t)count.capacity);
    uint32_t *counts = ARENA_ZEROS(stream, uint32_t, MOST_DEFERRALS);
    for (int i = 0; i < deferrals; i++) {
        fit.deferred = lists + (size_t)i * count.capacity;
        fit.deferred_count = &counts[i];
        launch_fit_track(stream, count, &fit);
        fit.resumed = fit.deferred;
        count.value = fit.deferred_count;
    }
    fit.deferred = NULL;
    launch_fit_track(stream, count, &fit);
}

trk_fitted fit_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store)
{
    trk_stream *stream = batch->stream;
    const uint32_t tracks = batch->plan.capacity[BUFFER_tracks], hits = batch->plan.capacity[BUFFER_track_hits];
    const bool states = batch->plan.requests & TRK_WRITE_STATES;
    const trk_fitted fitted = {
        .tracks = ARENA_NEW(stream, fitted_track, tracks),
        .count = stored_tracks(batch, store),
        .is_outlier = ARENA_ZEROS(stream, uint8_t, hits),
        .smoothed = states ? ARENA_NEW(stream, smoothed_hit, hits) : NULL,
    };
    const size_t scratch = arena_save(stream);
    const trk_ionisation *ionisation = dedx_run(batch, measurements, store);
    const order_track_args ordering = {*store, order_open(stream, fitted.count)};
    launch_order_track(stream, fitted.count, &ordering);
    order_close(stream, &ordering.order, fitted.count);
    const fit_track_args fit = {
        .geometry = *batch->geometry,
        .clustering = batch->config->clustering,
        .config = batch->config->fit,
        .measurements = measurements->items,
        .store = *store,
        .ionisation = ionisation,
        .order = ordering.order,
        .pieces = ARENA_NEW(stream, step_piece, (size_t)(hits + TALLY_AHEAD) * PIECES_A_HIT),
        .steps = ARENA_NEW(stream, track_steps, tracks),
        .predictions = states ? ARENA_NEW(stream, filter_prediction, hits) : NULL,
        .accidents = ARENA_ZEROS(stream, uint8_t, hits),
        .holes_before = ARENA_NEW(stream, uint64_t, hits),
        .ends = batch->geometry->frame.is_turned ? ARENA_NEW(stream, trk_state, tracks) : NULL,
        .out = fitted,
    };
    launch_fits(batch, fit);
    if (fit.ends)
        launch_express_turned(stream, fitted.count,
                              &(express_turned_args){*batch->geometry, batch->config->beam, fit.ends, fitted});
    tally_tracks(batch, &fit);
    if (batch->alignment && states)
        alignment_add_tracks(batch, &fit);
    arena_restore(stream, scratch);
    return fitted;
}

void fit_write(const trk_batch *batch, const trk_fitted *fitted, batch_work *work)
{
    trk_stream *stream = batch->stream;
    work->out.capacity[TRK_TABLE_tracks] = batch->plan.capacity[BUFFER_tracks];
    work->out.capacity[TRK_TABLE_hits] = batch->plan.capacity[BUFFER_track_hits];
    batch_open_columns(batch, TRK_STAGE_fit, &work->out);
    const size_t scratch = arena_save(stream);
    const output_args output = {
        .events = batch->plan.events,
        .measurements = work->measurements,
        .store = work->store,
        .fitted = *fitted,
        .tracks_before = ARENA_NEW(stream, uint32_t, fitted->count.capacity + 1),
        .hits_before = ARENA_NEW(stream, uint32_t, fitted->count.capacity + 1),
        .users = ARENA_ZEROS(stream, uint32_t, work->measurements.count.capacity),
        .tally = batch->tally,
        .counts_plane_hits = has_planes(batch->geometry) && !batch->plan.given,
        .out = work->out,
        .rows = batch->control->rows,
    };
    launch_size_output(stream, fitted->count, &output);
    stream_scan(stream, output.tracks_before, fitted->count);
    stream_scan(stream, output.hits_before, fitted->count);
    launch_write_track(stream, fitted->count, &output);
    if (work->store.later && work->out.hits_module)
        launch_write_later_hits(stream, fitted->count, &output);
    launch_count_tracks(stream, exactly(batch->plan.events), &output);
    arena_restore(stream, scratch);
}

static void fit_tracks(const trk_batch *batch, batch_work *work)
{
    work->fitted = fit_run(batch, &work->measurements, &work->store);
    fit_write(batch, &work->fitted, work);
}

const pipeline_step fit_step = {.stage = TRK_STAGE_fit, .enqueue = fit_tracks};
