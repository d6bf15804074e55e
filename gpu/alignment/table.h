/* gpu/alignment/table.h: the normal equations on the device. All streams add to one table, which outlasts their
 * batches. Timing decides where a pair's block lies, but not what it holds. */
#pragma once

#include "gpu/runtime/portable.h"
#include "model/alignment.h"

#include <math.h>

typedef struct alignment_table {
    float *constants;         /* [module][TRK_CONSTANTS]: those that the geometry already has */
    trk_module_sums *modules; /* zeroed, like the next two */
    uint32_t *pair_count;     /* beyond the capacity if blocks were lost */
    uint32_t *slots;          /* a hash table of the pairs' places, each plus one; twice the capacity */
    trk_pair_sums *pairs;
    uint32_t module_count, pair_capacity;
} alignment_table;

#define SLOT_BEING_FILLED UINT32_MAX

TRK_INLINE void add_in_steps(int64_t *sum, double value)
{
    shared_add64(sum, (int64_t)llrint(value * TRK_ALIGN_STEPS));
}

/* Returns what the slot holds from now on, which is 0 again if the table is full. */
TRK_INLINE uint32_t open_pair(const alignment_table *table, uint32_t *slot, uint32_t row, uint32_t column)
{
    const uint32_t place = shared_add(table->pair_count, 1), held = place < table->pair_capacity ? place + 1 : 0;
    if (held) {
        trk_pair_sums *pair = &table->pairs[place];
        memset(pair, 0, sizeof *pair);
        pair->row = row;
        pair->column = column;
    }
    shared_publish(slot, held);
    return held;
}

/* NULL if the table is full. */
TRK_INLINE trk_pair_sums *pair_of(const alignment_table *table, uint32_t row, uint32_t column)
{
    const uint32_t slots = 2 * table->pair_capacity;
    const uint64_t mixed = ((uint64_t)row << 32 | column) * 0x9e3779b97f4a7c15ULL;
    uint32_t slot = (uint32_t)((mixed >> 32) * slots >> 32);
    for (;;) {
        uint32_t held = shared_read(&table->slots[slot]);
        if (held == 0 && shared_read(table->pair_count) > table->pair_capacity)
            return NULL;
        if (held == 0 && shared_claim(&table->slots[slot], SLOT_BEING_FILLED))
            held = open_pair(table, &table->slots[slot], row, column);
        if (held == 0 || held == SLOT_BEING_FILLED)
            continue;
        trk_pair_sums *pair = &table->pairs[held - 1];
        if (pair->row == row && pair->column == column)
            return pair;
        slot = slot + 1 < slots ? slot + 1 : 0;
    }
}
