/* hdf5io/given_reader.h: reads tracks to extend or refit: a tracks file, or the few datasets of one that another
 * program has written. Every message names the file. One thread at a time makes all calls. */
#pragma once

#include "hdf5io/events_file.h"

typedef struct given_reader given_reader;

trk_status given_open(const char *path, given_reader **reader, trk_error *error);
void given_close(given_reader *reader);
bool given_has_hits(const given_reader *reader);

/* Reads the tracks of `count` events of an events file, from its row `first`. They last until the next call. */
trk_status given_read(given_reader *reader, const events_index *events, uint64_t first, uint32_t count,
                      trk_given_tracks *tracks, trk_error *error);
