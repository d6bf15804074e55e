/* hdf5io/tracks/writer.h: writes a tracks file. Every rank makes every call. Ranks on several nodes write collectively
 * through MPI-IO; on one node, ranks and threads write side by side. Compressed chunks all go through rank 0. The
 * caller puts the file's name before a message. */
#pragma once

#include "hdf5io/tracks/header.h"
#include "hdf5io/tracks/layout.h"

/* How ranks on one node write without compression. */
typedef enum { TRACKS_BY_PWRITE, TRACKS_BY_HDF5 } tracks_method;

/* Changes the speed and the file's size, never its values. */
typedef struct {
    bool compress;
    size_t chunk_bytes; /* 0 to choose from a dataset's expected size */
    size_t alignment;   /* of large chunks in the file */
    bool collective_metadata;
    bool large_attributes;    /* allow those of over 64 KiB, which take the format of HDF5 1.8 */
    const char *const *hints; /* KEY=VALUE, for MPI-IO */
    int hint_count;
    tracks_method method;
    int threads; /* this rank's cores */
} tracks_storage;

/* Consecutive events of one input. */
typedef struct {
    uint32_t input;
    uint64_t first_entry;
    uint64_t *ids;
    trk_results results;
} tracks_batch;

/* The group /run: what differs between runs of one job. */
typedef struct {
    double seconds;
    uint64_t ranks;
    const char *host, *device; /* of rank 0 */
} tracks_run;

typedef struct tracks_writer tracks_writer;

/* Replaces any file at `path`. All ranks get the same status. */
trk_status tracks_create(MPI_Comm ranks, const char *path, const tracks_header *header, const tracks_storage *storage,
                         const uint64_t expected_rows[TRK_TABLE_COUNT], tracks_writer **writer, trk_error *error);

/* False where the ranks could hang if another writer filled the disk while they close the file. */
bool tracks_can_share_disk(const tracks_writer *writer);

/* Appends each rank's batches, which may be none, in the order of the ranks. It takes h5_lock itself. The status is
 * this rank's alone: agree on it before the next call. */
trk_status tracks_append(tracks_writer *writer, const tracks_batch *batches, int count, trk_error *error);

/* In place of tracks_append: appends each rank's rows to one dataset of the layout.
 * Offsets are given without their last row. All ranks get the same status. */
trk_status tracks_append_rows(tracks_writer *writer, int dataset, uint64_t rows, const void *values, trk_error *error);
uint64_t tracks_chunk_rows(const tracks_writer *writer, int dataset);

/* This rank's part of the file's tally, for a caller of tracks_append_rows to add to. */
trk_tally *tracks_own_tally(tracks_writer *writer);

/* Both free the writer. After finishing, the file is closed and on the disk; after abandoning or a failure, removed. */
trk_status tracks_finish(tracks_writer *writer, bool complete, const tracks_run *run, trk_error *error);
void tracks_abandon(tracks_writer *writer);
