/* gpu/collect/columns.h: writes /seeds, and what /events says of each event as a whole. */
#pragma once

#include "gpu/batch.h"
#include "gpu/collect/store.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_store store;
    trk_results out;
} write_seed_args;

TRK_KERNEL void write_seed(const write_seed_args *a, uint32_t i)
{
    const stored_seed *seed = &a->store.seeds[i];
    const size_t row = final_place(&a->store.seed_index, seed->place);
    for (size_t k = 0; k < TRK_SEED_HITS; k++)
        a->out.seeds_measurements[row * TRK_SEED_HITS + k] = seed->measurements[k];
    a->out.seeds_pass[row] = (uint8_t)(seed->place.group % a->store.passes);
    a->out.seeds_fate[row] = (uint8_t)seed->fate;
}
TRK_EACH(write_seed, SHAPE_LIGHT)

typedef struct {
    const reached_bounds *limited;
    trk_results out;
} write_event_args;

/* The host gives a bad event its status. */
TRK_KERNEL void write_event(const write_event_args *a, uint32_t event)
{
    a->out.events_status[event] = TRK_EVENT_GOOD;
    uint32_t limited = 0;
    for (int bound = 0; bound < TRK_BOUND_COUNT; bound++)
        limited |= (uint32_t)a->limited[event].reached[bound] << bound;
    a->out.events_limited[event] = limited;
}
TRK_EACH(write_event, SHAPE_LIGHT)
