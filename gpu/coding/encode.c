/* gpu/coding/encode.c: the stage `packing`, from the batch's clusters and any tracks to each event's words. */
#include "gpu/coding/encode.h"

#include "gpu/coding/claims.h"
#include "gpu/coding/coding.h"
#include "gpu/collect/collect.h"
#include "gpu/step.h"

enum { BUFFER_claims = FIRST_BUFFER(packing), BUFFER_words };

static void claim_clusters(const trk_batch *batch, claim_args claims)
{
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const trk_count tracks = stored_tracks(batch, &claims.store);
    const uint32_t capacity = batch->plan.capacity[BUFFER_claims];
    claims.first_claim = ARENA_NEW(stream, uint32_t, tracks.capacity + 1);
    claims.claimed = ARENA_NEW(stream, uint32_t, capacity);
    claims.winners_before = ARENA_NEW(stream, uint32_t, capacity + 1);
    launch_count_claims(stream, tracks, &claims);
    const trk_count count = batch_require(batch, BUFFER_claims, stream_scan(stream, claims.first_claim, tracks));
    launch_make_claims(stream, tracks, &claims);
    launch_judge_claim(stream, count, &claims);
    stream_scan(stream, claims.winners_before, count);
    launch_list_tracked(stream, count, &claims);
    launch_offset_tracked(stream, exactly(batch->plan.events + 1), &claims);
    arena_restore(stream, scratch);
}

static cluster_sequence put_in_sequence(const trk_batch *batch, const batch_work *work)
{
    trk_stream *stream = batch->stream;
    const trk_count count = work->measurements.count;
    const claim_args claims = {.store = work->store,
                               .fitted = batch->config->packing.drop_loopers ? work->fitted.tracks : NULL,
                               .winners = ARENA_ONES(stream, uint32_t, count.capacity),
                               .tracked = ARENA_NEW(stream, uint32_t, count.capacity),
                               .tracked_offset = ARENA_ZEROS(stream, uint32_t, batch->plan.events + 1)};
    claim_clusters(batch, claims);
    trk_cluster *loose = ARENA_NEW(stream, trk_cluster, count.capacity);
    return (cluster_sequence){
        work->clusters, claims.tracked, claims.tracked_offset, loose,
        sort_by_module(batch, work->clusters, count, work->measurements.event_offset, claims.winners, loose)};
}

static void encode_clusters(const trk_batch *batch, batch_work *work)
{
    trk_stream *stream = batch->stream;
    const uint32_t events = batch->plan.events, clusters = work->measurements.count.capacity;
    const trk_count slots = exactly(clusters / STRAND_CLUSTERS + events), contexts = exactly(events * CLUSTER_CONTEXTS);
    work->out.capacity[TRK_TABLE_words] = batch->plan.capacity[BUFFER_words];
    batch_open_columns(batch, TRK_STAGE_packing, &work->out);
    const size_t scratch = arena_save(stream);
    const cluster_sequence sequence = put_in_sequence(batch, work);
    const encode_args encode = {
        .events = events,
        .modules = batch->geometry->sensor_count,
        .frames = batch->geometry->frames,
        .sequence = sequence,
        .offset = ARENA_NEW(stream, uint32_t, events + 1),
        .tokens = ARENA_NEW(stream, cluster_tokens, clusters),
        .checksums = ARENA_ZEROS(stream, uint32_t, events),
        .counts = ARENA_ZEROS(stream, uint32_t, contexts.capacity * CLUSTER_SYMBOLS),
        .weights = ARENA_NEW(stream, uint8_t, contexts.capacity * CLUSTER_SYMBOLS),
        .tables = ARENA_NEW(stream, symbol_table, contexts.capacity),
        .halves = ARENA_NEW(stream, uint16_t, (size_t)slots.capacity * STRAND_MOST_HALVES),
        .half_counts = ARENA_NEW(stream, uint32_t, slots.capacity),
        .weight_offset = ARENA_NEW(stream, uint32_t, contexts.capacity + 1),
        .strand_offset = ARENA_NEW(stream, uint32_t, slots.capacity + 1),
        .word_offset = ARENA_NEW(stream, uint32_t, events + 1),
        .out = work->out,
    };
    launch_offset_clusters(stream, exactly(events + 1), &encode);
    launch_tokenize_strand(stream, slots, &encode);
    launch_count_tokens(stream, exactly((clusters / PIECE_CLUSTERS + events) * BANDS), &encode);
    launch_weigh_context(stream, contexts, &encode);
    stream_scan(stream, encode.weight_offset, contexts);
    launch_encode_strand(stream, slots, &encode);
    stream_scan(stream, encode.strand_offset, slots);
    launch_size_event(stream, exactly(events), &encode);
    batch_require(batch, BUFFER_words, stream_scan(stream, encode.word_offset, exactly(events)));
    launch_place_strand(stream, slots, &encode);
    launch_seal_event(stream, exactly(events), &encode);
    batch_count_rows(batch, &work->out, TRK_TABLE_words, encode.word_offset, 1);
    arena_restore(stream, scratch);
}

const pipeline_step encode_step = {.stage = TRK_STAGE_packing,
                                   .enqueue = encode_clusters,
                                   .buffers = {{BUFFER_claims, .a_cell = 0.1f, .a_gas_cell = 0.1f},
                                               {BUFFER_words, .a_cell = 0.1f, .a_gas_cell = 0.1f}}};
