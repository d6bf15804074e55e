/* hdf5io/events/growing.h: a dataset of an events file that all ranks append to, with room on the disk taken first.
 * Both calls are collective, and give all ranks the same status. */
#pragma once

#include "hdf5io/h5/write.h"
#include "hdf5io/tracks/access.h"

/* Few chunks keep the file quick to open for direct reads; the unused part of the last one is wasted. */
enum { CHUNKS_WANTED = 32 };

typedef struct {
    h5_column column;
    uint64_t chunk_rows;
} growing_column;

trk_status growing_create(const tracks_access *access, const char *path, hid_t type, size_t width, double expected_rows,
                          growing_column *target, trk_error *error);
trk_status growing_append(tracks_access *access, growing_column *target, h5_share share, const void *values,
                          trk_error *error);
