/* gpu/clustering/cloud.h: what a gas cluster's shape says of its position's error, whether the cluster was measured
 * here or came packed. The error grows with the drift, with what a neighbour or an edge has cut off, and later with any
 * width that its track does not explain. */
#pragma once

#include "gpu/clustering/measurement.h"
#include "gpu/geometry/geometry.h"
#include "model/clusters.h"

/* Of a point's charge, at this many cells along v. */
TRK_INLINE float point_variance(const trk_geometry *g, uint32_t module, float cells)
{
    const float *ends = g->clouds[module].variance;
    return lerp_between(ends[0], ends[1], cells / (float)g->conditions[module].channels[1]);
}

TRK_INLINE bool cells_see_cloud(const trk_sensor *sensor, int k, float point)
{
    const float longest_cell = 4; /* in sigmas of the cloud */
    return sensor->measures[k] && square(sensor->pitch[k]) <= square(longest_cell) * point;
}

/* `saddle` is the highest charge at its border with another cluster, over its peak. */
TRK_INLINE float position_variance(const trk_geometry *g, uint32_t module, int k, float point, float saddle,
                                   bool is_at_edge)
{
    const float per_saddle = 0.7f, at_edge = 0.3f; /* variance that a cut adds, over the cloud's */
    const trk_sensor *sensor = &g->sensors[module];
    const float *ends = g->clouds[module].variance;
    if (!cells_see_cloud(sensor, k, point))
        return square(sensor->sigma[k]);
    return square(sensor->sigma[k]) * (2 * point / (ends[0] + ends[1])) +
           point * fmaf(per_saddle, saddle, is_at_edge ? at_edge : 0);
}

/* The share of a Gaussian cloud's variance that is left when it is cut off at this fraction of its peak. */
TRK_INLINE float variance_left(float cut)
{
    const float lowest = 1e-3f; /* keeps the logarithm finite */
    const float highest = 0.3f; /* beyond, too little of the cloud is left to correct its width */
    cut = clamp(cut, lowest, highest);
    return 1 + cut * rough_log(cut) / (1 - cut);
}

/* `seen` is the variance of its charge, in cells^2. */
TRK_INLINE float broadening_of(const trk_geometry *g, uint32_t module, int k, float point, float seen, float peak)
{
    const float by_place = 0.015f;             /* cells^2: how a width varies with the place in a cell */
    const float binning = 1.f / 12 + by_place; /* what cells add to a width */
    const float cell = square(g->sensors[module].pitch[k]);
    if (!cells_see_cloud(&g->sensors[module], k, point))
        return 0;
    return seen * cell / variance_left(g->conditions[module].threshold / peak) - point - cell * binning;
}

/* 0 without a neighbour, and then a level for each third. */
TRK_INLINE uint8_t saddle_level(float saddle)
{
    return saddle > 0 ? (uint8_t)(1 + bin_of(saddle * (CLUSTER_SADDLE_LEVELS - 1), CLUSTER_SADDLE_LEVELS - 1)) : 0;
}

/* The mean of that level's saddles, among which low ones are commoner. */
TRK_INLINE float saddle_at(uint32_t level)
{
    return level > 0 ? ((float)level - 0.62f) / (CLUSTER_SADDLE_LEVELS - 1) : 0;
}

TRK_INLINE uint8_t flags_of(const trk_measurement *m)
{
    return (uint8_t)(m->at_edge[0] | m->at_edge[1] << 1 | m->saddle << CLUSTER_SADDLE_SHIFT);
}
