/* gpu/usage.h: what a stream has spent so far. */
#pragma once

#include "model/stages.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    double seconds[TRK_STAGE_COUNT]; /* on the device, summed over batches; upload includes a source's reading */
    size_t peak_bytes;               /* of the stream's arenas */
    uint64_t bytes_up, bytes_down, batches, retries;
    uint64_t graphs;   /* batches that could not replay the one before */
    uint32_t launches; /* in the last graph */
} trk_stream_usage;
