/* gpu/coding/strand.h: the eight numbers that stand for a cluster, and their contexts, given the clusters before it in
 * its strand. The same functions code and decode, so the two cannot drift apart. */
#pragma once

#include "gpu/coding/entropy.h"
#include "gpu/coding/path.h"

#include <assert.h>

enum { CLUSTER_NUMBERS = 8, TOKEN_NUMBER_BITS = 24 };

/* A cluster's numbers, each with its context above it. */
typedef struct TRK_ALIGNED {
    uint32_t tokens[CLUSTER_NUMBERS];
} cluster_tokens;

typedef struct {
    bool decodes;
    number_reader reader; /* if so, with the event's tables */
    const symbol_table *tables;
    cluster_tokens written; /* if not */
} number_coder;

/* The places of a cluster's tokens, in the order of coding. A pair is (u, v). */
enum { OF_MODULE, OF_FLAGS, OF_WIDTHS, OF_CHARGE = OF_WIDTHS + 2, OF_PEAK, OF_POSITIONS };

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

/* X(name, contexts) */
#define CONTEXT_GROUPS(X) \
    X(HOP, 3)             \
    X(SKIP, 1)            \
    X(FLAGS, 12)          \
    X(WIDTH, 2 * 36)      \
    X(CHARGE, 24)         \
    X(PEAK, 24)           \
    X(MISS, 2 * 40)       \
    X(ANYWHERE, 16)       \
    X(GAP, 16)

enum {
#define X(name, contexts) CONTEXTS_##name, LAST_##name = CONTEXTS_##name + (contexts)-1,
    CONTEXT_GROUPS(X)
#undef X
        CONTEXTS_END
};
static_assert((int)CONTEXTS_END <= (int)CLUSTER_CONTEXTS, "each context has a table");

enum {
    MOST_HOPS = 6,
    FRESH_FLAG = 1 << CLUSTER_FLAG_BITS, /* the cluster begins a new path */
    MEAN_ONE = 16,                       /* of the running means */
    FARTHEST_MISS = 6 * CLUSTER_STEPS,   /* of a well-known path, beyond which a new one is cheaper */
};

typedef struct {
    const trk_frame *frames;
    uint32_t frame_count;
    trk_cluster last;
    uint32_t way; /* of the last hop: out, in, or neither */
    track_path path;
    int32_t seen; /* clusters in the means */
    int32_t charge, width[2], miss[2], gap;
} strand_memory;

TRK_INLINE void start_strand(strand_memory *m, const trk_frame *frames, uint32_t frame_count)
{
    memset(m, 0, sizeof *m);
    m->frames = frames;
    m->frame_count = frame_count;
}

TRK_INLINE uint32_t class_of(int32_t value, int32_t low, int32_t classes)
{
    return (uint32_t)(value < low ? 0 : value - low < classes ? value - low : classes - 1);
}

TRK_INLINE void add_to_mean(int32_t *mean, uint32_t value, int32_t weight)
{
    *mean += ((int32_t)value * MEAN_ONE - *mean) / weight;
}

TRK_INLINE uint32_t rounded_mean(int32_t mean)
{
    return (uint32_t)(mean + MEAN_ONE / 2) / MEAN_ONE;
}

/* So many hops out or in along the frames' links, or else the difference of the two rows. */
TRK_INLINE uint32_t hops_to(const strand_memory *m, uint32_t module)
{
    uint32_t at[2] = {m->last.module, m->last.module};
    TRK_ROLLED
    for (uint32_t hops = 0; hops < 2 * MOST_HOPS; hops += 2) {
        TRK_UNROLL
        for (uint32_t way = 0; way < 2; way++) {
            at[way] = (uint32_t)m->frames[at[way]].next[way];
            if (at[way] == module)
                return hops + way;
        }
    }
    return 2 * MOST_HOPS + folded(module - m->last.module, CLUSTER_MODULE_BITS);
}

TRK_INLINE uint32_t code_hops(number_coder *coder, strand_memory *m, uint32_t module)
{
    const uint32_t hops = code(coder, OF_MODULE, CONTEXTS_HOP + m->way, coder->decodes ? 0 : hops_to(m, module));
    m->way = hops < 2 * MOST_HOPS ? hops % 2 : 2;
    if (m->way == 2)
        return m->last.module + unfolded(hops - 2 * MOST_HOPS);
    module = m->last.module;
    TRK_ROLLED
    for (uint32_t hop = 0; hop <= hops / 2; hop++)
        module = (uint32_t)m->frames[module].next[m->way];
    return module;
}

