/* gpu/clustering/ready.h: checks and takes over measurements that come already clustered, in their own order. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    batch_input input;
    trk_measurement *out;
    uint32_t *faults; /* out */
} take_measurement_args;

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
        if (!(fabsf(m.local[k]) <= -farthest * sensor->corner[k]))
            fault = least_u32(fault, TRK_EVENT_BAD_CHANNEL);
        if (!(m.variance[k] > 0 && m.variance[k] < INFINITY))
            fault = least_u32(fault, TRK_EVENT_BAD_VALUE);
    }
    if (fault != TRK_NONE)
        atomic_min(&a->faults[owner_of(in->offset, in->events, i)], fault);
    a->out[i] = m;
}
TRK_EACH(take_measurement, SHAPE_LIGHT)
