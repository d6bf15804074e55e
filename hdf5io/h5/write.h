/* hdf5io/h5/write.h: collective writing. Every rank makes every call, also one with no rows. A call that fails still
 * makes all its collective steps and returns this rank's status: pass that through h5_agree before branching on it.
 * The file may use the MPI-IO driver, or the default one if there is a single rank. */
#pragma once

#include "hdf5io/h5/file.h"

#include <mpi.h>

/* Gives every rank the status and message of the lowest rank that failed. */
trk_status h5_agree(MPI_Comm ranks, trk_status status, trk_error *error);

/* Ends all ranks from this one, without their agreement. Print the cause first. */
void h5_abort(MPI_Comm ranks, trk_status status);

/* Whether, from now on, each rank makes its own MPI-IO calls. Collective ones hang if the disk is full for one rank. */
void h5_write_individually(bool individually);

/* For a file that one process writes, or adds to. */
trk_status h5_open_to_write(const char *path, bool creates, hid_t *file, trk_error *error);
trk_status h5_close_written(hid_t file, trk_error *error);

/* How the rows of one append are spread over the ranks. One share serves all the columns of a table. */
typedef struct {
    uint64_t mine;
    uint64_t before; /* of the lower ranks together */
    uint64_t total;
    uint64_t most; /* of any one rank */
} h5_share;

h5_share h5_share_rows(MPI_Comm ranks, uint64_t mine);

/* A dataset that grows at its end. Zeroed, it counts as closed. */
typedef struct {
    hid_t id, type;
    char path[96];
    uint64_t rows;
    size_t width;
    bool collective;
} h5_column;

typedef struct {
    uint64_t chunk_rows;
    bool compressed; /* with shuffle and gzip; then h5_compressor appends */
    bool early;      /* give chunks their place in the file as the dataset grows, not as they are written */
} h5_storage;

/* Creates the groups on the way. A width of 1 gives one dimension, any other two. */
trk_status h5_column_create(hid_t file, const char *path, hid_t type, size_t width, h5_storage storage,
                            h5_column *column, trk_error *error);

/* The same for any shape and storage, of the column's `type`. It takes over `space` and `properties`. */
trk_status h5_column_create_as(hid_t file, const char *path, hid_t space, hid_t properties, h5_column *column,
                               trk_error *error);

trk_status h5_column_resize(const h5_column *column, uint64_t rows, trk_error *error);

/* Appends each rank's rows in the order of the ranks, in transfers of at most h5_max_transfer() bytes. */
trk_status h5_column_append(h5_column *column, h5_share share, const void *values, trk_error *error);

/* A close can fail, as it writes what HDF5 has cached. */
trk_status h5_column_close(h5_column *column, trk_error *error);

/* Writes a contiguous dataset from rank 0's `values`. All ranks give the same shape. */
trk_status h5_write_all(MPI_Comm ranks, hid_t file, const char *path, hid_t type, int dimensions, const hsize_t *shape,
                        const void *values, trk_error *error);

/* The same for rows of `width` numbers, where a width of 1 gives one dimension. All ranks get the same status. */
trk_status h5_write_table(MPI_Comm ranks, hid_t file, const char *path, hid_t type, hsize_t rows, hsize_t width,
                          const void *values, trk_error *error);
