/* gpu/runtime/launch.h: turns a kernel's body NAME(const NAME_args *, uint32_t index) into
 *
 *     launch_NAME(stream, count, &args)
 *
 * TRK_EACH runs it with one thread an index, TRK_EACH_GROUP with one group an index. A stage's .c file includes its
 * kernels to get the CPU's loop, and its .cu file includes them to get the CUDA launch.
 *
 * The few kernels that take most of the time are declared with TRK_HOT or TRK_HOT_GROUP. Their folder's lean.c and
 * lean.cu compile them once more with TRK_LEAN, and a stream that `is_lean` launches those. */
#pragma once

#include "gpu/runtime/portable.h"
#include "gpu/runtime/stream.h"

TRK_INLINE uint32_t count_now(trk_count count, const uint32_t *halted)
{
    if (*halted)
        return 0;
    return count.value && *count.value < count.capacity ? *count.value : count.capacity;
}

/* For one thread alone. */
TRK_INLINE void check_limits(const trk_limit *limits, int count, uint32_t *halted)
{
    if (count == 0 || *halted)
        return;
    for (const trk_limit *limit = limits; limit < limits + count; limit++) {
        const uint32_t needed = *limit->needed;
        if (needed > *limit->most_needed)
            *limit->most_needed = needed;
        if (needed > limit->capacity)
            *halted = 1;
    }
}

#ifdef __CUDACC__

#define TRK_CUDA_LAUNCH(name, launch, kind, per_block, first, stride, between)                                        \
    static __global__ void __launch_bounds__(kind##_MAX_THREADS, kind##_MIN_BLOCKS)                                   \
        name##_kernel(const __grid_constant__ name##_args args, trk_count count, const uint32_t *halted)              \
    {                                                                                                                 \
        const uint32_t end = count_now(count, halted);                                                                \
        for (uint32_t i = (first); i < end; i += (stride)) {                                                          \
            name(&args, i);                                                                                           \
            between;                                                                                                  \
        }                                                                                                             \
    }                                                                                                                 \
    extern "C" void cuda_##launch(const trk_stream *stream, trk_count count, const name##_args *args)                 \
    {                                                                                                                 \
        const uint32_t blocks = min((count.capacity - 1) / (per_block) + 1, stream->max_blocks[kind]);                \
        name##_kernel<<<blocks, kind##_MAX_THREADS, 0, (cudaStream_t)stream->native>>>(*args, count, stream->halted); \
    }

#define TRK_LAUNCH(name, launch, kind, linkage, first)                                            \
    TRK_CUDA_LAUNCH(name, launch, kind, kind##_MAX_THREADS, blockIdx.x *blockDim.x + threadIdx.x, \
                    gridDim.x * blockDim.x, )

/* The barrier keeps a group's next index from overwriting shared memory that a lane still reads. */
#define TRK_LAUNCH_GROUP(name, launch, kind, linkage, first) \
    TRK_CUDA_LAUNCH(name, launch, kind, 1, blockIdx.x, gridDim.x, group_barrier())

#else

#ifdef TRKMPI_WITH_CUDA
#define TRK_LAUNCH_ON_GPU(launch) cuda_##launch(stream, count, args)
#else
#define TRK_LAUNCH_ON_GPU(launch) (void)0 /* such a stream cannot be opened */
#endif

/* `first` is a statement that comes before all else. The payload is copied so that the compiler sees that no store can
 * change it. */
#define TRK_LAUNCH(name, launch, kind, linkage, first)                                      \
    void cuda_##launch(const trk_stream *stream, trk_count count, const name##_args *args); \
    void launch_lean_##name(trk_stream *stream, trk_count count, const name##_args *args);  \
    linkage void launch(trk_stream *stream, trk_count count, const name##_args *args)       \
    {                                                                                       \
        first;                                                                              \
        if (stream->dry || count.capacity == 0)                                             \
            return;                                                                         \
        stream_flush(stream);                                                               \
        stream->launches++;                                                                 \
        if (stream->gpu >= 0) {                                                             \
            TRK_LAUNCH_ON_GPU(launch);                                                      \
            return;                                                                         \
        }                                                                                   \
        const name##_args payload = *args;                                                  \
        const uint32_t end = count_now(count, stream->halted);                              \
        for (uint32_t i = 0; i < end; i++)                                                  \
            name(&payload, i);                                                              \
    }

#define TRK_LAUNCH_GROUP TRK_LAUNCH

#endif

#if TRK_LEAN

#define TRK_EACH(name, kind)
#define TRK_EACH_GROUP(name, kind)
#define TRK_HOT(name, kind) TRK_LAUNCH(name, launch_lean_##name, kind, , )
#define TRK_HOT_GROUP(name, kind) TRK_LAUNCH_GROUP(name, launch_lean_##name, kind, , )

#else

#define TRK_PREFER_LEAN(name)                    \
    if (stream->is_lean) {                       \
        launch_lean_##name(stream, count, args); \
        return;                                  \
    }

#define TRK_EACH(name, kind) TRK_LAUNCH(name, launch_##name, kind, static inline, )
#define TRK_EACH_GROUP(name, kind) TRK_LAUNCH_GROUP(name, launch_##name, kind, static inline, )
#define TRK_HOT(name, kind) TRK_LAUNCH(name, launch_##name, kind, static inline, TRK_PREFER_LEAN(name))
#define TRK_HOT_GROUP(name, kind) TRK_LAUNCH_GROUP(name, launch_##name, kind, static inline, TRK_PREFER_LEAN(name))

#endif
