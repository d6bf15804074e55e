/* gpu/spacepoints/sweep.h: a warp goes through the windows of all its lanes together, a point for each lane at a time.
 * Windows differ a hundredfold, so lanes that each went through their own would mostly wait for the widest. */
#pragma once

#include "gpu/runtime/warp.h"
#include "gpu/spacepoints/grid.h"

typedef struct __attribute__((aligned(8))) {
    uint32_t owner; /* the lane whose window has it */
    uint32_t index; /* TRK_NONE if this lane has got no point */
} swept_point;

/* The windows' runs are dealt out to the lanes, and then the points in those. */
typedef struct {
    uint32_t runs_before, runs, next_run;
    uint32_t points_before, points, next_point; /* of the runs in hand */
    uint32_t run_owner, run_start;              /* of this lane's run */
} window_sweep;

TRK_INLINE window_sweep sweep_open(const grid_window *w)
{
    window_sweep sweep = {0, 0, 0, 0, 0, 0, 0, 0};
    sweep.runs_before = warp_sum_before(w->runs, &sweep.runs);
    return sweep;
}

/* The points in hand that come before a run. */
TRK_INLINE uint32_t points_before_run(const window_sweep *s, uint32_t run)
{
    const uint32_t lane = most_u32(run, s->next_run) - s->next_run, before = warp_read(s->points_before, lane);
    return lane < TRK_WARP ? before : s->points;
}

/* As window_next does, this cuts a window short where its tries end. */
TRK_INLINE void spend_tries(window_sweep *s, grid_window *w, uint32_t in_run)
{
    const uint32_t first = points_before_run(s, s->runs_before);
    const uint32_t points = points_before_run(s, s->runs_before + w->runs) - first;
    if (warp_any(points > w->tries_left)) {
        const uint32_t end = warp_read(first + w->tries_left, s->run_owner);
        in_run = least_u32(in_run, most_u32(end, s->points_before) - s->points_before);
        s->points_before = warp_sum_before(in_run, &s->points);
    }
    w->starved |= points > w->tries_left;
    w->tries_left -= least_u32(points, w->tries_left);
}

TRK_INLINE void take_runs(window_sweep *s, grid_window *w)
{
    const uint32_t run = s->next_run + WARP_LANE;
    s->run_owner = warp_owner(s->runs_before, run);
    window_bins bins = w->bins;
    WARP_FETCH(bins, s->run_owner);
    const uint32_t in_window = run - warp_read(s->runs_before, s->run_owner);
    const uint32_t points = run < s->runs ? points_of_run(bins, in_window, &s->run_start) : 0;
    s->points_before = warp_sum_before(points, &s->points);
    spend_tries(s, w, points);
    s->next_run += TRK_WARP;
    s->next_point = 0;
}

/* False, for all lanes alike, when no window has points left. A window's points come in window_next's order. */
TRK_INLINE bool sweep_next(window_sweep *s, grid_window *w, swept_point *point)
{
    while (s->next_point >= s->points) {
        if (s->next_run >= s->runs)
            return false;
        take_runs(s, w);
    }
    const uint32_t item = s->next_point + WARP_LANE, run = warp_owner(s->points_before, item);
    const uint32_t index = warp_read(s->run_start - s->points_before, run) + item;
    point->owner = warp_read(s->run_owner, run);
    point->index = item < s->points ? index : TRK_NONE;
    s->next_point += TRK_WARP;
    return true;
}

/* The points that have passed a cheap test wait here, until there is one for each lane to do costly work on. */
typedef struct {
    swept_point *items; /* shared, with room for 2 * TRK_WARP */
    uint32_t count;
} point_bundle;

TRK_INLINE point_bundle bundle_open(swept_point *room)
{
    const point_bundle bundle = {room, 0};
    room[WARP_LANE].owner = 0;
    room[WARP_LANE].index = TRK_NONE;
    warp_barrier();
    return bundle;
}

/* The bundle must not be full. */
TRK_INLINE void bundle_add(point_bundle *bundle, swept_point point, bool wanted)
{
    const uint32_t lanes = warp_vote(wanted);
    if (wanted || TRK_WARP == 1) /* a CPU saves the branch */
        bundle->items[bundle->count + lanes_before(lanes)] = point;
    bundle->count += count_lanes(lanes);
}

TRK_INLINE bool bundle_is_full(const point_bundle *bundle)
{
    return bundle->count >= TRK_WARP;
}

/* If there are too few, the first lanes get them. */
TRK_INLINE swept_point bundle_take(point_bundle *bundle)
{
    const uint32_t taken = least_u32(bundle->count, TRK_WARP);
    swept_point point = {0, TRK_NONE};
    bundle->count -= taken;
    warp_barrier();
    if (WARP_LANE < taken)
        point = bundle->items[bundle->count + WARP_LANE];
    warp_barrier();
    return point;
}
