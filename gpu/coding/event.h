/* gpu/coding/event.h: verifies and decodes the parts of one event's words, on a device or on the host. Whatever the
 * words are, none outside the event is read. */
#pragma once

#include "gpu/coding/strand.h"
#include "gpu/unpack/scrambled.h"

/* Sorted by these words, clusters are in the order in which they are unpacked. */
enum { KEY_WORDS = 2, KEY_FIELD_BITS = 12 };

TRK_INLINE void key_of_cluster(const trk_cluster *c, uint64_t key[KEY_WORDS])
{
    key[0] = ((uint64_t)c->module << CLUSTER_POSITION_BITS | c->position[1]) << CLUSTER_POSITION_BITS | c->position[0];
    const uint32_t rest[] = {c->charge, c->peak, c->width[0], c->width[1], c->flags};
    key[1] = 0;
    TRK_UNROLL
    for (int i = 0; i < 5; i++)
        key[1] = key[1] << KEY_FIELD_BITS | rest[i];
}

TRK_INLINE trk_cluster cluster_of_key(const uint64_t key[KEY_WORDS])
{
    uint32_t rest[5];
    TRK_UNROLL
    for (int i = 0; i < 5; i++)
        rest[i] = low_bits((uint32_t)(key[1] >> (4 - i) * KEY_FIELD_BITS), KEY_FIELD_BITS);
    const uint32_t u = low_bits((uint32_t)key[0], CLUSTER_POSITION_BITS);
    const uint32_t v = low_bits((uint32_t)(key[0] >> CLUSTER_POSITION_BITS), CLUSTER_POSITION_BITS);
    const trk_cluster c = {
        (uint32_t)(key[0] >> 2 * CLUSTER_POSITION_BITS), {u, v}, rest[0], rest[1], {rest[2], rest[3]}, rest[4]};
    return c;
}

/* The event has the sum of these, which shows any decoding that differs from the coding, whatever the cause. */
TRK_INLINE uint32_t cluster_checksum(const trk_cluster *c)
{
    const uint32_t fields[] = {c->module, c->position[0], c->position[1], c->charge,
                               c->peak,   c->width[0],    c->width[1],    c->flags};
    uint32_t sum = 1;
    TRK_UNROLL
    for (int i = 0; i < 8; i++)
        sum = scrambled(fields[i], sum);
    return sum;
}

TRK_INLINE uint32_t event_checksum(const coded_event *event)
{
    return words_checksum(event->words, event->size, scrambled(event->clusters, event->size));
}

/* The word at which they begin. */
TRK_INLINE uint32_t weights_place(uint32_t clusters)
{
    return CLUSTERS_FEWEST_WORDS + CLUSTER_STRANDS(clusters);
}

/* For a group, whose lanes all get the same answer. */
TRK_INLINE bool event_is_sound(const coded_event *event)
{
    return event->size >= weights_place(event->clusters) &&
           event_checksum(event) == event->words[CLUSTERS_WORD_CHECKSUM];
}

/* The rest is for sound events. */
TRK_INLINE void read_table(const coded_event *event, uint32_t context, symbol_table *table)
{
    const uint8_t *bytes = (const uint8_t *)event->words, *sizes = bytes + 4 * CLUSTERS_CONTEXT_SIZES;
    uint32_t first = 4 * weights_place(event->clusters);
    for (uint32_t earlier = 0; earlier < context; earlier++)
        first += sizes[earlier];
    const bool fits = sizes[context] <= CLUSTER_SYMBOLS && (first + sizes[context] + 3) / 4 <= event->size;
    fill_table(fits ? bytes + first : bytes, fits ? sizes[context] : 0, table);
}

/* Writes its clusters in their places among the event's, and returns the sum of their checksums. */
TRK_INLINE uint32_t read_strand(const coded_event *event, const symbol_table *tables, const trk_frame *frames,
                                uint32_t frame_count, uint32_t strand, trk_cluster *clusters)
{
    const uint32_t *starts = event->words + CLUSTERS_FEWEST_WORDS, first = strand * STRAND_CLUSTERS;
    const uint32_t end = least_u32(first + STRAND_CLUSTERS, event->clusters);
    const uint32_t last_word = end < event->clusters ? least_u32(starts[strand + 1], event->size) : event->size;
    const uint32_t first_word = least_u32(starts[strand], last_word), on_tracks = event->words[CLUSTERS_ON_TRACKS];
    number_coder coder = {true, reader_of(event->words + first_word, last_word - first_word), tables, {{0}}};
    strand_memory memory;
    start_strand(&memory, frames, frame_count);
    uint32_t checksum = 0;
    for (uint32_t i = first; i < end; i++) {
        trk_cluster cluster = {0, {0, 0}, 0, 0, {0, 0}, 0};
        code_cluster(&coder, &memory, i < on_tracks, &cluster);
        checksum += cluster_checksum(&cluster);
        clusters[i] = cluster;
    }
    return checksum;
}
