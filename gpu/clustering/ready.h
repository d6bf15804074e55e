/* gpu/clustering/ready.h: checks and takes over measurements that come already clustered, in their own order. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/cloud.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    batch_input input;
    trk_measurement *out;
    uint32_t *faults;    /* out */
    float *peak, *width; /* out, on request: those columns of /measurements */
    float added_variance;
} take_measurement_args;

/* An optional column's value, or 0 where it gives none. */
TRK_INLINE float known_value(const float *column, size_t place)
{
    return column && column[place] > 0 && column[place] < INFINITY ? column[place] : 0;
}

TRK_INLINE void take_cloud(const take_measurement_args *a, uint32_t i, trk_measurement *m)
{
    const batch_input *in = &a->input;
    const trk_sensor *sensor = &a->geometry.sensors[m->module];
    const float point = point_variance(&a->geometry, m->module, (m->local[1] - sensor->corner[1]) / sensor->pitch[1]);
    const float peak = known_value(in->peak, i);
    const uint32_t flags = in->flags ? in->flags[i] : 0;
    m->is_cloud = in->width != NULL;
    m->saddle = (uint8_t)((flags >> CLUSTER_SADDLE_SHIFT) % CLUSTER_SADDLE_LEVELS);
    if (a->peak && peak > 0)
        a->peak[i] = peak;
    for (int k = 0; k < 2; k++) {
        const float width = least(known_value(in->width, 2 * (size_t)i + k), TRK_MAX_CHANNELS);
        m->at_edge[k] = flags >> k & 1;
        m->broadening[k] = broadening_of(&a->geometry, m->module, k, point, square(width), peak > 0 ? peak : INFINITY);
        if (a->width && in->width)
            a->width[2 * (size_t)i + k] = width;
    }
}

TRK_KERNEL void take_measurement(const take_measurement_args *a, uint32_t i)
{
    const float farthest = 2; /* half-widths of its module: alignment may push one over the edge, but not so far */
    const batch_input *in = &a->input;
    uint32_t fault = in->module[i] < a->geometry.sensor_count ? TRK_NONE : TRK_EVENT_BAD_MODULE;
    trk_measurement m;
    memset(&m, 0, sizeof m);
    m.module = fault == TRK_NONE ? in->module[i] : 0;
    const trk_sensor *sensor = &a->geometry.sensors[m.module];
    for (int k = 0; k < 2; k++) {
        m.local[k] = sensor->measures[k] ? in->local[2 * (size_t)i + k] : 0;
        m.variance[k] = sensor->measures[k] ? in->variance[2 * (size_t)i + k] : square(sensor->sigma[k]);
        if (!(fabsf(m.local[k]) <= fabsf(sensor->shift[k]) - farthest * sensor->corner[k]))
            fault = least_u32(fault, TRK_EVENT_BAD_CHANNEL);
        if (!(m.variance[k] > 0 && m.variance[k] < INFINITY))
            fault = least_u32(fault, TRK_EVENT_BAD_VALUE);
        m.variance[k] += sensor->measures[k] ? a->added_variance : 0;
    }
    m.activation = known_value(in->charge, i);
    if (is_gas(&a->geometry.clouds[m.module]))
        take_cloud(a, i, &m);
    if (fault != TRK_NONE)
        atomic_min(&a->faults[owner_of(in->offset, in->events, i)], fault);
    a->out[i] = m;
}
TRK_EACH(take_measurement, SHAPE_LIGHT)
