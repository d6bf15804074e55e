#include "hdf5io/h5/deflate.h"

#include <libdeflate.h>

void h5_deflate_tools_free(h5_deflate_tools *tools)
{
    libdeflate_free_compressor(tools->compressor);
    free(tools->shuffled.bytes);
}

size_t h5_deflate_bound(size_t bytes)
{
    return libdeflate_zlib_compress_bound(NULL, bytes);
}

/* Inlined with a constant size, this becomes vector code. */
static inline void shuffle(const char *values, size_t size, size_t count, char *planes)
{
#pragma omp simd
    for (size_t i = 0; i < count; i++) {
#pragma GCC unroll 8
        for (size_t byte = 0; byte < size; byte++)
            planes[byte * count + i] = values[i * size + byte];
    }
}

trk_status h5_deflate(h5_deflate_tools *tools, const void *values, size_t size, size_t count, h5_buffer *deflated,
                      size_t *bytes, trk_error *error)
{
    const size_t whole = size * count;
    if (!tools->compressor)
        tools->compressor = libdeflate_alloc_compressor(H5_DEFLATE_LEVEL);
    if (!tools->compressor)
        return trk_fail(error, "out of host memory");
    TRK_TRY(h5_buffer_reserve(&tools->shuffled, whole, error));
    TRK_TRY(h5_buffer_reserve(deflated, h5_deflate_bound(whole), error));
    char *planes = tools->shuffled.bytes;
    if (size == sizeof(float)) /* nearly all of a tracks file */
        shuffle(values, sizeof(float), count, planes);
    else
        shuffle(values, size, count, planes);
    *bytes = libdeflate_zlib_compress(tools->compressor, planes, whole, deflated->bytes, deflated->capacity);
    return TRK_OK;
}
