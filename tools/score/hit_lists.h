/* tools/score/hit_lists.h: takes from the events files what another program's tracks file leaves unsaid. */
#pragma once

#include "hdf5io/events/file.h"
#include "hdf5io/tracks/reader.h"
#include "tools/score/pairing.h"

/* Gives an index without inputs its `input`, `entry` and `input_count`: the events follow each other in the files. The
 * caller frees the two arrays, also after a failure. */
trk_status hit_lists_find_events(const pairing *files, tracks_index *index, trk_error *error);

/* Gives each hit the module and the position of its measurement. */
trk_status hit_lists_place(events_reader *events, uint64_t entry, trk_results *tracks, trk_error *error);
