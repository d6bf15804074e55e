/* gpu/capacity.h: stops a batch before a buffer overflows, and records what it would have needed. */
#pragma once

#include "gpu/batch.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_count need;
    trk_buffer buffer;
    batch_control *control; /* out */
} check_capacity_args;

TRK_KERNEL void check_capacity(const check_capacity_args *a, uint32_t only)
{
    (void)only;
    if (*a->need.value <= a->need.capacity)
        return;
    a->control->buffer = a->buffer;
    a->control->needed = *a->need.value;
    a->control->halted = 1;
}
TRK_EACH(check_capacity, SHAPE_LIGHT)
