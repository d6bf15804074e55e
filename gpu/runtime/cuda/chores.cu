#include "gpu/runtime/cuda/chores.h"
#include "gpu/runtime/launch.h"

enum { THREADS = 256, BLOCK_BYTES = 4 * THREADS * sizeof(uint4) };

static __global__ void do_chores(const __grid_constant__ trk_chores chores, uint32_t *halted)
{
    const size_t lane = blockIdx.x * THREADS + threadIdx.x, lanes = gridDim.x * THREADS;
    if (lane == 0)
        check_limits(chores.limits, chores.limit_count, halted);
    for (int f = 0; f < chores.fill_count; f++) {
        const trk_fill fill = chores.fills[f];
        const uint32_t word = 0x01010101U * (uint8_t)fill.byte;
        for (size_t i = lane; i * sizeof(uint4) < fill.bytes; i += lanes)
            ((uint4 *)fill.memory)[i] = make_uint4(word, word, word, word);
    }
}

void cuda_chores(const trk_stream *stream, const trk_chores *chores)
{
    size_t wanted = 1;
    for (int f = 0; f < chores->fill_count; f++)
        wanted += chores->fills[f].bytes / BLOCK_BYTES;
    const uint32_t blocks = (uint32_t)min(wanted, (size_t)stream->max_blocks[SHAPE_LIGHT]);
    do_chores<<<blocks, THREADS, 0, (cudaStream_t)stream->native>>>(*chores, stream->halted);
}
