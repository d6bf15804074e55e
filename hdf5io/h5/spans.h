/* hdf5io/h5/spans.h: appends to unfiltered datasets without H5Dwrite, which is one thread's work and, between ranks,
 * dozens of collective calls. HDF5 allocates the chunks; threads and ranks then copy their rows to those addresses.
 * Only for ranks that share one node's page cache, and datasets that H5Dwrite never touches: no cache has an older
 * copy. */
#pragma once

#include "hdf5io/h5/checksum.h"
#include "hdf5io/h5/write.h"

typedef struct {
    uint64_t address;
    size_t bytes;
    const char *data;
    h5_checksum *sum;
    uint64_t offset; /* in the dataset */
    size_t size;     /* of a value */
} h5_span;

/* The copies that are still to be made. Zeroed, it is empty. */
typedef struct {
    h5_span *spans;
    size_t count, capacity;
} h5_span_queue;

/* Where a column, created with `early` storage, goes on. */
typedef struct {
    uint64_t chunk_rows;
    uint64_t address; /* of its next row, unless that starts a chunk */
    h5_checksum sum;  /* of this rank's rows; the threads add to it, while a span is in their cache */
} h5_span_cursor;

/* `values` must stay as they are until the flush; NULL passes over rows that other ranks write. Every rank must come
 * through all the rows, since allocating is collective. In the end, h5_column_resize gives the dataset its length. */
trk_status h5_spans_append(h5_span_queue *queue, h5_column *column, h5_span_cursor *cursor, uint64_t rows,
                           const void *values, trk_error *error);

/* Makes the copies and empties the queue, with no HDF5 call. For a file `in_memory` the threads first take its pages
 * side by side, which is most of the work that pwrite does there under the file's lock. */
trk_status h5_spans_flush(h5_span_queue *queue, int descriptor, int threads, bool in_memory, trk_error *error);

/* All of them, by pwrite. */
trk_status h5_write_bytes(int descriptor, uint64_t address, size_t bytes, const char *data, trk_error *error);
