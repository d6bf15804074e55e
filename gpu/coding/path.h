/* gpu/coding/path.h: the track model of packed clusters: a helix around z, which each cluster corrects by the gains of
 * a least-squares fit. It is part of the file format, so it shares nothing with the Kalman filter, and it has only
 * integers, on which no two machines or compilers disagree. The bounds keep every product within 64 bits. */
#pragma once

#include "gpu/runtime/portable.h"
#include "model/clusters.h"
#include "model/frames.h"

#define PATH_ONE ((int64_t)FRAME_ONE)
#define PATH_REACH ((int64_t)4 * FRAME_REACH)
#define PATH_STEEPEST (64 * PATH_ONE)
#define PATH_CURVATURE_SCALE ((int64_t)1 << 24)
#define PATH_MOST_CURVATURE ((int64_t)1 << 32)

enum {
    PATH_STRAIGHT = 7, /* clusters, up to which it is a line */
    PATH_MEMORY = 48,  /* and the most that the gains count */
};

typedef struct {
    int64_t point[3];
    int64_t direction[3]; /* of length PATH_ONE in x and y */
    int64_t curvature;    /* the turn, where PATH_ONE is a radian, over a length of PATH_CURVATURE_SCALE */
    int64_t span;         /* from the first cluster that it counts to the last */
    int32_t count;        /* of those */
} track_path;

TRK_INLINE int64_t between(int64_t value, int64_t low, int64_t high)
{
    return value < low ? low : value > high ? high : value;
}

TRK_INLINE int64_t within(int64_t value, int64_t bound)
{
    return between(value, -bound, bound);
}

TRK_INLINE int64_t magnitude(int64_t value)
{
    return value < 0 ? -value : value;
}

/* Rounded down, of a number below 2^56. */
TRK_INLINE int64_t whole_root(int64_t number)
{
    int64_t root = 0;
    TRK_ROLLED
    for (int64_t bit = 1 << 27; bit > 0; bit /= 2)
        root += (root + bit) * (root + bit) <= number ? bit : 0;
    return root;
}

TRK_INLINE void place_in_frame(const trk_frame *frame, const uint32_t position[2], int64_t point[3])
{
    const int64_t u = within((int64_t)position[0] * frame->step[0] / FRAME_STEP_ONE, PATH_REACH);
    const int64_t v = within((int64_t)position[1] * frame->step[1] / FRAME_STEP_ONE, PATH_REACH);
    TRK_UNROLL
    for (int k = 0; k < 3; k++)
        point[k] = within(frame->corner[k] + (u * frame->axis[0][k] + v * frame->axis[1][k]) / PATH_ONE, PATH_REACH);
}

TRK_INLINE uint32_t position_in_frame(const trk_frame *frame, int axis, const int64_t point[3])
{
    int64_t along = 0;
    TRK_UNROLL
    for (int k = 0; k < 3; k++)
        along += (point[k] - frame->corner[k]) * frame->axis[axis][k];
    const int64_t steps = (along / (PATH_ONE / FRAME_STEP_ONE) + frame->step[axis] / 2) / frame->step[axis];
    return (uint32_t)between(steps, 0, (int64_t)frame->channels[axis] * CLUSTER_STEPS - 1);
}

/* By at most half a radian. These terms keep the length to a part in 8,000. */
TRK_INLINE void turn(int64_t direction[3], int64_t angle)
{
    angle = within(angle, PATH_ONE / 2);
    const int64_t squared = angle * angle / PATH_ONE;
    const int64_t cosine = PATH_ONE - squared / 2, sine = angle - angle * squared / (8 * PATH_ONE);
    const int64_t x = direction[0], y = direction[1];
    direction[0] = (cosine * x - sine * y) / PATH_ONE;
    direction[1] = (sine * x + cosine * y) / PATH_ONE;
}

/* In x and y, along a straight line. */
TRK_INLINE int64_t length_to_plane(const int64_t normal[3], int64_t gap, const int64_t direction[3])
{
    const int64_t least_rate = PATH_ONE / 16;
    const int64_t rate = (normal[0] * direction[0] + normal[1] * direction[1] + normal[2] * direction[2]) / PATH_ONE;
    return within(gap / (magnitude(rate) > least_rate ? rate : rate < 0 ? -least_rate : least_rate), FRAME_REACH);
}

