/* hdf5io/events/packing.h: one event's cells to and from their packed form, in memory. Any thread may call these. */
#pragma once

#include "model/events.h"
#include "model/packed.h"

/* Returns the number of words, for which `words` has the room that PACKED_MOST_WORDS says. They follow from the event's
 * cells alone. */
uint32_t pack_event(const trk_events *events, uint32_t event, uint32_t *words);

/* Decodes the event's first `tiles` tiles into the rows of `out` from `first_row` on. Fails if one is damaged. */
trk_status unpack_event(const packed_event *event, uint32_t tiles, const unpacked_cells *out, size_t first_row,
                        trk_error *error);
