/* gpu/coding/encode.h: codes the batch's clusters. A strand becomes tokens first, whose counts make its event's tables;
 * then the tokens become bits; and when all sizes are known, the pieces are put together. */
#pragma once

#include "gpu/batch.h"
#include "gpu/coding/event.h"
#include "gpu/runtime/launch.h"

enum { STRAND_MOST_HALVES = 2 * (STRAND_MOST_WORDS + 1) };

/* An event's clusters are coded in this order: those on its tracks, and then the loose ones. */
typedef struct {
    const trk_cluster *clusters;    /* by measurement */
    const uint32_t *tracked;        /* measurements, by track */
    const uint32_t *tracked_offset; /* by event */
    const trk_cluster *loose;
    const uint32_t *loose_offset; /* by event and module */
} cluster_sequence;

typedef struct {
    uint32_t events, modules;
    const trk_frame *frames;
    cluster_sequence sequence;
    uint32_t *offset;       /* by event, into the next */
    cluster_tokens *tokens; /* by cluster */
    uint32_t *checksums;    /* by event; zeroed */
    uint32_t *counts;       /* [event][context][symbol]; zeroed */
    uint8_t *weights;       /* likewise */
    symbol_table *tables;   /* [event][context] */
    uint16_t *halves;       /* STRAND_MOST_HALVES for each slot, used from the end */
    uint32_t *half_counts;  /* by slot */
    /* Sizes, until they are scanned: by event and context, by slot, and by event. */
    uint32_t *weight_offset, *strand_offset, *word_offset;
    trk_results out;
} encode_args;

typedef encode_args offset_clusters_args, tokenize_strand_args, count_tokens_args, weigh_context_args,
    encode_strand_args, size_event_args, place_strand_args, seal_event_args;

TRK_KERNEL void offset_clusters(const encode_args *a, uint32_t event)
{
    a->offset[event] = a->sequence.tracked_offset[event] + a->sequence.loose_offset[event * a->modules];
}
TRK_EACH(offset_clusters, SHAPE_LIGHT)

/* Its clusters count from the event's first. A spare slot has none. */
typedef struct {
    uint32_t event, index, first, end;
} strand_place;

TRK_INLINE strand_place strand_in_slot(const encode_args *a, uint32_t slot)
{
    const uint32_t event = owner_of_piece(a->offset, a->events, STRAND_CLUSTERS, slot);
    const uint32_t index = slot - first_piece(a->offset, event, STRAND_CLUSTERS);
    const uint32_t clusters = a->offset[event + 1] - a->offset[event];
    const uint32_t first = least_u32(index * STRAND_CLUSTERS, clusters);
    const strand_place place = {event, index, first, least_u32(first + STRAND_CLUSTERS, clusters)};
    return place;
}

TRK_INLINE uint32_t clusters_on_tracks(const encode_args *a, uint32_t event)
{
    return a->sequence.tracked_offset[event + 1] - a->sequence.tracked_offset[event];
}

TRK_KERNEL void tokenize_strand(const encode_args *a, uint32_t slot)
{
    const cluster_sequence *s = &a->sequence;
    const strand_place strand = strand_in_slot(a, slot);
    const uint32_t on_tracks = clusters_on_tracks(a, strand.event);
    const uint32_t *tracked = s->tracked + s->tracked_offset[strand.event];
    const trk_cluster *loose = s->loose + s->loose_offset[strand.event * a->modules];
    cluster_tokens *tokens = a->tokens + a->offset[strand.event];
    uint32_t checksum = 0;
    number_coder coder = {false, {NULL, 0, 0, 0}, NULL, {{0}}};
    strand_memory memory;
    start_strand(&memory, a->frames, a->modules);
    for (uint32_t i = strand.first; i < strand.end; i++) {
        trk_cluster cluster = i < on_tracks ? s->clusters[tracked[i]] : loose[i - on_tracks];
        checksum += cluster_checksum(&cluster);
        code_cluster(&coder, &memory, i < on_tracks, &cluster);
        tokens[i] = coder.written;
    }
    atomic_add(&a->checksums[strand.event], checksum);
}
TRK_EACH(tokenize_strand, SHAPE_STRAND)

/* A group counts a piece of an event in a band of contexts, in its shared memory. A million additions to one word of
 * global memory would hold up all the GPU's streams. */
enum { PIECE_CLUSTERS = 1 << 14, BANDS = 5, BAND_COUNTS = CLUSTER_CONTEXTS / BANDS * CLUSTER_SYMBOLS };
static_assert(CLUSTER_CONTEXTS % BANDS == 0, "the bands cover the contexts");

TRK_KERNEL void count_tokens(const encode_args *a, uint32_t index)
{
    TRK_SHARED uint32_t counts[BAND_COUNTS];
    const uint32_t event = owner_of_piece(a->offset, a->events, PIECE_CLUSTERS, index / BANDS);
    const uint32_t piece = index / BANDS - first_piece(a->offset, event, PIECE_CLUSTERS);
    const uint32_t first = a->offset[event] + piece * PIECE_CLUSTERS, first_count = index % BANDS * BAND_COUNTS;
    if (first >= a->offset[event + 1])
        return;
    FOR_LANES (i, 0, BAND_COUNTS)
        counts[i] = 0;
    group_barrier();
    FOR_LANES (i, first, least_u32(first + PIECE_CLUSTERS, a->offset[event + 1])) {
        const cluster_tokens own = a->tokens[i];
        TRK_UNROLL
        for (int k = 0; k < CLUSTER_NUMBERS; k++) {
            const uint32_t context_at = (own.tokens[k] >> TOKEN_NUMBER_BITS) * CLUSTER_SYMBOLS - first_count;
            if (context_at < BAND_COUNTS)
                atomic_add(&counts[context_at + symbol_of(low_bits(own.tokens[k], TOKEN_NUMBER_BITS))], 1);
        }
    }
    group_barrier();
    FOR_LANES (i, 0, BAND_COUNTS)
        if (counts[i] > 0)
            atomic_add(&a->counts[(size_t)event * BANDS * BAND_COUNTS + first_count + i], counts[i]);
}
TRK_EACH_GROUP(count_tokens, SHAPE_TILE)