/* Moves the path to a frame's plane, and returns how far that is. */
TRK_INLINE int64_t path_advance(track_path *path, const trk_frame *frame)
{
    const int32_t *u = frame->axis[0], *v = frame->axis[1];
    int64_t normal[3], gap = 0;
    TRK_UNROLL
    for (int k = 0; k < 3; k++) {
        normal[k] = ((int64_t)u[(k + 1) % 3] * v[(k + 2) % 3] - (int64_t)u[(k + 2) % 3] * v[(k + 1) % 3]) / PATH_ONE;
        gap += normal[k] * (frame->corner[k] - path->point[k]);
    }
    const int64_t half_turn =
        path->curvature * length_to_plane(normal, gap, path->direction) / (2 * PATH_CURVATURE_SCALE);
    turn(path->direction, half_turn);
    const int64_t length = length_to_plane(normal, gap, path->direction);
    TRK_UNROLL
    for (int k = 0; k < 3; k++)
        path->point[k] = within(path->point[k] + length * path->direction[k] / PATH_ONE, PATH_REACH);
    turn(path->direction, path->curvature * length / PATH_CURVATURE_SCALE - half_turn);
    return between(magnitude(length), 1, FRAME_REACH);
}

/* Puts the path at `to`, heading straight on from `from`. */
TRK_INLINE void path_aim(track_path *path, const int64_t from[3], const int64_t to[3])
{
    const int64_t x = to[0] - from[0], y = to[1] - from[1];
    path->span = whole_root(x * x + y * y) + 1;
    path->curvature = 0;
    path->count++;
    TRK_UNROLL
    for (int k = 0; k < 3; k++) {
        path->direction[k] = within((to[k] - from[k]) * PATH_ONE / path->span, PATH_STEEPEST);
        path->point[k] = to[k];
    }
}

/* The clusters that the gains count: after a long step, the earlier ones say little. */
TRK_INLINE int32_t path_trust(const track_path *path, int64_t length)
{
    const int32_t most = path->count < PATH_MEMORY ? path->count + 1 : PATH_MEMORY;
    return most < 3 || 2 * path->span >= most * length ? most : (int32_t)between(2 * path->span / length, 3, most);
}

/* Takes in its third or a later cluster, on the plane to which it has advanced by `length`. `n` is its trust. */
TRK_INLINE void path_correct(track_path *path, int64_t length, int32_t n, const int64_t point[3])
{
    path->span = within(path->span + length, PATH_REACH);
    const int64_t spacing = path->span / (n - 1) + 1;
    const int64_t x = point[0] - path->point[0], y = point[1] - path->point[1], z = point[2] - path->point[2];
    const int64_t aside = within((path->direction[0] * y - path->direction[1] * x) / spacing, PATH_STEEPEST);
    const int32_t pairs = n * (n + 1), triples = pairs * (n + 2);
    const bool bends = n > PATH_STRAIGHT;
    const int32_t line_gain = FRAME_ONE * (4 * n - 2) / pairs, line_turn = FRAME_ONE * 6 / pairs;
    const int64_t gain = bends ? PATH_ONE * (9 * n * (n - 1) + 6) / triples : line_gain;
    const int32_t turn_gain = bends ? FRAME_ONE * (36 * n - 18) / triples : line_turn;
    path->point[0] += x * gain / PATH_ONE;
    path->point[1] += y * gain / PATH_ONE;
    path->point[2] += z * line_gain / PATH_ONE;
    path->direction[2] = within(path->direction[2] + z * line_turn / spacing, PATH_STEEPEST);
    turn(path->direction, aside * turn_gain / PATH_ONE);
    if (bends)
        path->curvature =
            within(path->curvature + aside * 60 * PATH_CURVATURE_SCALE / (triples * spacing), PATH_MOST_CURVATURE);
    if (path->count == PATH_MEMORY)
        path->span -= path->span / PATH_MEMORY;
    else
        path->count++;
}
