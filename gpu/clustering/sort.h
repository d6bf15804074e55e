/* gpu/clustering/sort.h: checks the cells and, unless they already are, sorts them: by counting into modules, then
 * within each. Repeated cells sort by activation, so that their sum does not depend on the input's order. */
#pragma once

#include "gpu/clustering/cells.h"
#include "gpu/runtime/group_sort.h"
#include "gpu/runtime/launch.h"

/* Sorted input leaves these at 0, so that the sort's launches cover nothing. */
typedef struct {
    uint32_t cells, slots;
} sort_work;

typedef struct {
    trk_geometry geometry;
    batch_input input;
    trk_cells cells;  /* out */
    uint32_t *faults; /* out */
    sort_work *work;  /* out */
} key_cells_args;

TRK_INLINE bool cell_is_blank(const batch_input *in, uint32_t i)
{
    return in->activation[i] == 0 && (in->module[i] | in->channel0[i] | in->channel1[i]) == 0;
}

TRK_INLINE uint64_t input_key(const batch_input *in, uint32_t i)
{
    return cell_key(in->module[i], in->channel0[i], in->channel1[i]);
}

/* The sum of two has no order, so only a cell that comes three times needs its activations to rise. */
TRK_INLINE bool cell_follows_in_order(const batch_input *in, uint32_t event, uint32_t i)
{
    const uint64_t before = input_key(in, i - 1), own = input_key(in, i);
    if (before != own || in->activation[i - 1] <= in->activation[i])
        return before <= own;
    return (i - 1 == in->offset[event] || input_key(in, i - 2) != own) &&
           (i + 1 == in->offset[event + 1] || input_key(in, i + 1) != own);
}

TRK_KERNEL void key_cells(const key_cells_args *a, uint32_t i)
{
    const batch_input *in = &a->input;
    const uint32_t event = owner_of(in->offset, in->events, i), first_slot = event * a->geometry.sensor_count;
    const uint32_t module = in->module[i], channel0 = in->channel0[i], channel1 = in->channel1[i];
    const float activation = in->activation[i];
    uint32_t fault = activation >= 0 && activation < INFINITY ? TRK_EVENT_GOOD : TRK_EVENT_BAD_VALUE;
    if (cell_is_blank(in, i) && i > in->offset[event] && cell_is_blank(in, i - 1)) /* room that nobody filled */
        fault = TRK_EVENT_BAD_VALUE;
    if (module >= a->geometry.sensor_count)
        fault = TRK_EVENT_BAD_MODULE;
    else if (channel0 >= a->geometry.conditions[module].channels[0] ||
             channel1 >= a->geometry.conditions[module].channels[1])
        fault = TRK_EVENT_BAD_CHANNEL;
    if (fault)
        atomic_min(&a->faults[event], fault);
    a->cells.key[i] = fault ? cell_key(first_slot, 0, 0) : cell_key(first_slot + module, channel0, channel1);
    a->cells.activation[i] = fault ? 0 : fabsf(activation); /* -0 would sort last */
    if (fault || (i > in->offset[event] && !cell_follows_in_order(in, event, i))) {
        a->work->cells = in->offset[in->events];
        a->work->slots = in->events * a->geometry.sensor_count;
    }
}
TRK_EACH(key_cells, SHAPE_LIGHT)

typedef struct {
    trk_cells cells;       /* in, and in the end out */
    uint32_t *slot_offset; /* zeroed; counts, until they are scanned */
    uint32_t *rank;        /* of each cell in its slot, by arrival */
    uint64_t *packed;      /* channels and activation, grouped by slot */
} sort_args;

typedef sort_args count_slots_args, scatter_cells_args, sort_slot_args;

TRK_KERNEL void count_slots(const sort_args *a, uint32_t i)
{
    a->rank[i] = atomic_add(&a->slot_offset[cell_slot(a->cells.key[i])], 1);
}
TRK_EACH(count_slots, SHAPE_LIGHT)

TRK_KERNEL void scatter_cells(const sort_args *a, uint32_t i)
{
    const uint64_t key = a->cells.key[i];
    a->packed[a->slot_offset[cell_slot(key)] + a->rank[i]] = key << 32 | float_bits(a->cells.activation[i]);
}
TRK_EACH(scatter_cells, SHAPE_LIGHT)

TRK_KERNEL void sort_slot(const sort_args *a, uint32_t slot)
{
    const uint32_t begin = a->slot_offset[slot], end = a->slot_offset[slot + 1];
    group_sort(a->packed + begin, end - begin);
    FOR_LANES (i, begin, end) {
        a->cells.key[i] = (uint64_t)slot << 32 | a->packed[i] >> 32;
        a->cells.activation[i] = bits_float((uint32_t)a->packed[i]);
    }
}
TRK_EACH_GROUP(sort_slot, SHAPE_MODULE)
