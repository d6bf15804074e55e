/* gpu/given/given.c: fills the empty store with tracks that were found elsewhere. */
#include "gpu/collect/collect.h"
#include "gpu/given/take.h"
#include "gpu/step.h"

static void take_tracks(const trk_batch *batch, batch_work *work)
{
    trk_stream *stream = batch->stream;
    const uint32_t hits = batch->plan.capacity[BUFFER_track_hits];
    const trk_count tracks =
        counted(work->input.given.offset + batch->plan.events, batch->plan.capacity[BUFFER_tracks]);
    work->given_states = ARENA_NEW(stream, trk_state, tracks.capacity);
    work->given_offset = ARENA_NEW(stream, uint32_t, batch->plan.events + 1);
    work->given_strays = ARENA_NEW(stream, uint8_t, tracks.capacity);
    uint8_t *pass = ARENA_NEW(stream, uint8_t, tracks.capacity);
    if (work->input.given.hit_offset && !has_given_seeds(batch))
        open_later_legs(batch, &work->store);
    work->search_mark = arena_save(stream); /* the refit needs these */
    const take_given_args take = {
        .ckf = plain_ckf_space(batch, &work->measurements, (trk_grid){0}),
        .given = work->input.given,
        .are_seeds = has_given_seeds(batch),
        .max_strays = (uint32_t)batch->config->fit.max_outliers,
        .events = batch->plan.events,
        .measurement_offset = work->measurements.event_offset,
        .store = work->store,
        .tracks = ARENA_NEW(stream, stored_track, tracks.capacity),
        .states = ARENA_NEW(stream, trk_state, tracks.capacity),
        .strays = ARENA_ZEROS(stream, uint8_t, tracks.capacity),
        .paths = ARENA_NEW(stream, float, hits),
        .sorted = ARENA_NEW(stream, uint32_t, hits),
    };
    const store_given_args store = {take, work->given_offset, work->given_states, pass, work->given_strays};
    launch_take_given(stream, tracks, &take);
    launch_count_given(stream, exactly(take.events), &store);
    stream_scan(stream, store.kept_before, exactly(take.events));
    launch_store_given(stream, tracks, &store);
    work->input.given.pass = pass;
    arena_restore(stream, work->search_mark);
}

const pipeline_step given_step = {.stage = TRK_STAGE_given, .enqueue = take_tracks};
