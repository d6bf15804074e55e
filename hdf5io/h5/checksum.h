/* hdf5io/h5/checksum.h: a dataset's attribute `checksum`: the sum of its values' bits, and the same with each weighted
 * by its place, counted from 1; both modulo 2^64. Unlike a CRC, any thread or rank adds any piece in any order. */
#pragma once

#include "hdf5io/h5/read.h"

typedef struct {
    uint64_t plain, weighted;
} h5_checksum;

/* Adds `bytes` of values of `size` bytes each, which lie `offset` bytes into the dataset. Threads may share `sum`. */
void h5_checksum_add(h5_checksum *sum, size_t size, uint64_t offset, const void *values, size_t bytes);

trk_status h5_checksum_write(hid_t file, const char *path, h5_checksum sum, trk_error *error);

/* False if the dataset has none, as one of version 0.1.0 or of another program has not. */
bool h5_checksum_read(const h5_dataset *dataset, h5_checksum *sum);

/* Fails unless the two agree. */
trk_status h5_checksum_compare(const char *path, h5_checksum stored, h5_checksum found, trk_error *error);

/* Reads the whole dataset as `type`, the one that it was written from, if it has a checksum. */
trk_status h5_checksum_verify(const h5_dataset *dataset, hid_t type, trk_error *error);
