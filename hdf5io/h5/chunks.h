/* hdf5io/h5/chunks.h: how a dataset is cut into chunks, where they lie, and their bytes as they are stored. */
#pragma once

#include "hdf5io/h5/buffer.h"
#include "hdf5io/h5/read.h"

/* The filters that are undone without HDF5, in the only order in which they may have been applied. */
typedef enum { H5_SHUFFLE, H5_DEFLATE, H5_FLETCHER, H5_FILTER_COUNT } h5_filter;

typedef struct {
    uint64_t address;
    uint32_t bytes;
    uint32_t skipped; /* a bit for each of the dataset's filters that this chunk did not go through */
} h5_chunk_place;

/* Chunks are numbered row by row. A contiguous dataset is one chunk. */
typedef struct {
    hid_t dataset;
    uint64_t rows, count;
    size_t width, abreast; /* a chunk has whole rows, or one value of each */
    uint64_t bytes;        /* of a chunk, unfiltered */
    int filter_count;
    unsigned filter_bits[H5_FILTER_COUNT]; /* as in `skipped`; 0 for one that the dataset lacks */
    h5_chunk_place *places;                /* NULL if this HDF5 would take too long to list them */
} h5_chunks;

/* False unless all the dataset's rows are stored in this file, in such chunks, with no other filter. */
bool h5_chunks_find(hid_t file, const h5_dataset *dataset, h5_chunks *chunks);
void h5_chunks_free(h5_chunks *chunks);

/* Without `places` it goes through HDF5, and the caller holds h5_lock. */
trk_status h5_chunk_fetch(const h5_chunks *chunks, int descriptor, uint64_t chunk, h5_chunk_place *place,
                          h5_buffer *stored, trk_error *error);

trk_status h5_read_bytes(int descriptor, uint64_t address, size_t bytes, void *to, trk_error *error);
