/* gpu/usage.h: what a stream has spent so far. */
#pragma once

#include "model/stages.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    double seconds[TRK_STAGE_COUNT]; /* on the device, summed over batches; upload includes a source's reading */
    size_t peak_bytes;               /* of the stream's arena */
    uint64_t bytes_up, bytes_down, batches, retries;
} trk_stream_usage;
