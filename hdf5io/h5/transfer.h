/* hdf5io/h5/transfer.h: fills contiguous datasets of a closed file with rows from other files, by all ranks' threads
 * and without an MPI call. The ranks divide the file by address, so that no two hosts write to one page. */
#pragma once

#include "hdf5io/h5/checksum.h"
#include "hdf5io/h5/records.h"

#include <stdatomic.h>

/* Rows of one dataset, in the native form of its type. It holds no pointer, so that it can be broadcast. */
typedef struct {
    char dataset[RECORD_PATH_SIZE];
    uint64_t file; /* among the sources */
    uint64_t first, rows, row_bytes;
    uint64_t address; /* in the output */
} h5_transfer;

/* Zeroed, it is empty. */
typedef struct {
    h5_transfer *items;
    size_t count;
} h5_transfer_list;

trk_status h5_transfer_add(h5_transfer_list *list, h5_transfer transfer, trk_error *error);

/* Makes a dataset, and the groups on the way, with room for values that are still to be transferred. */
trk_status h5_transfer_make_room(hid_t file, const char *path, hid_t type, int dimensions, const hsize_t *shape,
                                 uint64_t *address, trk_error *error);

typedef struct {
    h5_transfer_list list;
    const char *const *sources;
    const char *path, *name; /* of the output: the file to write, and what messages call it */
    int rank, rank_count, threads;
    h5_checksum *sums; /* NULL, or one for each transfer, to which this rank adds its rows */
    bool (*should_stop)(void);
    atomic_bool cancelled;
} h5_transfer_job;

/* Writes this rank's part, and waits until it is on the disk. Any thread may call it, without h5_lock. Messages name
 * the file. */
trk_status h5_transfer_run(h5_transfer_job *job, trk_error *error);
