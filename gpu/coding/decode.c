/* gpu/coding/decode.c: the step before clustering; it does nothing unless the clusters came packed. */
#include "gpu/coding/decode.h"

#include "gpu/coding/coding.h"
#include "gpu/step.h"

static void decode_clusters(const trk_batch *batch, batch_work *work)
{
    if (batch->plan.frames == 0)
        return;
    trk_stream *stream = batch->stream;
    const uint32_t events = batch->plan.events, rows = batch->plan.rows;
    const trk_count count = counted(work->input.offset + events, rows);
    const size_t without_clusters = arena_save(stream);
    trk_cluster *clusters = ARENA_NEW(stream, trk_cluster, rows);
    const size_t with_clusters = arena_save(stream);
    const decode_args decode = {*batch->geometry,
                                work->input,
                                batch->plan.frames,
                                ARENA_NEW(stream, symbol_table, events * CLUSTER_CONTEXTS),
                                ARENA_ZEROS(stream, uint32_t, events),
                                clusters,
                                batch->faults};
    launch_verify_words(stream, exactly(events), &decode);
    launch_open_table(stream, exactly(events * CLUSTER_CONTEXTS), &decode);
    launch_decode_strand(stream, exactly(rows / STRAND_CLUSTERS + events), &decode);
    launch_verify_clusters(stream, exactly(events), &decode);
    launch_vet_cluster(stream, count, &decode);
    sort_by_module(batch, clusters, count, work->input.offset, NULL, clusters);
    launch_expand_cluster(stream, count, &decode);
    work->clusters = batch->plan.requests & TRK_WRITE_CLUSTERS ? clusters : NULL;
    arena_restore(stream, work->clusters ? with_clusters : without_clusters);
}

const pipeline_step decode_step = {.stage = TRK_STAGE_clustering, .enqueue = decode_clusters};
