#include "gpu/join/join.h"

#include "gpu/collect/collect.h"
#include "gpu/join/pieces.h"
#include "gpu/spacepoints/spacepoints.h"

void join_run(const trk_batch *batch, const trk_measurements *measurements, const trk_store *store)
{
    join_args join = {.store = *store};
    const trk_pass_config *last = NULL;
    for (int i = 0; i < batch->config->pass_count; i++) {
        const trk_pass_config *pass = &batch->config->passes[i];
        if (pass->displaced && pass->kink_pt > 0 && pass->finder == TRK_FINDER_CKF) {
            join.outer_passes |= 1U << i;
            last = pass;
        }
    }
    if (!last)
        return;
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
    const search_space space = {*batch->geometry, *last, tails.grid, batch->faults, batch->limited, NULL};
    join.ckf = ckf_space_of(batch, &space, measurements);
    launch_find_joint(stream, tracks, &join);
    launch_place_joined(stream, tracks, &join);
    batch_require(batch, BUFFER_track_hits, store->hit_pass_offset + store->passes);
    launch_link_pieces(stream, tracks, &join);
    arena_restore(stream, scratch);
}
