/* hdf5io/h5/direct.h: reads a dataset's rows at the addresses that HDF5 reports. HDF5 serialises threads; here they
 * read, inflate and convert side by side. Plain rows are copied once, from the page cache to the caller's memory. */
#pragma once

#include "hdf5io/h5/chunk_cache.h"
#include "hdf5io/h5/convert.h"

typedef struct {
    size_t row_bytes; /* as the caller gets them */
    h5_chunks chunks;
    h5_conversion conversion;
    h5_chunk_cache *cache; /* NULL where any row can be read by itself */
} h5_direct;

/* False unless h5_chunks_find and h5_number_of accept the dataset, which must stay open. `type` is a native integer or
 * float. */
bool h5_direct_locate(hid_t file, const h5_dataset *dataset, hid_t type, h5_direct *direct);
void h5_direct_free(h5_direct *direct);

/* The rows must exist. Any thread may call it, with or without h5_lock. */
trk_status h5_direct_read(const h5_direct *direct, int descriptor, uint64_t first, uint64_t rows, void *values,
                          trk_error *error);
