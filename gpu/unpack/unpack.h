/* gpu/unpack/unpack.h: turns the batch's packed cells into its plain columns. */
#pragma once

#include "gpu/batch.h"
#include "gpu/runtime/launch.h"
#include "gpu/unpack/tile.h"

typedef struct {
    batch_input input; /* its columns are out */
    uint32_t *faults;  /* out */
} unpack_tile_args;

/* Good cells, so that the event's status names the damage and not a fault of theirs. */
TRK_INLINE void fill_in_cells(const batch_input *in, uint32_t first, uint32_t count)
{
    FOR_LANES (i, first, first + count) {
        in->module[i] = 0;
        in->channel0[i] = in->channel1[i] = 0;
        in->activation[i] = 1;
    }
}

TRK_KERNEL void unpack_tile(const unpack_tile_args *a, uint32_t slot)
{
    const batch_input *in = &a->input;
    const uint32_t event = owner_of_piece(in->offset, in->events, PACKED_TILE_CELLS, slot);
    const uint32_t index = slot - first_piece(in->offset, event, PACKED_TILE_CELLS);
    const uint32_t first_word = in->packed_offset[event], first_row = in->offset[event];
    const packed_event packed = {in->packed + first_word, in->packed_offset[event + 1] - first_word,
                                 in->offset[event + 1] - first_row};
    if (index >= PACKED_TILES(packed.cells))
        return;
    const packed_tile tile = tile_of(&packed, index);
    const unpacked_cells out = {in->module, in->channel0, in->channel1, (uint32_t *)in->activation};
    if (tile_is_sound(&tile)) {
        decode_tile(&tile, &out, first_row);
        return;
    }
    fill_in_cells(in, first_row + tile.first_cell, tile.cells);
    if (TRK_LANE == 0)
        atomic_min(&a->faults[event], TRK_EVENT_DAMAGED);
}
TRK_EACH_GROUP(unpack_tile, SHAPE_MODULE)
