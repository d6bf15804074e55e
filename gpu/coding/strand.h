/* gpu/coding/strand.h: codes where a cluster is, given the clusters before it in its strand. The same functions code
 * and decode, so the two cannot drift apart. */
#pragma once

#include "gpu/coding/shape.h"

enum {
    HOP_NUMBERS = 12,                    /* up to six modules along the frames' links, out or in */
    FRESH_FLAG = 1 << CLUSTER_FLAG_BITS, /* the cluster begins a new path */
    STEP_BITS = 6,
};

/* Beyond the hops come the differences of the two modules' rows. */
TRK_INLINE uint32_t hops_to(const strand_memory *m, uint32_t module)
{
    uint32_t at[2] = {m->last.module, m->last.module};
    TRK_ROLLED
    for (uint32_t hops = 0; hops < HOP_NUMBERS; hops += 2) {
        TRK_UNROLL
        for (uint32_t way = 0; way < 2; way++) {
            at[way] = (uint32_t)m->frames[at[way]].next[way];
            if (at[way] == module)
                return hops + way;
        }
    }
    return HOP_NUMBERS + folded(module - m->last.module, CLUSTER_MODULE_BITS);
}

TRK_INLINE uint32_t code_hops(number_coder *coder, strand_memory *m, uint32_t module)
{
    const uint32_t context = 3 * m->way + (m->way == WAY_ASIDE ? m->last.width[1] == 0 : cut_of(&m->last));
    const uint32_t hops = code(coder, OF_MODULE, CONTEXTS_HOP + context, coder->decodes ? 0 : hops_to(m, module));
    m->way = hops < HOP_NUMBERS ? hops % 2 : (uint32_t)WAY_ASIDE;
    if (m->way == WAY_ASIDE)
        return m->last.module + unfolded(hops - HOP_NUMBERS);
    module = m->last.module;
    TRK_ROLLED
    for (uint32_t hop = 0; hop <= hops / 2; hop++)
        module = (uint32_t)m->frames[module].next[m->way];
    return module;
}

TRK_INLINE uint32_t code_skip(number_coder *coder, const strand_memory *m, uint32_t module)
{
    const uint32_t skipped = low_bits(module - m->last.module, CLUSTER_MODULE_BITS);
    return m->last.module + code(coder, OF_MODULE, CONTEXTS_SKIP, skipped);
}

/* A cluster of one cell lies in that cell's middle, so its position counts in cells. */
TRK_INLINE uint32_t fine_bits(const trk_cluster *c, int k)
{
    return c->width[k] == 0 ? STEP_BITS : 0;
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
    const uint32_t context = CONTEXTS_GAP + class_of((int32_t)highest_bit((uint32_t)m->gap + 1), 9, 8) + (fine ? 8 : 0);
    const uint32_t gap = low_bits((c->position[1] >> fine) - (from >> fine), CLUSTER_POSITION_BITS - fine);
    c->position[1] = position_of((from >> fine) + code(coder, OF_POSITIONS + 1, context, gap), fine);
    add_to_mean(&m->gap, (int32_t)low_bits(c->position[1] - from, CLUSTER_POSITION_BITS), 4);
}

/* A second track pulls several clusters in a row to the same side of the path. */
TRK_INLINE void code_miss(number_coder *coder, strand_memory *m, int k, uint32_t on_path, int32_t trust,
                          uint32_t width_class, trk_cluster *c)
{
    const uint32_t fine = fine_bits(c, k), usual = class_of((int32_t)small_float_of((uint32_t)m->miss[k]) / 2, 12, 7);
    const uint32_t young = trust == 2 ? 37 : trust < 5 ? 36 : 35;
    const uint32_t context = fine ? 38 : trust < 8 ? young : usual + 7 * (trust < 16 ? 4 : width_class);
    const int32_t pull = trust < 8 ? 0 : 5 * m->lean[k] / (8 * MEAN_ONE);
    const uint32_t expected = (int32_t)on_path + pull > 0 ? on_path + (uint32_t)pull : 0;
    const uint32_t coarse = code_near(coder, OF_POSITIONS + k, CONTEXTS_MISS + CONTEXTS_A_MISS * k + context,
                                      c->position[k] >> fine, expected >> fine, CLUSTER_POSITION_BITS - fine);
    c->position[k] = position_of(coarse, fine);
    if (fine || trust < 5)
        return;
    add_to_mean(&m->miss[k], (int32_t)magnitude((int64_t)c->position[k] - expected), 4);
    add_to_mean(&m->lean[k], (int32_t)c->position[k] - (int32_t)on_path, 6);
}

