/* gpu/runtime/warp.h: what the lanes of a warp can do together. Every lane must make
 * each of these calls. On the CPU a warp has one lane, and they cost nothing. */
#pragma once

#include "gpu/runtime/portable.h"

#include <string.h>

#ifdef __CUDACC__

#define TRK_WARP 32U
#define WARP_LANE (threadIdx.x % TRK_WARP)
#define WARP_IN_GROUP (threadIdx.x / TRK_WARP)
#define WARPS_OF(kind) (kind##_MAX_THREADS / TRK_WARP)
#define ALL_LANES 0xffffffffU

/* A bit for each lane that says yes. */
TRK_INLINE uint32_t warp_vote(bool yes)
{
    return __ballot_sync(ALL_LANES, yes);
}

/* A bit for each lane that has the same key. */
TRK_INLINE uint32_t warp_alike(uint32_t key)
{
    return __match_any_sync(ALL_LANES, key);
}

TRK_INLINE uint32_t count_lanes(uint32_t lanes)
{
    return __popc(lanes);
}

/* The value that another lane has. */
TRK_INLINE uint32_t warp_read(uint32_t value, uint32_t lane)
{
    return __shfl_sync(ALL_LANES, value, lane);
}

/* Lets the others see what a lane has written to memory. */
TRK_INLINE void warp_barrier(void)
{
    __syncwarp();
}

/* The same as warp_read, in place, for an object of whole words. */
TRK_INLINE void warp_fetch(void *object, size_t bytes, uint32_t lane)
{
    TRK_UNROLL
    for (size_t at = 0; at < bytes; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (char *)object + at, sizeof word);
        word = warp_read(word, lane);
        memcpy((char *)object + at, &word, sizeof word);
    }
}
#define WARP_FETCH(object, lane) warp_fetch(&(object), sizeof(object), lane)

#else

#define TRK_WARP 1U
#define WARP_LANE 0U
#define WARP_IN_GROUP 0U
#define WARPS_OF(kind) 1

TRK_INLINE uint32_t warp_vote(bool yes)
{
    return yes;
}

TRK_INLINE uint32_t warp_alike(uint32_t key)
{
    (void)key;
    return 1;
}

TRK_INLINE uint32_t count_lanes(uint32_t lanes)
{
    return lanes;
}

TRK_INLINE uint32_t warp_read(uint32_t value, uint32_t lane)
{
    (void)lane;
    return value;
}

TRK_INLINE void warp_barrier(void)
{
}

#define WARP_FETCH(object, lane) ((void)(lane))

#endif

#define LANES_OF(kind) (WARPS_OF(kind) * TRK_WARP)

TRK_INLINE bool warp_any(bool yes)
{
    return warp_vote(yes) != 0;
}

/* How many of these lanes come before this one. */
TRK_INLINE uint32_t lanes_before(uint32_t lanes)
{
    return count_lanes(lanes & ((1U << WARP_LANE) - 1));
}

/* The sum over the lanes before this one. */
TRK_INLINE uint32_t warp_sum_before(uint32_t value, uint32_t *total)
{
    uint32_t sum = value;
    TRK_UNROLL
    for (uint32_t step = 1; step < TRK_WARP; step *= 2) {
        const uint32_t earlier = warp_read(sum, WARP_LANE - step);
        sum += WARP_LANE >= step ? earlier : 0;
    }
    *total = warp_read(sum, TRK_WARP - 1);
    return sum - value;
}

/* Where each lane has some items, and `before` is their sum before it: the lane that has this item. */
TRK_INLINE uint32_t warp_owner(uint32_t before, uint32_t item)
{
    uint32_t lane = 0;
    TRK_UNROLL
    for (uint32_t step = TRK_WARP / 2; step > 0; step /= 2)
        lane += warp_read(before, lane + step) <= item ? step : 0;
    return lane;
}
