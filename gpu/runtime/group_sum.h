/* gpu/runtime/group_sum.h: sums of integers over a group's lanes. Every lane must make each call, which is a barrier.
 */
#pragma once

#include "gpu/runtime/warp.h"

enum { MOST_WARPS = 32 }; /* in a group */

/* The sum over the lanes before this one. */
TRK_INLINE uint32_t group_sum_before(uint32_t value, uint32_t *total)
{
    TRK_SHARED uint32_t of_warp[MOST_WARPS];
    uint32_t own_warp;
    const uint32_t within = warp_sum_before(value, &own_warp);
    group_barrier(); /* an earlier call's sums have been read */
    if (WARP_LANE == 0)
        of_warp[WARP_IN_GROUP] = own_warp;
    group_barrier(); /* every warp has written */
    const uint32_t before = warp_sum_before(WARP_LANE < TRK_LANES / TRK_WARP ? of_warp[WARP_LANE] : 0, total);
    return warp_read(before, WARP_IN_GROUP) + within;
}

TRK_INLINE int32_t group_sum(int32_t value)
{
    uint32_t total;
    group_sum_before((uint32_t)value, &total);
    return (int32_t)total;
}

/* A lane's share of `count` items, where the lanes must take them in order. */
typedef struct {
    uint32_t begin, end;
} lane_share;

TRK_INLINE lane_share share_of_lane(uint32_t count)
{
    const uint32_t each = (count + TRK_LANES - 1) / TRK_LANES, begin = TRK_LANE * each;
    const lane_share share = {begin < count ? begin : count, begin + each < count ? begin + each : count};
    return share;
}
