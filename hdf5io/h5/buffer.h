/* hdf5io/h5/buffer.h: memory that is used again and again. */
#pragma once

#include "model/error.h"

#include <stdlib.h>

/* Zeroed, it is empty. */
typedef struct {
    char *bytes;
    size_t capacity;
} h5_buffer;

/* Loses the contents if it has to grow. */
static inline trk_status h5_buffer_reserve(h5_buffer *buffer, size_t bytes, trk_error *error)
{
    if (buffer->bytes && bytes <= buffer->capacity)
        return TRK_OK;
    free(buffer->bytes);
    buffer->capacity = bytes + bytes / 4 + 1;
    buffer->bytes = malloc(buffer->capacity);
    return buffer->bytes ? TRK_OK : trk_fail(error, "out of host memory for %zu bytes", bytes);
}
