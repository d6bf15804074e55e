/* gpu/join/join.c: makes one track of the pieces that different passes have found before and after a kink. */
#include "gpu/collect/collect.h"
#include "gpu/join/pieces.h"
#include "gpu/spacepoints/spacepoints.h"
#include "gpu/step.h"

/* A bit for each pass whose tracks may begin after a kink. */
static uint32_t outer_passes(const trk_config *config)
{
    uint32_t passes = 0;
    for (int i = 0; i < config->pass_count; i++) {
        const trk_pass_config *pass = &config->passes[i];
        passes |= (uint32_t)(pass->displaced && pass->kink_pt > 0 && pass->finder == TRK_FINDER_CKF) << i;
    }
    return passes;
}

static bool has_outer_pass(const trk_config *config)
{
    return outer_passes(config) != 0;
}

static void join_tracks(const trk_batch *batch, batch_work *work)
{
    const trk_measurements *measurements = &work->measurements;
    const trk_store *store = &work->store;
    join_args join = {.store = *store, .outer_passes = outer_passes(batch->config)};
    const trk_pass_config *last = &batch->config->passes[31 - __builtin_clz(join.outer_passes)];
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const trk_count tracks = stored_tracks(batch, store);
    join.tail_of = ARENA_ZEROS(stream, uint64_t, measurements->count.capacity);
    join.is_no_tail = ARENA_ONES(stream, uint32_t, measurements->count.capacity);
    join.claims = ARENA_ZEROS(stream, uint64_t, tracks.capacity);
    join.joints = ARENA_NEW(stream, joint, tracks.capacity);
    launch_mark_tail(stream, tracks, &join);
    trk_spacepoints tails = spacepoints_run(batch, measurements);
    spacepoints_thin(batch, &tails, join.is_no_tail);
    const search_space space = search_space_of(batch, last, tails.grid, NULL);
    join.ckf = ckf_space_of(batch, &space, measurements);
    launch_find_joint(stream, tracks, &join);
    launch_place_joined(stream, tracks, &join);
    batch_require(batch, BUFFER_track_hits, store->hit_pass_offset + store->passes);
    launch_link_pieces(stream, tracks, &join);
    arena_restore(stream, scratch);
}

const pipeline_step join_step = {.stage = TRK_STAGE_join, .enqueue = join_tracks, .is_wanted = has_outer_pass};
