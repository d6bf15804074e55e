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
    const ckf_space ckf = {*space, batch->config->clustering, measurements->items};
    launch_follow_seed(batch->stream, seeds->count, &(follow_seed_args){ckf, *seeds, candidates});
    return candidates;
}
