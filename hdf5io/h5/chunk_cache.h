/* hdf5io/h5/chunk_cache.h: one dataset's inflated chunks, which threads share. The first thread that needs a chunk
 * inflates it, and it is kept until all its rows have been read, or reading has long moved on. */
#pragma once

#include "hdf5io/h5/chunks.h"

typedef struct h5_chunk_cache h5_chunk_cache;

typedef struct {
    const char *bytes;
    bool shuffled;
} h5_chunk;

/* NULL if memory runs out. */
h5_chunk_cache *h5_chunk_cache_create(void);
void h5_chunk_cache_destroy(h5_chunk_cache *cache);

/* After TRK_OK, the caller gives the chunk back and says how many of its rows it has read. */
trk_status h5_chunk_borrow(h5_chunk_cache *cache, const h5_chunks *chunks, int descriptor, uint64_t number,
                           h5_chunk **chunk, trk_error *error);
void h5_chunk_return(h5_chunk_cache *cache, h5_chunk *chunk, uint64_t rows);
