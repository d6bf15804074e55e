/* gpu/clustering/columns.h: writes /measurements. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/cloud.h"
#include "gpu/runtime/launch.h"

typedef struct {
    const trk_measurement *measurements;
    trk_results out;
} write_measurement_args;

TRK_KERNEL void write_measurement(const write_measurement_args *a, uint32_t i)
{
    const trk_measurement *m = &a->measurements[i];
    a->out.measurements_module[i] = m->module;
    copy_floats(a->out.measurements_local, i, m->local, 2);
    copy_floats(a->out.measurements_variance, i, m->variance, 2);
    a->out.measurements_charge[i] = m->activation > 0 ? m->activation : bits_float(TRK_NONE);
    a->out.measurements_flags[i] = flags_of(m);
    for (size_t k = 0; k < 2; k++)
        a->out.measurements_size[2 * (size_t)i + k] = m->size[k];
}
TRK_EACH(write_measurement, SHAPE_LIGHT)
