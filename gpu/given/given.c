/* gpu/given/given.c: fills the empty store with tracks that were found elsewhere. */
#include "gpu/collect/collect.h"
#include "gpu/given/take.h"
#include "gpu/step.h"

static void take_tracks(const trk_batch *batch, batch_work *work)
{
    trk_stream *stream = batch->stream;
    const uint32_t hits = batch->plan.capacity[BUFFER_track_hits];
    work->given_states = ARENA_NEW(stream, trk_state, batch->plan.capacity[BUFFER_tracks]);
    work->search_mark = arena_save(stream); /* the refit needs the states */
    const take_given_args take = {
        .ckf = plain_ckf_space(batch, &work->measurements, (trk_grid){0}),
        .given = work->input.given,
        .events = batch->plan.events,
        .measurement_offset = work->measurements.event_offset,
        .store = work->store,
        .states = work->given_states,
        .paths = ARENA_NEW(stream, float, hits),
        .sorted = ARENA_NEW(stream, uint32_t, hits),
    };
    launch_index_given(stream, exactly(batch->plan.events), &take);
    launch_take_given(stream, stored_tracks(batch, &work->store), &take);
    arena_restore(stream, work->search_mark);
}

const pipeline_step given_step = {.stage = TRK_STAGE_given, .enqueue = take_tracks};
