#include "gpu/coding/sort.h"

#include "gpu/coding/coding.h"

const uint32_t *sort_by_module(const trk_batch *batch, const trk_cluster *clusters, trk_count count,
                               const uint32_t *event_offset, const uint32_t *claims, trk_cluster *sorted)
{
    trk_stream *stream = batch->stream;
    const trk_count slots = exactly(batch->plan.events * batch->geometry->sensor_count);
    uint32_t *slot_offset = ARENA_ZEROS(stream, uint32_t, slots.capacity + 1);
    const size_t scratch = arena_save(stream);
    const cluster_sort_args sort = {batch->plan.events,
                                    batch->geometry->sensor_count,
                                    event_offset,
                                    clusters,
                                    claims,
                                    slot_offset,
                                    ARENA_NEW(stream, uint32_t, count.capacity),
                                    ARENA_NEW(stream, uint64_t, (size_t)count.capacity * KEY_WORDS),
                                    sorted};
    launch_count_clusters(stream, count, &sort);
    stream_scan(stream, slot_offset, slots);
    launch_scatter_clusters(stream, count, &sort);
    launch_sort_clusters(stream, slots, &sort);
    arena_restore(stream, scratch);
    return slot_offset;
}