/* Whether a new path is cheaper. That is the encoder's choice, and no part of the format. */
TRK_INLINE bool is_astray(const trk_cluster *c, const uint32_t on_path[2])
{
    const int64_t farthest = (int64_t)8 * CLUSTER_STEPS;
    return magnitude((int64_t)c->position[0] - on_path[0]) > farthest ||
           magnitude((int64_t)c->position[1] - on_path[1]) > farthest;
}

/* Returns whether the cluster begins a new path. */
TRK_INLINE bool code_track_flags(number_coder *coder, const strand_memory *m, const trk_frame *frame,
                                 const uint32_t on_path[2], trk_cluster *c)
{
    const uint32_t margin = least_u32(on_path[0], (uint32_t)frame->channels[0] * CLUSTER_STEPS - on_path[0]);
    const uint32_t context =
        m->way == WAY_ASIDE ? 8 : (margin < 3 * CLUSTER_STEPS ? 4 : 0) + (m->last.flags >> CLUSTER_SADDLE_SHIFT);
    const bool begins = !coder->decodes && is_astray(c, on_path);
    const uint32_t flags = code(coder, OF_FLAGS, CONTEXTS_FLAGS + context, c->flags | (begins ? FRESH_FLAG : 0));
    c->flags = low_bits(flags, CLUSTER_FLAG_BITS);
    return flags >= FRESH_FLAG || m->path.count == 0;
}

TRK_INLINE void code_tracked(number_coder *coder, strand_memory *m, const trk_frame *frame, trk_cluster *c)
{
    track_path *path = &m->path;
    int64_t before[3] = {path->point[0], path->point[1], path->point[2]}, point[3];
    const int64_t length = path_advance(path, frame);
    const int32_t trust = path_trust(path, length);
    const uint32_t on_path[2] = {position_in_frame(frame, 0, path->point), position_in_frame(frame, 1, path->point)};
    const bool is_fresh = code_track_flags(coder, m, frame, on_path, c);
    if (is_fresh) {
        before[0] = before[1] = before[2] = 0;
        path->count = m->seen = m->lean[0] = m->lean[1] = 0;
        m->miss[0] = m->miss[1] = 14 * MEAN_ONE;
    }
    const uint32_t charge_class = code_charge(coder, m, true, c);
    uint32_t width_class[2];
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        width_class[k] = code_width(coder, m, true, k, charge_class, c);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        if (is_fresh)
            code_anywhere(coder, frame, k, c);
        else
            code_miss(coder, m, k, on_path[k], trust, width_class[k], c);
    place_in_frame(frame, c->position, point);
    if (path->count < 2)
        path_aim(path, before, point);
    else
        path_correct(path, length, trust, point);
}

TRK_INLINE void code_loose(number_coder *coder, strand_memory *m, const trk_frame *frame, trk_cluster *c)
{
    const uint32_t context = CONTEXTS_FLAGS + 9 + (m->last.flags >> CLUSTER_SADDLE_SHIFT > 0);
    c->flags = low_bits(code(coder, OF_FLAGS, context, c->flags), CLUSTER_FLAG_BITS);
    const uint32_t charge_class = code_charge(coder, m, false, c);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        code_width(coder, m, false, k, charge_class, c);
    code_anywhere(coder, frame, 0, c);
    code_gap(coder, m, c);
}

/* To decode, `c` starts as zeros. */
TRK_INLINE void code_cluster(number_coder *coder, strand_memory *m, bool on_track, trk_cluster *c)
{
    const uint32_t module =
        low_bits(on_track ? code_hops(coder, m, c->module) : code_skip(coder, m, c->module), CLUSTER_MODULE_BITS);
    c->module = module < m->frame_count ? module : 0;
    const trk_frame frame = m->frames[c->module];
    if (on_track)
        code_tracked(coder, m, &frame, c);
    else
        code_loose(coder, m, &frame, c);
    code_peak(coder, c);
    m->last = *c;
}
