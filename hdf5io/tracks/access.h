/* hdf5io/tracks/access.h: the file under a tracks writer, with the file system's settings. All calls are collective,
 * and give all ranks the same status. */
#pragma once

#include "hdf5io/tracks/writer.h"

#include <limits.h>

typedef struct {
    MPI_Comm ranks;
    int rank, rank_count;
    bool one_node, can_reserve;
    bool in_memory; /* on tmpfs, and its pages are not taken by reserving */
    char path[PATH_MAX];
    hid_t file;
    int descriptor;    /* beside HDF5's own */
    uint64_t reserved; /* the disk has room for the file up to here */
} tracks_access;

trk_status tracks_access_create(MPI_Comm ranks, const char *path, const tracks_storage *storage, tracks_access *access,
                                trk_error *error);

/* Fails unless the file can grow by `bytes` more. Open MPI's own I/O layer reports success for a write that found the
 * disk full, so this goes before every write of several ranks. HDF5 does not tell a parallel file's size: the caller
 * gives an upper bound, and closing returns what was not needed. */
trk_status tracks_access_reserve(tracks_access *access, uint64_t bytes, trk_error *error);

/* Waits until every rank's part is on the disk. After a failure the file is removed. */
trk_status tracks_access_close(tracks_access *access, trk_error *error);

/* Removes the file; its datasets must not be used or closed afterwards. It takes no room on the disk. With several
 * ranks, the program must end without HDF5's clean-up. */
void tracks_access_abandon(tracks_access *access);