TRK_INLINE void code_module(number_coder *coder, strand_memory *m, bool on_track, trk_cluster *c)
{
    const uint32_t skipped = low_bits(c->module - m->last.module, CLUSTER_MODULE_BITS);
    c->module =
        on_track ? code_hops(coder, m, c->module) : m->last.module + code(coder, OF_MODULE, CONTEXTS_SKIP, skipped);
    c->module = low_bits(c->module, CLUSTER_MODULE_BITS);
    c->module = c->module < m->frame_count ? c->module : 0;
}

/* Returns by how much it is wider than usual, from 0 to 3. */
TRK_INLINE uint32_t code_shape(number_coder *coder, strand_memory *m, bool on_track, trk_cluster *c)
{
    const uint32_t is_cut = c->flags > 0, kind = !on_track ? 0 : m->seen < 2 ? 1 : 2;
    int32_t excess = 0;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const uint32_t usual = class_of(m->width[k] / (MEAN_ONE / 2), 22, 8);
        const uint32_t context = k == 1 && m->last.width[1] == 0 ? 32
                                 : kind < 2                      ? 33 + kind
                                                                 : usual * 4 + is_cut + 2 * (k == 1 && excess > 12);
        c->width[k] =
            low_bits(code(coder, OF_WIDTHS + k, CONTEXTS_WIDTH + 36 * k + context, c->width[k]), CLUSTER_WIDTH_BITS);
        excess += c->width[k] > 0 ? (int32_t)c->width[k] * MEAN_ONE - m->width[k] : 0;
    }
    const uint32_t wider = class_of((excess + 2 * MEAN_ONE) / MEAN_ONE, 0, 6);
    c->charge = code_near(coder, OF_CHARGE, CONTEXTS_CHARGE + (kind < 2 ? 12 + 6 * kind : 6 * is_cut) + wider,
                          c->charge, rounded_mean(m->charge), CLUSTER_CHARGE_BITS);
    const uint32_t spread = c->width[0] && c->width[1] ? 4 + class_of((int32_t)(c->width[0] + c->width[1]), 18, 20)
                                                       : class_of((int32_t)(c->width[0] + c->width[1]) / 2, 3, 4);
    const uint32_t below =
        code(coder, OF_PEAK, CONTEXTS_PEAK + spread, low_bits(c->charge - c->peak, CLUSTER_CHARGE_BITS));
    c->peak = low_bits(c->charge - below, CLUSTER_CHARGE_BITS);

    m->seen += m->seen < 24;
    add_to_mean(&m->charge, c->charge, m->seen);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        if (c->width[k] > 0 || m->seen == 1)
            add_to_mean(&m->width[k], c->width[k], m->seen < 12 ? m->seen : 12);
    return class_of((excess + MEAN_ONE) / MEAN_ONE, 1, 4);
}

/* A cluster of one cell lies in that cell's middle, so its position counts in cells. */
TRK_INLINE uint32_t fine_bits(const trk_cluster *c, int k)
{
    return c->width[k] == 0 ? 6 : 0;
}

TRK_INLINE uint32_t position_of(uint32_t coarse, uint32_t fine)
{
    return low_bits(coarse << fine | (1U << fine) / 2, CLUSTER_POSITION_BITS);
}

TRK_INLINE void code_anywhere(number_coder *coder, const trk_frame *frame, int k, trk_cluster *c)
{
    const uint32_t fine = fine_bits(c, k), size = small_float_of((uint32_t)frame->channels[k]) % 8;
    const uint32_t context = CONTEXTS_ANYWHERE + size + (fine ? 8 : 0);
    c->position[k] = position_of(code(coder, OF_POSITIONS + k, context, c->position[k] >> fine), fine);
}

/* Loose clusters come by rising v within their module. */
TRK_INLINE void code_gap(number_coder *coder, strand_memory *m, trk_cluster *c)
{
    const uint32_t fine = fine_bits(c, 1), from = c->module == m->last.module ? m->last.position[1] : 0;
    const uint32_t usual = class_of((int32_t)highest_bit((uint32_t)m->gap + 1), 7, 8);
    const uint32_t gap = code(coder, OF_POSITIONS + 1, CONTEXTS_GAP + usual + (fine ? 8 : 0),
                              low_bits((c->position[1] >> fine) - (from >> fine), CLUSTER_POSITION_BITS - fine));
    c->position[1] = position_of((from >> fine) + gap, fine);
    add_to_mean(&m->gap, low_bits(c->position[1] - from, CLUSTER_POSITION_BITS), 4);
}

