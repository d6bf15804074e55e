/* gpu/coding/shape.h: codes a cluster's charges and widths, which resemble those before it on its track. The constants
 * gave the fewest bits on simulated heavy-ion events, and are now part of the format. */
#pragma once

#include "gpu/coding/contexts.h"

TRK_INLINE bool is_at_edge(const trk_cluster *c)
{
    return low_bits(c->flags, CLUSTER_SADDLE_SHIFT) > 0;
}

/* 2 at an edge, or else 1 if it was split, or else 0. */
TRK_INLINE uint32_t cut_of(const trk_cluster *c)
{
    return is_at_edge(c) ? 2 : c->flags > 0;
}

/* Returns a class for how far it is above the usual. */
TRK_INLINE uint32_t code_charge(number_coder *coder, strand_memory *m, bool on_track, trk_cluster *c)
{
    const int32_t memory = 16;
    const uint32_t context = !on_track ? cut_of(c) : m->seen < 3 ? 3 + (uint32_t)m->seen : 6 + (c->flags > 0);
    c->charge = code_near(coder, OF_CHARGE, CONTEXTS_CHARGE + context, c->charge,
                          (uint32_t)(m->charge + MEAN_ONE / 2) / MEAN_ONE, CLUSTER_CHARGE_BITS);
    const int32_t excess = (int32_t)c->charge * MEAN_ONE - m->charge;
    m->seen += m->seen < memory;
    add_to_mean(&m->charge, (int32_t)c->charge, m->seen);
    return class_of((excess + 240) / 80, 0, 6);
}

/* More charge lifts more of a cloud over the threshold. Returns a class for how far it is wider than usual. */
TRK_INLINE uint32_t code_width(number_coder *coder, strand_memory *m, bool on_track, int k, uint32_t charge_class,
                               trk_cluster *c)
{
    const int32_t memory = 4;
    const bool is_first = m->seen == 1, after_one_cell = !is_first && m->last.width[1] == 0;
    const uint32_t usual = after_one_cell ? 9 : is_first || !on_track ? 8 : class_of(m->width[k] / 10, 18, 8);
    const uint32_t context = CONTEXTS_WIDTH + CONTEXTS_A_WIDTH * k + 6 * usual + charge_class;
    c->width[k] = low_bits(code(coder, OF_WIDTHS + k, context, c->width[k]), CLUSTER_WIDTH_BITS);
    const int32_t excess = (int32_t)c->width[k] * MEAN_ONE - m->width[k];
    if (c->width[k] > 0 || is_first)
        add_to_mean(&m->width[k], (int32_t)c->width[k], m->seen < memory ? m->seen : memory);
    return class_of((excess + 36) / 24, 0, 4);
}

/* The wider a cloud, and the further its middle from a cell's, the less of its charge is in the highest cell. */
TRK_INLINE void code_peak(number_coder *coder, trk_cluster *c)
{
    int32_t spread = 0;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const int32_t aside = (int32_t)(c->position[k] % CLUSTER_STEPS) - CLUSTER_STEPS / 2;
        const int32_t width = (int32_t)c->width[k];
        spread += width > 9 ? 33 * (width - 9) + 10 * aside * aside / (width * width) : 4 * width;
    }
    const uint32_t context = CONTEXTS_PEAK + class_of(spread / 16, 0, PEAK_CLASSES);
    const uint32_t below = code(coder, OF_PEAK, context, low_bits(c->charge - c->peak, CLUSTER_CHARGE_BITS));
    c->peak = low_bits(c->charge - below, CLUSTER_CHARGE_BITS);
}
