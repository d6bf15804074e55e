/* gpu/runtime/portable.h: what a kernel's body may use, spelled once for nvcc and once for a C compiler.
 * A group is the threads that share memory and barriers. On the CPU it has one lane, which does all the work. */
#pragma once

/* Code compiled with TRK_LEAN serves only a detector that `is_plain` (gpu/geometry/geometry.h). It gives the same bits,
 * and keeps in registers what the tests for all else would spill. */
#ifndef TRK_LEAN
#define TRK_LEAN 0
#endif

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__

#define TRK_INLINE static __device__ __forceinline__
#define TRK_SHARED __shared__
#define TRK_UNROLL _Pragma("unroll")
#define TRK_ROLLED _Pragma("unroll 1") /* for short loops, to spare the instruction cache */
#define TRK_VECTOR _Pragma("unroll")
#define TRK_LANE threadIdx.x
#define TRK_LANES blockDim.x
#define TRK_PREFETCH(address) (void)(address) /* other warps hide the wait */

TRK_INLINE void read_whole(void *to, const void *from, size_t bytes)
{
    TRK_UNROLL
    for (size_t at = 0; at < bytes; at += sizeof(uint4)) {
        const uint4 words = __ldg((const uint4 *)((const char *)from + at));
        memcpy((char *)to + at, &words, sizeof words);
    }
}

/* Declares a pointer to a TRK_ALIGNED struct that this kernel does not change. A GPU reads it all at once, where it
 * would otherwise wait for each member in turn. */
#define TRK_WHOLE(type, name, address)               \
    type name##_copy;                                \
    read_whole(&name##_copy, address, sizeof(type)); \
    const type *const name = &name##_copy

TRK_INLINE void group_barrier(void)
{
    __syncthreads();
}

/* A barrier that also tells every lane whether any lane said yes. */
TRK_INLINE bool group_any(bool yes)
{
    return __syncthreads_or(yes);
}

/* Likewise, how many did. */
TRK_INLINE uint32_t group_votes(bool yes)
{
    return __syncthreads_count(yes);
}

/* Of a word that is not 0. */
TRK_INLINE uint32_t highest_bit(uint32_t word)
{
    return 31 - __clz(word);
}

TRK_INLINE uint32_t atomic_add(uint32_t *target, uint32_t value)
{
    return atomicAdd(target, value);
}

TRK_INLINE void atomic_add64(int64_t *target, int64_t value)
{
    atomicAdd((unsigned long long *)target, (unsigned long long)value);
}

/* For sums that all threads share: the lanes that meet here with the same target add up their values first, so those of
 * a warp must fit 32 bits together. */
TRK_INLINE void atomic_tally(int64_t *target, int32_t value)
{
#if __CUDA_ARCH__ >= 800
    const uint32_t alike = __match_any_sync(__activemask(), (uint64_t)target);
    value = __reduce_add_sync(alike, value);
    if (threadIdx.x % warpSize != __ffs(alike) - 1)
        return;
#endif
    atomic_add64(target, value);
}

TRK_INLINE uint32_t atomic_min(uint32_t *target, uint32_t value)
{
    return atomicMin(target, value);
}

TRK_INLINE void atomic_max(uint32_t *target, uint32_t value)
{
    atomicMax(target, value);
}

TRK_INLINE uint64_t atomic_max64(uint64_t *target, uint64_t value)
{
    return atomicMax((unsigned long long *)target, (unsigned long long)value);
}

/* Reads a word that other threads are changing with atomics. */
TRK_INLINE uint32_t atomic_read(uint32_t *source)
{
    return atomicOr(source, 0);
}

/* For memory that several streams share. What a thread wrote before it publishes a word, others see once they have read
 * that word. A claim changes a word from 0, and says whether it did. */
TRK_INLINE uint32_t shared_add(uint32_t *target, uint32_t value)
{
    return atomicAdd(target, value);
}

TRK_INLINE void shared_add64(int64_t *target, int64_t value)
{
    atomic_add64(target, value);
}

TRK_INLINE bool shared_claim(uint32_t *target, uint32_t value)
{
    return atomicCAS(target, 0, value) == 0;
}

TRK_INLINE void shared_publish(uint32_t *target, uint32_t value)
{
    asm volatile("st.release.gpu.u32 [%0], %1;" ::"l"(target), "r"(value) : "memory");
}

TRK_INLINE uint32_t shared_read(const uint32_t *source)
{
    uint32_t value;
    asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(source) : "memory");
    return value;
}

#else

#define TRK_INLINE static inline __attribute__((always_inline))
#define TRK_SHARED
#define TRK_UNROLL _Pragma("GCC unroll 16")
#define TRK_ROLLED
#define TRK_VECTOR _Pragma("omp simd")
#define TRK_LANE 0U
#define TRK_LANES 1U
#define TRK_PREFETCH(address) __builtin_prefetch(address)
#define TRK_WHOLE(type, name, address) const type *const name = (address)

TRK_INLINE uint32_t highest_bit(uint32_t word)
{
    return 31 - (uint32_t)__builtin_clz(word);
}

/* A CPU stream is one thread, so its atomics are plain. */
TRK_INLINE void group_barrier(void)
{
}

TRK_INLINE bool group_any(bool yes)
{
    return yes;
}

TRK_INLINE uint32_t group_votes(bool yes)
{
    return yes;
}

TRK_INLINE uint32_t atomic_add(uint32_t *target, uint32_t value)
{
    const uint32_t old = *target;
    *target = old + value;
    return old;
}

TRK_INLINE void atomic_add64(int64_t *target, int64_t value)
{
    *target += value;
}

TRK_INLINE void atomic_tally(int64_t *target, int32_t value)
{
    *target += value;
}

TRK_INLINE uint32_t atomic_min(uint32_t *target, uint32_t value)
{
    const uint32_t old = *target;
    *target = value < old ? value : old;
    return old;
}

TRK_INLINE void atomic_max(uint32_t *target, uint32_t value)
{
    *target = value > *target ? value : *target;
}

TRK_INLINE uint64_t atomic_max64(uint64_t *target, uint64_t value)
{
    const uint64_t old = *target;
    *target = value > old ? value : old;
    return old;
}

TRK_INLINE uint32_t atomic_read(const uint32_t *source)
{
    return *source;
}

#define shared_add(target, value) __atomic_fetch_add(target, value, __ATOMIC_RELAXED)
#define shared_add64 shared_add
#define shared_claim(target, value) __sync_bool_compare_and_swap(target, 0, value)
#define shared_publish(target, value) __atomic_store_n(target, value, __ATOMIC_RELEASE)
#define shared_read(source) __atomic_load_n(source, __ATOMIC_ACQUIRE)

#endif

/* For large functions, which the compiler inlines or not as it sees fit. */
#ifdef __CUDACC__
#define TRK_FUNCTION static __device__ inline
#else
#define TRK_FUNCTION static inline
#endif

/* For what seldom runs, and should cost its callers neither registers nor code. */
#ifdef __CUDACC__
#define TRK_RARE static __device__ __noinline__
#else
#define TRK_RARE static __attribute__((noinline, unused))
#endif

#define TRK_KERNEL TRK_INLINE
#define TRK_ALIGNED __attribute__((aligned(16))) /* lets the GPU move a struct 16 bytes at a time */

/* Deals the indices from `begin` up to `end` out to the group's lanes. */
#define FOR_LANES(i, begin, end) for (uint32_t i = (begin) + TRK_LANE; i < (end); i += TRK_LANES)
