#include "gpu/collect/collect.h"

#include "gpu/collect/keep.h"
#include "gpu/collect/output.h"

static uint32_t group_count(const trk_batch *batch)
{
    return batch->plan.events * (uint32_t)batch->config->pass_count;
}

static item_index new_index(const trk_batch *batch)
{
    uint32_t *pass_offset = ARENA_ZEROS(batch->stream, uint32_t, batch->config->pass_count + 1);
    return (item_index){pass_offset, ARENA_ZEROS(batch->stream, uint32_t, group_count(batch) + 1)};
}

trk_store store_open(const trk_batch *batch, uint32_t measurement_capacity)
{
    trk_stream *stream = batch->stream;
    const uint32_t *capacity = batch->plan.capacity;
    const bool seeds = batch->plan.requests & TRK_WRITE_SEEDS;
    return (trk_store){
        .passes = (uint32_t)batch->config->pass_count,
        .tracks = ARENA_NEW(stream, stored_track, capacity[BUFFER_tracks]),
        .hits = ARENA_NEW(stream, uint32_t, capacity[BUFFER_track_hits]),
        .track_index = new_index(batch),
        .hit_pass_offset = ARENA_ZEROS(stream, uint32_t, batch->config->pass_count + 1),
        .uses = ARENA_ZEROS(stream, uint32_t, measurement_capacity),
        .seeds = seeds ? ARENA_NEW(stream, stored_seed, capacity[BUFFER_seed_records]) : NULL,
        .seed_index = new_index(batch),
    };
}

trk_count stored_tracks(const trk_batch *batch, const trk_store *store)
{
    return counted(store->track_index.pass_offset + store->passes, batch->plan.capacity[BUFFER_tracks]);
}

void store_tracks(const trk_batch *batch, const trk_store *store, int pass, const trk_candidates *candidates)
{
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const trk_count count = candidates->count;
    const keep_args keep = {*store,
                            (uint32_t)pass,
                            batch->plan.events,
                            *candidates,
                            ARENA_NEW(stream, uint32_t, count.capacity + 1),
                            ARENA_NEW(stream, uint32_t, count.capacity + 1)};
    launch_size_kept(stream, count, &keep);
    stream_scan(stream, keep.tracks_before, count);
    stream_scan(stream, keep.hits_before, count);
    launch_index_kept(stream, exactly(batch->plan.events), &keep);
    batch_require(batch, BUFFER_tracks, store->track_index.pass_offset + pass + 1);
    batch_require(batch, BUFFER_track_hits, store->hit_pass_offset + pass + 1);
    launch_keep_track(stream, count, &keep);
    arena_restore(stream, scratch);
}

void store_seeds(const trk_batch *batch, const trk_store *store, int pass, const trk_seeds *seeds, const trk_grid *grid,
                 const trk_measurements *measurements, const trk_candidate *candidates)
{
    const record_args record = {*store,
                                (uint32_t)pass,
                                batch->plan.events,
                                *seeds,
                                grid->points,
                                measurements->event_offset,
                                candidates,
                                batch->tally->passes[pass]};
    launch_count_fate(batch->stream, seeds->count, &record);
    if (!store->seeds)
        return;
    launch_index_seeds(batch->stream, exactly(batch->plan.events), &record);
    batch_require(batch, BUFFER_seed_records, store->seed_index.pass_offset + pass + 1);
    launch_record_seed(batch->stream, seeds->count, &record);
}

void store_close(const trk_batch *batch, const trk_store *store)
{
    stream_scan(batch->stream, store->track_index.group_count, exactly(group_count(batch)));
    if (store->seeds)
        stream_scan(batch->stream, store->seed_index.group_count, exactly(group_count(batch)));
}

static trk_results new_columns(const trk_batch *batch, uint32_t measurement_capacity)
{
    const batch_plan *plan = &batch->plan;
    const size_t rows[TRK_TABLE_COUNT] = {
        [TRK_TABLE_events] = plan->events,
        [TRK_TABLE_tracks] = plan->capacity[BUFFER_tracks],
        [TRK_TABLE_hits] = plan->capacity[BUFFER_track_hits],
        [TRK_TABLE_measurements] = measurement_capacity,
        [TRK_TABLE_seeds] = plan->capacity[BUFFER_seed_records],
    };
    trk_results columns = {.requests = plan->requests};
#define X(table, name, type, width, request, meaning) \
    if ((plan->requests & (request)) == (request))    \
        columns.table##_##name = ARENA_NEW(batch->stream, type, rows[TRK_TABLE_##table] * (width));
    TRK_RESULT_COLUMNS(X)
#undef X
    return columns;
}

trk_results collect_output(const trk_batch *batch, const batch_input *input, const trk_measurements *measurements,
                           const trk_store *store, const trk_fitted *fitted, uint32_t *links)
{
    trk_stream *stream = batch->stream;
    output_args output = {
        .events = batch->plan.events,
        .cell_offset = batch->plan.clustered ? NULL : input->offset,
        .measurements = *measurements,
        .store = *store,
        .fitted = *fitted,
        .tracks_before = ARENA_NEW(stream, uint32_t, fitted->count.capacity + 1),
        .hits_before = ARENA_NEW(stream, uint32_t, fitted->count.capacity + 1),
        .users = ARENA_ZEROS(stream, uint32_t, measurements->count.capacity),
        .limited = batch->limited,
        .tally = batch->tally,
        .out = new_columns(batch, measurements->count.capacity),
        .rows = batch->control->rows,
    };
    output.out.cell_links_measurement = links;
    launch_size_output(stream, fitted->count, &output);
    stream_scan(stream, output.tracks_before, fitted->count);
    stream_scan(stream, output.hits_before, fitted->count);
    launch_write_track(stream, fitted->count, &output);
    if (output.out.measurements_module)
        launch_write_measurement(stream, measurements->count, &output);
    if (store->seeds)
        launch_write_seed(
            stream,
            counted(store->seed_index.group_count + group_count(batch), batch->plan.capacity[BUFFER_seed_records]),
            &output);
    launch_write_event(stream, exactly(batch->plan.events), &output);
    return output.out;
}
