/* gpu/clustering/measure_cloud.h: turns each cluster of a gas module into a measurement. */
#pragma once

#include "gpu/clustering/cloud.h"
#include "gpu/clustering/measure.h"
#include "gpu/coding/numbers.h"

typedef struct {
    measure_args clusters;
    const uint32_t *saddle; /* see split.h */
    float *peak, *width;    /* out, on request: those columns of /measurements */
    trk_cluster *rounded;   /* out, if they are to be packed */
} measure_cloud_args;

/* Each pair is (u, v), in channels from the cluster's root. */
typedef struct {
    float charge, peak, first[2], second[2];
    int32_t low[2], high[2];
} cloud_moments;

TRK_INLINE cloud_moments sum_cloud(const measure_args *a, uint32_t root)
{
    cloud_moments sum;
    memset(&sum, 0, sizeof sum);
    for (uint32_t i = root, last = a->last[root]; i <= last; i++) {
        if (a->root[i] != root)
            continue;
        const float charge = most(a->cells.activation[i], 1e-20f);
        sum.charge += charge;
        sum.peak = most(charge, sum.peak);
        TRK_UNROLL
        for (int k = 0; k < 2; k++) {
            const int32_t channel =
                (int32_t)cell_channel(a->cells.key[i], k) - (int32_t)cell_channel(a->cells.key[root], k);
            sum.first[k] = fmaf((float)channel, charge, sum.first[k]);
            sum.second[k] = fmaf(square((float)channel), charge, sum.second[k]);
            sum.low[k] = channel < sum.low[k] ? channel : sum.low[k];
            sum.high[k] = channel > sum.high[k] ? channel : sum.high[k];
        }
    }
    return sum;
}

/* `mean` is in cells from `channel`. */
TRK_INLINE uint32_t rounded_position(int32_t channel, float mean, const cloud_moments *sum, int k)
{
    const float steps = clamp(mean, (float)sum->low[k], (float)sum->high[k]) * CLUSTER_STEPS;
    return (uint32_t)(channel * CLUSTER_STEPS + CLUSTER_STEPS / 2 + (int32_t)floorf(steps + 0.5f));
}

TRK_KERNEL void measure_cloud(const measure_cloud_args *a, uint32_t index)
{
    const trk_geometry *g = &a->clusters.geometry;
    const uint32_t root = a->clusters.first_cell[index];
    const uint64_t origin = a->clusters.cells.key[root];
    if (!cell_is_gas(g, origin))
        return;
    trk_measurement m;
    memset(&m, 0, sizeof m);
    m.module = cell_slot(origin) % g->sensor_count;
    const trk_sensor *sensor = &g->sensors[m.module];
    const cloud_moments sum = sum_cloud(&a->clusters, root);
    const float point = point_variance(g, m.module, (float)cell_channel(origin, 1) + 0.5f);
    const float saddle = bits_float(a->saddle[root]) / sum.peak;
    m.activation = sum.charge;
    m.is_cloud = true;
    m.saddle = saddle_level(saddle);
    trk_cluster rounded = {m.module, {0, 0}, rounded_charge(sum.charge), rounded_charge(sum.peak), {0, 0}, 0};
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const int32_t channel = (int32_t)cell_channel(origin, k);
        const float mean = sum.first[k] / sum.charge, seen = fmaf(-mean, mean, sum.second[k] / sum.charge);
        m.size[k] = (uint16_t)(sum.high[k] - sum.low[k] + 1);
        m.at_edge[k] = channel + sum.low[k] == 0 || channel + sum.high[k] + 1 == g->conditions[m.module].channels[k];
        if (sensor->measures[k])
            m.local[k] = fmaf((float)channel + 0.5f + mean, sensor->pitch[k], sensor->corner[k]) + sensor->shift[k];
        m.variance[k] = position_variance(g, m.module, k, point, saddle, m.at_edge[k]);
        m.broadening[k] = broadening_of(g, m.module, k, point, seen, sum.peak);
        if (a->width)
            a->width[2 * (size_t)index + k] = sqrtf(most(seen, 0));
        if (a->rounded) {
            rounded.position[k] = rounded_position(channel, mean, &sum, k);
            rounded.width[k] = m.size[k] > 1 ? rounded_width(sqrtf(most(seen, 0))) : 0;
        }
    }
    a->clusters.out.items[index] = m;
    rounded.flags = flags_of(&m);
    if (a->peak)
        a->peak[index] = sum.peak;
    if (a->rounded)
        a->rounded[index] = rounded;
}
TRK_EACH(measure_cloud, SHAPE_LIGHT)
