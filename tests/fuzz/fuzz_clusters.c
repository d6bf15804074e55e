/* Any bytes, taken for frames and clusters, come back from their coded form. Taken for an event's words, they are
 * refused or decoded within bounds and without an overflow, also when their checksum is made to match. */
#include "gpu/coding/decode_event.h"

enum { FRAMES = 5, MOST_CLUSTERS = 2 * STRAND_CLUSTERS + 3, HEADER_BYTES = 4 };

typedef struct {
    const uint8_t *data;
    size_t size, next;
} byte_source;

/* The bytes repeat until there are enough. */
static uint32_t take_bits(byte_source *source, uint32_t bits)
{
    uint64_t value = 0;
    for (uint32_t taken = 0; taken < bits; taken += 8)
        value = value << 8 | source->data[source->next++ % source->size];
    return (uint32_t)(value & ((UINT64_C(1) << bits) - 1));
}

/* Each end of the range comes one time in four. */
static int32_t take_between(byte_source *source, int32_t low, int32_t high)
{
    const int64_t range = (int64_t)high - low + 1;
    return (int32_t)between(low - range / 2 + take_bits(source, 32) % (2 * range), low, high);
}

static trk_frame take_frame(byte_source *source)
{
    trk_frame frame;
    for (int k = 0; k < 3; k++) {
        frame.corner[k] = take_between(source, -FRAME_REACH, FRAME_REACH);
        frame.axis[0][k] = take_between(source, -FRAME_ONE, FRAME_ONE);
        frame.axis[1][k] = take_between(source, -FRAME_ONE, FRAME_ONE);
    }
    for (int k = 0; k < 2; k++) {
        frame.step[k] = take_between(source, 1, FRAME_MOST_STEP >> take_bits(source, 4));
        frame.channels[k] = take_between(source, 1, TRK_MAX_CHANNELS >> take_bits(source, 4));
        frame.next[k] = take_between(source, 0, FRAMES - 1);
    }
    return frame;
}

static trk_cluster take_cluster(byte_source *source)
{
    trk_cluster c = {.module = take_bits(source, 8) % FRAMES};
    c.charge = take_bits(source, CLUSTER_CHARGE_BITS);
    c.peak = take_bits(source, CLUSTER_CHARGE_BITS);
    c.flags = take_bits(source, CLUSTER_FLAG_BITS);
    for (int k = 0; k < 2; k++) {
        c.width[k] = take_bits(source, CLUSTER_WIDTH_BITS);
        const uint32_t bits = take_bits(source, 8) % (CLUSTER_POSITION_BITS + 1);
        c.position[k] = position_of(take_bits(source, bits), fine_bits(&c, k));
    }
    return c;
}

/* Each array is a block of its exact size, so that the sanitizer sees one value too many. */
static void take_for_words(byte_source *source, const trk_frame *frames, uint32_t count, uint32_t size)
{
    uint32_t *words = malloc(size * sizeof *words);
    trk_cluster *clusters = malloc(count * sizeof *clusters);
    for (uint32_t i = 0; i < size; i++)
        words[i] = take_bits(source, 32);
    const coded_event event = {words, size, count};
    trk_error error;
    decode_event(&event, frames, FRAMES, clusters, &error);
    words[CLUSTERS_WORD_CHECKSUM] = event_checksum(&event);
    decode_event(&event, frames, FRAMES, clusters, &error);
    free(clusters);
    free(words);
}

/* One table serves all contexts, and gives each symbol any weight but 0. */
static void take_for_clusters(byte_source *source, const trk_frame *frames, uint32_t count)
{
    static symbol_table tables[CLUSTER_CONTEXTS];
    static trk_cluster clusters[STRAND_CLUSTERS];
    static cluster_tokens tokens[STRAND_CLUSTERS];
    uint8_t weights[CLUSTER_SYMBOLS];
    for (int symbol = 0; symbol < CLUSTER_SYMBOLS; symbol++)
        weights[symbol] = (uint8_t)take_between(source, 1, HEAVIEST_WEIGHT);
    for (int context = 0; context < CLUSTER_CONTEXTS; context++)
        fill_table(weights, CLUSTER_SYMBOLS, &tables[context]);
    const uint32_t on_tracks = take_bits(source, 10);
    number_coder coder = {.tables = tables};
    strand_memory memory;
    start_strand(&memory, frames, FRAMES);
    for (uint32_t i = 0; i < count; i++) {
        trk_cluster coded = clusters[i] = take_cluster(source);
        code_cluster(&coder, &memory, i < on_tracks, &coded);
        tokens[i] = coder.written;
    }

    const size_t room = 2 * (7 * (size_t)count + 1);
    uint16_t *halves = malloc(room * sizeof *halves);
    number_writer writer = {halves + room, LEAST_STATE};
    for (uint32_t i = count; i-- > 0;)
        write_tokens(&writer, tables, tokens[i]);
    write_state(&writer);
    const uint32_t used = (uint32_t)(halves + room - writer.first);
    uint32_t *words = calloc((used + 1) / 2, sizeof *words);
    memcpy(words, writer.first, used * sizeof *halves);

    coder = (number_coder){.decodes = true, .reader = reader_of(words, (used + 1) / 2), .tables = tables};
    start_strand(&memory, frames, FRAMES);
    for (uint32_t i = 0; i < count; i++) {
        trk_cluster decoded = {0};
        code_cluster(&coder, &memory, i < on_tracks, &decoded);
        if (compare_clusters(&decoded, &clusters[i]) != 0)
            abort();
    }
    free(words);
    free(halves);
}

/* The header gives the use, and the numbers of clusters and of words. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size <= HEADER_BYTES)
        return 0;
    byte_source source = {data + HEADER_BYTES, size - HEADER_BYTES, 0};
    trk_frame *frames = malloc(FRAMES * sizeof *frames);
    for (int i = 0; i < FRAMES; i++)
        frames[i] = take_frame(&source);
    const uint32_t count = data[0] | (uint32_t)data[1] << 8;
    if (data[3] & 0x80)
        take_for_clusters(&source, frames, count % STRAND_CLUSTERS + 1);
    else
        take_for_words(&source, frames, count % MOST_CLUSTERS + 1, (data[2] | (uint32_t)data[3] << 8) + 1);
    free(frames);
    return 0;
}
