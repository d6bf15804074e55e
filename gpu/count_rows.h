/* gpu/count_rows.h: turns each event's offset into a table of the results into its count. */
#pragma once

#include "gpu/runtime/launch.h"

typedef struct {
    uint32_t events;
    const uint32_t *offsets;
    uint32_t stride;
    uint32_t *counts, *rows; /* out: by event, and of all */
} count_rows_args;

TRK_KERNEL void count_rows(const count_rows_args *a, uint32_t event)
{
    const uint32_t begin = a->offsets[event * a->stride], end = a->offsets[(event + 1) * a->stride];
    a->counts[event] = end - begin;
    if (event + 1 == a->events)
        *a->rows = end;
}
TRK_EACH(count_rows, SHAPE_LIGHT)
