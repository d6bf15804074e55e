/* Each block sums its own stretch, then scans it on top of the sums before. */
#include "gpu/runtime/cuda/scan.h"
#include "gpu/runtime/launch.h"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

enum { THREADS = 256, ITEMS = 4, TILE = THREADS * ITEMS };

struct stretch {
    uint32_t begin, end;
};

TRK_INLINE stretch stretch_of_block(uint32_t count)
{
    const uint32_t length = (count / (gridDim.x * TILE) + 1) * TILE;
    const uint32_t begin = min(count, blockIdx.x * length);
    return {begin, min(count, begin + length)};
}

/* The result is lane 0's alone. */
TRK_INLINE uint32_t block_sum(const uint32_t *values, uint32_t begin, uint32_t end)
{
    __shared__ cub::BlockReduce<uint32_t, THREADS>::TempStorage storage;
    uint32_t sum = 0;
    FOR_LANES (i, begin, end)
        sum += values[i];
    return cub::BlockReduce<uint32_t, THREADS>(storage).Sum(sum);
}

static __global__ void sum_stretches(const uint32_t *values, trk_count count, const uint32_t *halted, uint32_t *sums)
{
    const stretch mine = stretch_of_block(count_now(count, halted));
    const uint32_t sum = block_sum(values, mine.begin, mine.end);
    if (threadIdx.x == 0)
        sums[blockIdx.x] = sum;
}

static __global__ void scan_stretches(uint32_t *values, trk_count count, const uint32_t *halted, const uint32_t *sums,
                                      uint32_t *total)
{
    __shared__ cub::BlockScan<uint32_t, THREADS>::TempStorage storage;
    __shared__ uint32_t start;
    const uint32_t end = count_now(count, halted);
    const stretch mine = stretch_of_block(end);
    const uint32_t before = block_sum(sums, 0, blockIdx.x);
    if (threadIdx.x == 0)
        start = before;
    __syncthreads();
    uint32_t running = start;
    for (uint32_t tile = mine.begin; tile < mine.end; tile += TILE) {
        const uint32_t first = tile + threadIdx.x * ITEMS;
        uint32_t items[ITEMS], tile_sum;
        for (uint32_t k = 0; k < ITEMS; k++)
            items[k] = first + k < mine.end ? values[first + k] : 0;
        cub::BlockScan<uint32_t, THREADS>(storage).ExclusiveSum(items, items, tile_sum);
        for (uint32_t k = 0; k < ITEMS && first + k < mine.end; k++)
            values[first + k] = running + items[k];
        running += tile_sum;
        __syncthreads(); /* the next tile reuses CUB's storage */
    }
    if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0)
        values[end] = *total = running;
}

void cuda_scan(const trk_stream *stream, uint32_t *values, trk_count count, uint32_t *sums, uint32_t *total)
{
    const cudaStream_t native = (cudaStream_t)stream->native;
    const uint32_t blocks = min(count.capacity / TILE + 1, (uint32_t)SCAN_BLOCKS);
    if (blocks > 1)
        sum_stretches<<<blocks, THREADS, 0, native>>>(values, count, stream->halted, sums);
    scan_stretches<<<blocks, THREADS, 0, native>>>(values, count, stream->halted, sums, total);
}

const void *cuda_scan_kernel(void)
{
    return (const void *)sum_stretches;
}
