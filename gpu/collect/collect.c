#include "gpu/collect/collect.h"

#include "gpu/collect/columns.h"
#include "gpu/collect/keep.h"
#include "gpu/step.h"

static uint32_t group_count(const trk_batch *batch)
{
    return batch->plan.events * (uint32_t)batch->config->pass_count;
}

static item_index new_index(const trk_batch *batch)
{
    uint32_t *pass_offset = ARENA_ZEROS(batch->stream, uint32_t, batch->config->pass_count + 1);
    return (item_index){pass_offset, ARENA_ZEROS(batch->stream, uint32_t, group_count(batch) + 1)};
}

static void open_store(const trk_batch *batch, batch_work *work)
{
    trk_stream *stream = batch->stream;
    const uint32_t *capacity = batch->plan.capacity;
    const bool seeds = batch->plan.requests & TRK_WRITE_SEEDS;
    work->store = (trk_store){
        .passes = (uint32_t)batch->config->pass_count,
        .tracks = ARENA_NEW(stream, stored_track, capacity[BUFFER_tracks]),
        .hits = ARENA_NEW(stream, uint32_t, capacity[BUFFER_track_hits]),
        .track_index = new_index(batch),
        .hit_pass_offset = ARENA_ZEROS(stream, uint32_t, batch->config->pass_count + 1),
        .uses = ARENA_ZEROS(stream, uint32_t, work->measurements.count.capacity),
        .seeds = seeds ? ARENA_NEW(stream, stored_seed, capacity[BUFFER_seed_records]) : NULL,
        .seed_index = new_index(batch),
    };
    work->search_mark = arena_save(stream);
}

const pipeline_step open_store_step = {.stage = TRK_STAGE_clustering,
                                       .enqueue = open_store,
                                       .buffers = {{BUFFER_tracks, .a_cell = 0.025f, .a_gas_cell = 0.0015f},
                                                   {BUFFER_track_hits, .a_cell = 0.28f, .a_gas_cell = 0.11f},
                                                   {BUFFER_seed_records, .a_cell = 0.04f}}};

trk_count stored_tracks(const trk_batch *batch, const trk_store *store)
{
    return counted(store->track_index.pass_offset + store->passes, batch->plan.capacity[BUFFER_tracks]);
}

void open_later_legs(const trk_batch *batch, trk_store *store)
{
    store->later = ARENA_NEW(batch->stream, later_legs, batch->plan.capacity[BUFFER_tracks]);
    store->later_hits = ARENA_NEW(batch->stream, uint32_t, batch->plan.capacity[BUFFER_track_hits]);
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

static void write_seeds(const trk_batch *batch, const trk_store *store, trk_results *out)
{
    const uint32_t capacity = batch->plan.capacity[BUFFER_seed_records], *offsets = store->seed_index.group_count;
    out->capacity[TRK_TABLE_seeds] = capacity;
    batch_open_columns(batch, TRK_STAGE_seeding, out);
    const uint32_t *total = stream_scan(batch->stream, store->seed_index.group_count, exactly(group_count(batch)));
    launch_write_seed(batch->stream, counted(total, capacity), &(write_seed_args){*store, *out});
    batch_count_rows(batch, out, TRK_TABLE_seeds, offsets, store->passes);
}

static void close_store(const trk_batch *batch, batch_work *work)
{
    arena_restore(batch->stream, work->search_mark);
    stream_scan(batch->stream, work->store.track_index.group_count, exactly(group_count(batch)));
    if (work->store.seeds)
        write_seeds(batch, &work->store, &work->out);
}

const pipeline_step close_store_step = {.stage = TRK_STAGE_download, .enqueue = close_store};

static void close_events(const trk_batch *batch, batch_work *work)
{
    batch_open_columns(batch, TRK_STAGE_download, &work->out);
    launch_write_event(batch->stream, exactly(batch->plan.events), &(write_event_args){batch->limited, work->out});
}

const pipeline_step close_events_step = {.stage = TRK_STAGE_download, .enqueue = close_events};
