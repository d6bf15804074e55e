/* gpu/clustering/measure_cloud.h: turns each cluster of a gas module into a measurement. Its error grows with the
 * drift, with what a neighbour or an edge has cut off, and later with any width that its track does not explain. */
#pragma once

#include "gpu/clustering/measure.h"

typedef struct {
    measure_args clusters;
    const uint32_t *saddle; /* see split.h */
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

/* The share of a Gaussian cloud's variance that is left when it is cut off at this fraction of its peak. */
TRK_INLINE float variance_left(float cut)
{
    const float lowest = 1e-3f; /* keeps the logarithm finite */
    const float highest = 0.3f; /* beyond, too little of the cloud is left to correct its width */
    cut = clamp(cut, lowest, highest);
    return 1 + cut * rough_log(cut) / (1 - cut);
}

TRK_KERNEL void measure_cloud(const measure_cloud_args *a, uint32_t index)
{
    const float longest_cell = 4;                  /* in sigmas of the cloud, for a cell that can see it */
    const float per_saddle = 0.7f, at_edge = 0.3f; /* variance that a cut adds, over the cloud's */
    const float by_place = 0.015f;                 /* cells^2: how a width varies with the place in a cell */
    const float binning = 1.f / 12 + by_place;     /* what cells add to a width */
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
    const float *ends = g->clouds[m.module].variance;
    const float cloud =
        lerp_between(ends[0], ends[1], ((float)cell_channel(origin, 1) + 0.5f) / (float)sensor->channels[1]);
    const float saddle = bits_float(a->saddle[root]) / sum.peak;
    m.activation = sum.charge;
    m.is_cloud = true;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const int32_t channel = (int32_t)cell_channel(origin, k);
        const float mean = sum.first[k] / sum.charge, cell = square(sensor->pitch[k]);
        m.size[k] = (uint16_t)(sum.high[k] - sum.low[k] + 1);
        m.at_edge[k] = channel + sum.low[k] == 0 || channel + sum.high[k] + 1 == sensor->channels[k];
        m.variance[k] = square(sensor->sigma[k]);
        if (!sensor->measures[k])
            continue;
        m.local[k] = fmaf((float)channel + 0.5f + mean, sensor->pitch[k], sensor->corner[k]) + sensor->shift[k];
        if (cell > square(longest_cell) * cloud)
            continue;
        m.variance[k] *= 2 * cloud / (ends[0] + ends[1]);
        m.variance[k] += cloud * fmaf(per_saddle, saddle, m.at_edge[k] ? at_edge : 0);
        const float seen = fmaf(-mean, mean, sum.second[k] / sum.charge) * cell;
        m.broadening[k] = seen / variance_left(g->conditions[m.module].threshold / sum.peak) - cloud - cell * binning;
    }
    a->clusters.out.items[index] = m;
}
TRK_EACH(measure_cloud, SHAPE_LIGHT)
