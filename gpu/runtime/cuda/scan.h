/* gpu/runtime/cuda/scan.h: a prefix sum whose length is on the device, which CUB's own does not offer. */
#pragma once

#include "gpu/runtime/stream.h"

enum { SCAN_BLOCKS = 512 };

#ifdef __cplusplus
extern "C" {
#endif

/* `sums` is scratch of SCAN_BLOCKS words. */
void cuda_scan(const trk_stream *stream, uint32_t *values, trk_count count, uint32_t *sums, uint32_t *total);

/* One of its kernels, which is compiled for the same cards as every other. */
const void *cuda_scan_kernel(void);

#ifdef __cplusplus
}
#endif