TRK_INLINE void code_miss(number_coder *coder, strand_memory *m, int k, uint32_t expected, int64_t trust,
                          uint32_t doubt, trk_cluster *c)
{
    const uint32_t fine = fine_bits(c, k);
    const uint32_t usual = class_of((int32_t)small_float_of((uint32_t)m->miss[k]) / 2, 11, 6);
    const uint32_t context = fine                 ? 39
                             : m->path.count == 1 ? 38
                             : trust < 5          ? 37
                             : trust < 8          ? 36
                             : trust < 16         ? 30 + usual
                                                  : doubt * 6 + usual;
    c->position[k] = position_of(code_near(coder, OF_POSITIONS + k, CONTEXTS_MISS + 40 * k + context,
                                           c->position[k] >> fine, expected >> fine, CLUSTER_POSITION_BITS - fine),
                                 fine);
    if (!fine && trust >= 5)
        add_to_mean(&m->miss[k], least_u32((uint32_t)magnitude((int64_t)c->position[k] - expected), 64), 16);
}

/* The encoder's choice; a decoder only follows it. */
TRK_INLINE bool is_astray(const trk_cluster *c, const uint32_t expected[2], int64_t trust)
{
    const int64_t farthest = trust < 6 ? 4 * FARTHEST_MISS : FARTHEST_MISS;
    return magnitude((int64_t)c->position[0] - expected[0]) > farthest ||
           magnitude((int64_t)c->position[1] - expected[1]) > farthest;
}

TRK_INLINE void code_tracked(number_coder *coder, strand_memory *m, const trk_frame *frame, trk_cluster *c)
{
    track_path *path = &m->path;
    const int64_t before[3] = {path->point[0], path->point[1], path->point[2]};
    const int64_t length = path_advance(path, frame), trust = path->count < 2 ? 2 : path_trust(path, length);
    const uint32_t expected[2] = {position_in_frame(frame, 0, path->point), position_in_frame(frame, 1, path->point)};
    const uint32_t margin = least_u32(expected[0], (uint32_t)frame->channels[0] * CLUSTER_STEPS - expected[0]);
    const uint32_t context =
        m->way == 2 ? 8 : (margin < 3 * CLUSTER_STEPS ? 4 : 0) + (m->last.flags >> CLUSTER_SADDLE_SHIFT);
    const bool begins = !coder->decodes && (path->count == 0 || is_astray(c, expected, trust));
    const uint32_t flags = code(coder, OF_FLAGS, CONTEXTS_FLAGS + context, c->flags | (begins ? FRESH_FLAG : 0));
    const bool is_fresh = flags >= FRESH_FLAG || path->count == 0;
    c->flags = low_bits(flags, CLUSTER_FLAG_BITS);
    if (is_fresh) {
        m->seen = 0;
        m->miss[0] = m->miss[1] = 12 * MEAN_ONE;
    }
    const uint32_t wider = code_shape(coder, m, true, c);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        if (is_fresh)
            code_anywhere(coder, frame, k, c);
        else
            code_miss(coder, m, k, expected[k], trust, wider + (c->flags > 0), c);

    int64_t point[3];
    place_in_frame(frame, c->position, point);
    if (is_fresh || path->count == 1) {
        const int64_t from[3] = {is_fresh ? 0 : before[0], is_fresh ? 0 : before[1], is_fresh ? 0 : before[2]};
        path_aim(path, from, point);
        path->count = is_fresh ? 1 : 2;
    } else {
        path_correct(path, length, trust, point);
    }
}

TRK_INLINE void code_loose(number_coder *coder, strand_memory *m, const trk_frame *frame, trk_cluster *c)
{
    c->flags =
        low_bits(code(coder, OF_FLAGS, CONTEXTS_FLAGS + 9 + (m->last.flags >> CLUSTER_SADDLE_SHIFT > 0), c->flags),
                 CLUSTER_FLAG_BITS);
    code_shape(coder, m, false, c);
    code_anywhere(coder, frame, 0, c);
    code_gap(coder, m, c);
}

/* To decode, `c` starts as zeros. */
TRK_INLINE void code_cluster(number_coder *coder, strand_memory *m, bool on_track, trk_cluster *c)
{
    code_module(coder, m, on_track, c);
    const trk_frame frame = m->frames[c->module];
    if (on_track)
        code_tracked(coder, m, &frame, c);
    else
        code_loose(coder, m, &frame, c);
    m->last = *c;
}
