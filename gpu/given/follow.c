/* gpu/given/follow.c: the passes, with given seeds in place of their own. */
#include "gpu/collect/collect.h"
#include "gpu/finder.h"
#include "gpu/given/seeds.h"
#include "gpu/step.h"

static trk_seeds make_seeds(const trk_batch *batch, const batch_work *work, const search_space *space,
                            uint32_t *seeds_before)
{
    trk_stream *stream = batch->stream;
    const trk_count tracks = stored_tracks(batch, &work->store);
    const trk_seeds seeds = {.items = ARENA_NEW(stream, trk_seed, tracks.capacity),
                             .event_offset = ARENA_NEW(stream, uint32_t, batch->plan.events + 1)};
    given_seeds_args make = {
        .ckf = ckf_space_of(batch, space, &work->measurements),
        .store = work->store,
        .track_offset = work->given_offset,
        .point_of = ARENA_ONES(stream, uint32_t, work->measurements.count.capacity),
        .of_track = ARENA_NEW(stream, trk_seed, tracks.capacity),
        .seeds_before = seeds_before,
        .seeds = seeds,
    };
    launch_locate_point(stream, space->grid.count, &make);
    launch_pick_points(stream, tracks, &make);
    make.seeds.count = counted(stream_scan(stream, seeds_before, tracks), tracks.capacity);
    launch_list_given_seed(stream, tracks, &make);
    launch_offset_given_seeds(stream, exactly(batch->plan.events + 1), &make);
    return make.seeds;
}

static void store_tracks_in_rows(const trk_batch *batch, const batch_work *work, const finder_work *found,
                                 const uint32_t *seeds_before)
{
    trk_stream *stream = batch->stream;
    const trk_count tracks = stored_tracks(batch, &work->store);
    grown_args grown = {.store = work->store,
                        .pass = (uint32_t)found->pass,
                        .seeds_before = seeds_before,
                        .candidates = found->candidates,
                        .hits_before = ARENA_NEW(stream, uint32_t, tracks.capacity + 1),
                        .pass_of = work->input.given.pass};
    launch_size_grown(stream, tracks, &grown);
    grown.gained = stream_scan(stream, grown.hits_before, tracks);
    launch_count_grown(stream, exactly(1), &grown);
    batch_require(batch, BUFFER_track_hits, work->store.hit_pass_offset + found->pass + 1);
    launch_store_grown(stream, tracks, &grown);
}

static void follow_seeds_of_pass(const trk_batch *batch, batch_work *work, int pass)
{
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    finder_work found = open_pass(batch, work, pass);
    uint32_t *seeds_before = ARENA_NEW(stream, uint32_t, batch->plan.capacity[BUFFER_tracks] + 1);
    time_stage(stream, TRK_STAGE_seeding);
    found.seeds = make_seeds(batch, work, &found.space, seeds_before);
    for (trk_finder_role role = TRK_FOLLOWS; role < TRK_FINDER_ROLES; role++) {
        time_stage(stream, trk_finder_stage(TRK_FINDER_CKF, role));
        ckf_finder.enqueue[role](batch, &found);
    }
    store_tracks_in_rows(batch, work, &found, seeds_before);
    arena_restore(stream, scratch);
}

static void follow_given_seeds(const trk_batch *batch, batch_work *work)
{
    for (int pass = 0; pass < batch->config->pass_count; pass++)
        follow_seeds_of_pass(batch, work, pass);
}

const pipeline_step follow_step = {.stage = TRK_STAGE_seeding, .enqueue = follow_given_seeds};
