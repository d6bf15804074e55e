/* gpu/clustering/measure.h: turns each cluster into a measurement. One thread sums a cluster's cells in sorted order,
 * so the sums are the same bits in every run. */
#pragma once

#include "gpu/clustering/cells.h"
#include "gpu/clustering/measurement.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    batch_input input;
    trk_cells cells;
    const uint32_t *root, *last;
    const uint32_t *roots_before; /* for each cell, which for a root is its measurement */
    uint32_t *first_cell;         /* of each measurement */
    trk_measurements out;
    uint32_t *links; /* out, on request: for each input cell, its measurement in the event */
} measure_args;

typedef measure_args list_roots_args, measure_cluster_args, offset_measurements_args, link_cell_args;

TRK_KERNEL void list_roots(const measure_args *a, uint32_t i)
{
    if (a->roots_before[i + 1] != a->roots_before[i])
        a->first_cell[a->roots_before[i]] = i;
}
TRK_EACH(list_roots, SHAPE_LIGHT)

TRK_KERNEL void offset_measurements(const measure_args *a, uint32_t event)
{
    a->out.event_offset[event] = a->roots_before[a->input.offset[event]];
}
TRK_EACH(offset_measurements, SHAPE_LIGHT)

/* A cluster along one axis, in channels from its root, which keeps the sums small. */
typedef struct {
    int32_t low, high;
    float at_low, at_high, moment;
} cluster_profile;

TRK_INLINE void profile_add(cluster_profile *p, int32_t channel, float activation)
{
    p->at_low = channel < p->low ? activation : channel == p->low ? p->at_low + activation : p->at_low;
    p->at_high = channel > p->high ? activation : channel == p->high ? p->at_high + activation : p->at_high;
    p->low = channel < p->low ? channel : p->low;
    p->high = channel > p->high ? channel : p->high;
    p->moment = fmaf((float)channel, activation, p->moment);
}

TRK_INLINE void profile_finish(const cluster_profile *p, const trk_sensor *sensor, int k, int32_t origin,
                               int32_t channels, trk_measurement *m)
{
    const float middle = 0.5f * (float)(p->low + p->high), ends = p->at_low + p->at_high;
    const float mean = m->activation > 0 ? p->moment / m->activation : middle;
    const float corner = sensor->fan != 0 ? -0.5f * (float)channels * sensor->pitch[k] : sensor->corner[k];
    const float start = fmaf((float)origin + 0.5f, sensor->pitch[k], corner) + sensor->shift[k];
    m->local[k] = sensor->measures[k] ? fmaf(mean, sensor->pitch[k], start) : 0;
    m->middle[k] = fmaf(middle, sensor->pitch[k], start);
    m->variance[k] = square(sensor->sigma[k]);
    m->balance[k] = ends > 0 ? (p->at_high - p->at_low) / ends : 0;
    m->size[k] = (uint16_t)(p->high - p->low + 1);
    m->at_edge[k] = origin + p->low == 0 || origin + p->high + 1 == channels;
}

/* From a fan's polar grid to u and v. A strip as long as its module is named by where it crosses v = 0. */
TRK_INLINE void unfold_fan(const trk_sensor *sensor, trk_measurement *m)
{
    const float arc = m->local[0], beyond = m->local[1], angle = arc * sensor->fan;
    const float aside = arc * sin_ratio(angle), sagitta = arc * angle * cos_remainder(angle), cosine = trk_cos(angle);
    m->local[0] = sensor->measures[1] ? aside * fan_spread(sensor, beyond) : aside / cosine;
    m->local[1] = sensor->measures[1] ? fmaf(beyond, cosine, -sagitta) : 0;
    m->middle[0] += m->local[0] - arc;
    m->middle[1] += m->local[1] - beyond;
}

TRK_KERNEL void measure_cluster(const measure_args *a, uint32_t index)
{
    const uint32_t root = a->first_cell[index], last = a->last[root];
    const uint64_t origin = a->cells.key[root];
    trk_measurement m;
    m.module = cell_slot(origin) % a->geometry.sensor_count;
    m.activation = 0;
    m.is_cloud = false;
    m.saddle = 0;
    cluster_profile profile[2] = {{0, 0, 0, 0, 0}, {0, 0, 0, 0, 0}};
    for (uint32_t i = root; i <= last; i++) {
        const uint64_t key = a->cells.key[i]; /* read beside the root, and not after it */
        const float activation = a->cells.activation[i];
        if (a->root[i] != root)
            continue;
        m.activation += activation;
        TRK_UNROLL
        for (int k = 0; k < 2; k++)
            profile_add(&profile[k], (int32_t)cell_channel(key, k) - (int32_t)cell_channel(origin, k), activation);
    }
    TRK_WHOLE(trk_sensor, sensor, &a->geometry.sensors[m.module]);
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        profile_finish(&profile[k], sensor, k, (int32_t)cell_channel(origin, k),
                       a->geometry.conditions[m.module].channels[k], &m);
    if (sensor->fan != 0)
        unfold_fan(sensor, &m);
    a->out.items[index] = m;
}
TRK_EACH(measure_cluster, SHAPE_LIGHT)

TRK_KERNEL void link_cell(const measure_args *a, uint32_t i)
{
    const batch_input *in = &a->input;
    const uint32_t event = owner_of(in->offset, in->events, i), end = in->offset[event + 1];
    const uint64_t key = cell_key(event * a->geometry.sensor_count + in->module[i], in->channel0[i], in->channel1[i]);
    const uint32_t cell = first_cell_from(a->cells.key, end, key);
    const bool kept = cell < end && a->cells.activation[cell] != CELL_DROPPED;
    a->links[i] = kept ? a->roots_before[a->root[cell]] - a->out.event_offset[event] : TRK_NONE;
}
TRK_EACH(link_cell, SHAPE_LIGHT)
