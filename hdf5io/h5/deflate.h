/* hdf5io/h5/deflate.h: makes a chunk's bytes as HDF5's shuffle and gzip filters would read them. */
#pragma once

#include "hdf5io/h5/buffer.h"

enum { H5_DEFLATE_LEVEL = 1 }; /* floats gain almost nothing from more effort */

/* One thread's. Zeroed, it is ready. */
typedef struct {
    struct libdeflate_compressor *compressor;
    h5_buffer shuffled;
} h5_deflate_tools;

void h5_deflate_tools_free(h5_deflate_tools *tools);

size_t h5_deflate_bound(size_t bytes);

/* Of `count` values of `size` bytes each. */
trk_status h5_deflate(h5_deflate_tools *tools, const void *values, size_t size, size_t count, h5_buffer *deflated,
                      size_t *bytes, trk_error *error);
