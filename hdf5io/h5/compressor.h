/* hdf5io/h5/compressor.h: appends to datasets with shuffle and gzip. All ranks' threads deflate whole chunks. Ranks
 * could not write those side by side past HDF5, so rank 0 alone has the file open, and writes them. Every rank makes
 * every call, and all get the same status. */
#pragma once

#include "hdf5io/h5/checksum.h"
#include "hdf5io/h5/write.h"

typedef struct h5_compressor h5_compressor;

typedef struct {
    h5_column *column; /* open on rank 0; elsewhere it has only its type and width */
    uint64_t chunk_rows;
    h5_checksum *sum; /* gets the rows that this rank deflates */
} h5_compressed;

trk_status h5_compressor_create(MPI_Comm ranks, const h5_compressed *datasets, int count, h5_compressor **compressor,
                                trk_error *error);
void h5_compressor_destroy(h5_compressor *compressor);

/* At most once for each dataset before a flush, until which `values` must stay as they are. */
void h5_compressor_append(h5_compressor *compressor, int index, h5_share share, const void *values);

/* In place of an append, once a dataset has all its rows. */
void h5_compressor_end(h5_compressor *compressor, int index);

/* Writes the chunks that are full. The threads take h5_lock, so a caller that holds it can have only one. */
trk_status h5_compressor_flush(h5_compressor *compressor, int threads, trk_error *error);