TRK_KERNEL void weigh_context(const encode_args *a, uint32_t index)
{
    uint8_t *weights = a->weights + (size_t)index * CLUSTER_SYMBOLS;
    uint32_t size = 0;
    for (uint32_t symbol = 0; symbol < CLUSTER_SYMBOLS; symbol++) {
        weights[symbol] = (uint8_t)small_float_of(a->counts[(size_t)index * CLUSTER_SYMBOLS + symbol]);
        size = weights[symbol] > 0 ? symbol + 1 : size;
    }
    a->weight_offset[index] = size;
    fill_table(weights, size, &a->tables[index]);
}
TRK_EACH(weigh_context, SHAPE_STRAND)

TRK_KERNEL void encode_strand(const encode_args *a, uint32_t slot)
{
    const strand_place strand = strand_in_slot(a, slot);
    const symbol_table *tables = a->tables + (size_t)strand.event * CLUSTER_CONTEXTS;
    const cluster_tokens *tokens = a->tokens + a->offset[strand.event];
    uint16_t *end = a->halves + ((size_t)slot + 1) * STRAND_MOST_HALVES;
    number_writer writer = {end, LEAST_STATE};
    for (uint32_t i = strand.end; i-- > strand.first;)
        write_tokens(&writer, tables, tokens[i]);
    if (strand.first < strand.end)
        write_state(&writer);
    a->half_counts[slot] = (uint32_t)(end - writer.first);
    a->strand_offset[slot] = (a->half_counts[slot] + 1) / 2;
}
TRK_EACH(encode_strand, SHAPE_STRAND)

/* In words from its event's start. The slot may be the one after the event's last. */
TRK_INLINE uint32_t strand_start(const encode_args *a, uint32_t event, uint32_t slot)
{
    const uint32_t weights =
        a->weight_offset[(event + 1) * CLUSTER_CONTEXTS] - a->weight_offset[event * CLUSTER_CONTEXTS];
    return weights_place(a->offset[event + 1] - a->offset[event]) + (weights + 3) / 4 + a->strand_offset[slot] -
           a->strand_offset[first_piece(a->offset, event, STRAND_CLUSTERS)];
}

TRK_KERNEL void size_event(const encode_args *a, uint32_t event)
{
    a->word_offset[event] = strand_start(a, event, first_piece(a->offset, event + 1, STRAND_CLUSTERS));
    a->out.events_cluster_count[event] = a->offset[event + 1] - a->offset[event];
}
TRK_EACH(size_event, SHAPE_LIGHT)

TRK_KERNEL void place_strand(const encode_args *a, uint32_t slot)
{
    const strand_place strand = strand_in_slot(a, slot);
    const uint32_t count = a->half_counts[slot];
    if (count == 0)
        return;
    const uint16_t *halves = a->halves + ((size_t)slot + 1) * STRAND_MOST_HALVES - count;
    uint32_t *words = a->out.words_word + a->word_offset[strand.event];
    const uint32_t start = strand_start(a, strand.event, slot);
    FOR_LANES (i, 0, (count + 1) / 2)
        words[start + i] = halves[2 * i] | (2 * i + 1 < count ? (uint32_t)halves[2 * i + 1] << HALF_BITS : 0);
    if (TRK_LANE == 0)
        words[CLUSTERS_FEWEST_WORDS + strand.index] = start;
}
TRK_EACH_GROUP(place_strand, SHAPE_MODULE)

TRK_KERNEL void seal_event(const encode_args *a, uint32_t event)
{
    uint32_t *words = a->out.words_word + a->word_offset[event];
    const coded_event coded = {words, a->word_offset[event + 1] - a->word_offset[event],
                               a->offset[event + 1] - a->offset[event]};
    const uint32_t *offset = a->weight_offset + event * CLUSTER_CONTEXTS;
    uint8_t *weights = (uint8_t *)(words + weights_place(coded.clusters));
    FOR_LANES (context, 0, CLUSTER_CONTEXTS) {
        const uint32_t size = offset[context + 1] - offset[context];
        ((uint8_t *)(words + CLUSTERS_CONTEXT_SIZES))[context] = (uint8_t)size;
        memcpy(weights + (offset[context] - offset[0]),
               a->weights + ((size_t)event * CLUSTER_CONTEXTS + context) * CLUSTER_SYMBOLS, size);
    }
    if (TRK_LANE == 0) {
        for (uint32_t byte = offset[CLUSTER_CONTEXTS] - offset[0]; byte % 4 > 0; byte++)
            weights[byte] = 0;
        words[CLUSTERS_CHECKSUM] = a->checksums[event];
        words[CLUSTERS_ON_TRACKS] = clusters_on_tracks(a, event);
    }
    group_barrier(); /* all the other words stand */
    const uint32_t checksum = event_checksum(&coded);
    if (TRK_LANE == 0)
        words[CLUSTERS_WORD_CHECKSUM] = checksum;
}
TRK_EACH_GROUP(seal_event, SHAPE_EVENT)
