/* gpu/runtime/cuda/scan.h: a prefix sum whose length is on the device, which CUB's own does not offer. */
#pragma once

#include "gpu/runtime/stream.h"

enum { SCAN_BLOCKS = 512 };

/* Where the blocks of one scan meet, on the device. It is all zeros between scans. */
typedef struct {
    uint32_t begun, ended;      /* counts of blocks */
    uint64_t sums[SCAN_BLOCKS]; /* each with bit 32 set once it is there */
} scan_board;

#ifdef __cplusplus
extern "C" {
#endif

void cuda_scan(const trk_stream *stream, const trk_scan *scan, scan_board *board);

/* Its kernel, which is compiled for the same cards as every other. */
const void *cuda_scan_kernel(void);

#ifdef __cplusplus
}
#endif
