#include "gpu/ambiguity/ambiguity.h"
#include "gpu/automaton/automaton.h"
#include "gpu/ckf/ckf.h"
#include "gpu/clustering/clustering.h"
#include "gpu/clustering/columns.h"
#include "gpu/finder.h"
#include "gpu/fit/columns.h"
#include "gpu/fit/fit.h"
#include "gpu/join/join.h"
#include "gpu/seeding/seeding.h"
#include "gpu/spacepoints/spacepoints.h"
#include "gpu/step.h"

//@clustering
static void measure_hits(const trk_batch *batch, batch_work *work)
{
    const batch_plan *plan = &batch->plan;
    trk_results *out = &work->out;
    out->capacity[TRK_TABLE_measurements] = plan->clustered ? plan->rows : plan->capacity[BUFFER_measurements];
    out->capacity[TRK_TABLE_cell_links] = plan->rows;
    batch_open_columns(batch, TRK_STAGE_clustering, out);
    work->measurements = clustering_run(batch, &work->input, out->cell_links_measurement);
    if (plan->clustered)
        out->events_cell_link_count = NULL; /* there are no cells to link */
    if (out->measurements_module)
        launch_write_measurement(batch->stream, work->measurements.count,
                                 &(write_measurement_args){work->measurements.items, *out});
    batch_count_rows(batch, out, TRK_TABLE_measurements, work->measurements.event_offset, 1);
    batch_count_rows(batch, out, TRK_TABLE_cell_links, work->input.offset, 1);
}

const pipeline_step clustering_step = {
    .stage = TRK_STAGE_clustering, .enqueue = measure_hits, .buffers = {{BUFFER_measurements, 0.33f, 0.14f}}};
//@spacepoints
static void place_points(const trk_batch *batch, batch_work *work)
{
    work->points = spacepoints_run(batch, &work->measurements);
}

const pipeline_step spacepoints_step = {.stage = TRK_STAGE_spacepoints, .enqueue = place_points};
//@join
static void join_tracks(const trk_batch *batch, batch_work *work)
{
    join_run(batch, &work->measurements, &work->store);
}

const pipeline_step join_step = {.stage = TRK_STAGE_join, .enqueue = join_tracks};
//@fit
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
        .out = work->out,
        .rows = batch->control->rows,
    };
    launch_size_output(stream, fitted->count, &output);
    stream_scan(stream, output.tracks_before, fitted->count);
    stream_scan(stream, output.hits_before, fitted->count);
    launch_write_track(stream, fitted->count, &output);
    launch_count_tracks(stream, exactly(batch->plan.events), &output);
    arena_restore(stream, scratch);
}

static void fit_tracks(const trk_batch *batch, batch_work *work)
{
    const trk_fitted fitted = fit_run(batch, &work->measurements, &work->store);
    fit_write(batch, &fitted, work);
}

const pipeline_step fit_step = {.stage = TRK_STAGE_fit, .enqueue = fit_tracks};
//@finders
static void c1(const trk_batch *b, finder_work *w)
{
    w->seeds = seeding_run(b, &w->space, w->pass);
}
static void c2(const trk_batch *b, finder_work *w)
{
    w->candidates = ckf_run(b, &w->space, &w->measurements, &w->seeds);
}
static void c3(const trk_batch *b, finder_work *w)
{
    ambiguity_run(b, &w->candidates, w->uses, w->measurements.count.capacity);
}
const track_finder ckf_finder = {
    {c1, c2, c3}, {{BUFFER_seeds, 0.03f, 0.008f}, {BUFFER_doublets, 0.8f, 0}, {BUFFER_triplets, 0.12f, 0}}};
static void a1(const trk_batch *b, finder_work *w)
{
    trk_chains c = automaton_link(b, &w->space);
    w->seeds = c.seeds;
    w->own = c.links;
}
static void a2(const trk_batch *b, finder_work *w)
{
    w->candidates = automaton_follow(b, &w->space, &w->measurements, &(trk_chains){w->own, w->seeds});
}
static void a3(const trk_batch *b, finder_work *w)
{
    automaton_select(b, &w->space, &w->measurements, &w->candidates);
}
const track_finder automaton_finder = {.enqueue = {a1, a2, a3}};
