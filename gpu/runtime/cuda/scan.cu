/* Each block posts the sum of its own stretch, waits for the sums before it, and scans on top of them. Stretches are
 * dealt out in the order in which blocks begin, so a block waits only for blocks that are running. */
#include "gpu/runtime/cuda/scan.h"
#include "gpu/runtime/launch.h"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

enum { THREADS = 256, ITEMS = 4, TILE = THREADS * ITEMS };

/* The result is lane 0's alone. */
TRK_INLINE uint32_t block_sum(uint32_t value)
{
    __shared__ cub::BlockReduce<uint32_t, THREADS>::TempStorage storage;
    const uint32_t sum = cub::BlockReduce<uint32_t, THREADS>(storage).Sum(value);
    __syncthreads(); /* the next sum reuses CUB's storage */
    return sum;
}

/* Gives every lane the sum of the stretches before this one. The last block to have read them wipes the board. */
TRK_INLINE uint32_t sum_before(scan_board *board, uint32_t turn, uint32_t own_sum)
{
    __shared__ uint32_t before;
    __shared__ bool is_last;
    volatile uint64_t *sums = board->sums;
    if (threadIdx.x == 0)
        sums[turn] = (uint64_t)1 << 32 | own_sum;
    uint32_t sum = 0;
    FOR_LANES (earlier, 0, turn) {
        uint64_t posted = sums[earlier];
        while (posted == 0)
            posted = sums[earlier];
        sum += (uint32_t)posted;
    }
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        before = sum;
        __threadfence(); /* this block's post must not land after the wiping */
        is_last = atomicAdd(&board->ended, 1) == gridDim.x - 1;
        __threadfence();
    }
    __syncthreads(); /* for `before` and `is_last` */
    if (is_last) {
        FOR_LANES (block, 0, gridDim.x)
            sums[block] = 0;
        if (threadIdx.x == 0)
            board->begun = board->ended = 0;
    }
    return before;
}

static __global__ void scan_stretches(const __grid_constant__ trk_scan scan, scan_board *board, uint32_t *halted)
{
    __shared__ cub::BlockScan<uint32_t, THREADS>::TempStorage storage;
    __shared__ uint32_t turn;
    uint32_t *values = scan.values;
    const uint32_t count = count_now(scan.count, halted), length = (count / (gridDim.x * TILE) + 1) * TILE;
    if (threadIdx.x == 0)
        turn = gridDim.x > 1 ? atomicAdd(&board->begun, 1) : 0;
    __syncthreads(); /* for `turn` */
    const uint32_t begin = min(count, turn * length), end = min(count, begin + length);
    uint32_t running = 0;
    if (gridDim.x > 1) {
        FOR_LANES (i, begin, end)
            running += values[i];
        running = sum_before(board, turn, block_sum(running));
    }
    for (uint32_t tile = begin; tile < end; tile += TILE) {
        const uint32_t first = tile + threadIdx.x * ITEMS;
        uint32_t items[ITEMS], tile_sum;
        for (uint32_t k = 0; k < ITEMS; k++)
            items[k] = first + k < end ? values[first + k] : 0;
        cub::BlockScan<uint32_t, THREADS>(storage).ExclusiveSum(items, items, tile_sum);
        for (uint32_t k = 0; k < ITEMS && first + k < end; k++)
            values[first + k] = running + items[k];
        running += tile_sum;
        __syncthreads(); /* the next tile reuses CUB's storage */
    }
    /* Every other block has posted by now, and so has read the count and `halted`. */
    if (turn == gridDim.x - 1 && threadIdx.x == 0) {
        values[count] = *scan.total = running;
        check_limits(&scan.limit, scan.limit.needed != NULL, halted);
    }
}

void cuda_scan(const trk_stream *stream, const trk_scan *scan, scan_board *board)
{
    const uint32_t blocks = min(scan->count.capacity / TILE + 1, (uint32_t)SCAN_BLOCKS);
    scan_stretches<<<blocks, THREADS, 0, (cudaStream_t)stream->native>>>(*scan, board, stream->halted);
}

const void *cuda_scan_kernel(void)
{
    return (const void *)scan_stretches;
}
