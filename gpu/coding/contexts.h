/* gpu/coding/contexts.h: a coder that either takes numbers or gives them, the contexts under which it does, and what a
 * strand remembers in order to choose them. */
#pragma once

#include "gpu/coding/entropy.h"
#include "gpu/coding/path.h"

#include <assert.h>

/* The first of each group. That of v follows that of u. */
enum {
    CONTEXTS_HOP = 0,
    CONTEXTS_SKIP = 8,
    CONTEXTS_FLAGS = 9,
    CONTEXTS_CHARGE = 20,
    CONTEXTS_WIDTH = 28,
    CONTEXTS_A_WIDTH = 60,
    CONTEXTS_MISS = 148,
    CONTEXTS_A_MISS = 39,
    CONTEXTS_ANYWHERE = 226,
    CONTEXTS_GAP = 242,
    CONTEXTS_PEAK = 258,
    PEAK_CLASSES = 42,
};
static_assert(CONTEXTS_PEAK + PEAK_CLASSES == CLUSTER_CONTEXTS, "each context has a table");

/* A cluster's numbers, in the order of coding. A pair is (u, v). */
enum {
    OF_MODULE,
    OF_FLAGS,
    OF_CHARGE,
    OF_WIDTHS,
    OF_POSITIONS = OF_WIDTHS + 2,
    OF_PEAK = OF_POSITIONS + 2,
    CLUSTER_NUMBERS,
};

/* A token is a number, with its context above it. */
enum { TOKEN_NUMBER_BITS = CLUSTER_POSITION_BITS };
typedef struct TRK_ALIGNED {
    uint32_t tokens[CLUSTER_NUMBERS];
} cluster_tokens;

TRK_INLINE void write_tokens(number_writer *writer, const symbol_table *tables, cluster_tokens own)
{
    TRK_UNROLL
    for (int k = CLUSTER_NUMBERS - 1; k >= 0; k--)
        write_number(writer, &tables[own.tokens[k] >> TOKEN_NUMBER_BITS], low_bits(own.tokens[k], TOKEN_NUMBER_BITS));
}

typedef struct {
    bool decodes;
    number_reader reader; /* if so, with the event's tables */
    const symbol_table *tables;
    cluster_tokens written; /* if not */
} number_coder;

/* Returns the number, which a decoder reads instead. */
TRK_INLINE uint32_t code(number_coder *coder, int place, uint32_t context, uint32_t number)
{
    if (coder->decodes)
        return read_number(&coder->reader, &coder->tables[context]);
    coder->written.tokens[place] = context << TOKEN_NUMBER_BITS | number;
    return number;
}

TRK_INLINE uint32_t code_near(number_coder *coder, int place, uint32_t context, uint32_t value, uint32_t expected,
                              uint32_t bits)
{
    return low_bits(expected + unfolded(code(coder, place, context, folded(value - expected, bits))), bits);
}

/* From 0 at `low` and below, up to `classes` less one. */
TRK_INLINE uint32_t class_of(int32_t value, int32_t low, int32_t classes)
{
    return (uint32_t)(value < low ? 0 : value - low < classes ? value - low : classes - 1);
}

enum { MEAN_ONE = 16 };
enum { WAY_OUT, WAY_IN, WAY_ASIDE };

typedef struct {
    const trk_frame *frames;
    uint32_t frame_count;
    trk_cluster last;
    uint32_t way; /* from the module before that one's */
    track_path path;
    /* Running means, and the clusters that the first two have seen. */
    int32_t charge, width[2], seen;
    int32_t miss[2], lean[2]; /* how far clusters lie from where they were expected; and from the path, with its sign */
    int32_t gap;              /* along v between loose clusters */
} strand_memory;

TRK_INLINE void start_strand(strand_memory *m, const trk_frame *frames, uint32_t frame_count)
{
    memset(m, 0, sizeof *m);
    m->frames = frames;
    m->frame_count = frame_count;
}

TRK_INLINE void add_to_mean(int32_t *mean, int32_t value, int32_t weight)
{
    *mean += (value * MEAN_ONE - *mean) / weight;
}
