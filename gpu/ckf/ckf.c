#include "gpu/ckf/ckf.h"

#include "gpu/ckf/follow.h"

trk_candidates ckf_run(const trk_batch *batch, const search_space *space, const trk_measurements *measurements,
                       const trk_seeds *seeds)
{
    const trk_candidates candidates = {
        .items = ARENA_NEW(batch->stream, trk_candidate, seeds->count.capacity),
        .hits = ARENA_NEW(batch->stream, uint32_t, (size_t)seeds->count.capacity * MAX_TRACK_HITS),
        .stride = MAX_TRACK_HITS,
        .count = seeds->count,
        .event_offset = seeds->event_offset,
    };
    ckf_space ckf = {*space, batch->config->clustering, measurements->items};
    ckf.space.geometry.scattering = space->pass.scattering;
    const follow_seeds_args follow = {ckf, *seeds, ARENA_ZEROS(batch->stream, uint32_t, 1), candidates};
    launch_follow_seeds(batch->stream, exactly(seeds->count.capacity / (SHAPE_QUEUE_MAX_THREADS / SPARSE_LANES) + 1),
                        &follow);
    return candidates;
}
