/* hdf5io/h5/direct.h: reads a dataset's bytes at the addresses that HDF5 reports. HDF5 serialises threads; this does
 * not, and it copies once, from the page cache to the caller's memory. */
#pragma once

#include "hdf5io/h5/read.h"

typedef struct {
    uint64_t *address; /* of each chunk; a contiguous dataset is one chunk */
    uint64_t chunk_rows;
    size_t row_bytes;
} h5_direct;

/* False unless every row is stored in this file, unfiltered, as `type`, in few enough chunks to list them quickly. */
bool h5_direct_locate(hid_t file, const h5_dataset *dataset, hid_t type, h5_direct *direct);
void h5_direct_free(h5_direct *direct);

/* Makes no HDF5 call. The rows must exist. */
trk_status h5_direct_read(const h5_direct *direct, int descriptor, uint64_t first, uint64_t rows, void *values,
                          trk_error *error);
