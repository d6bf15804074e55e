/* gpu/runtime/shapes.h: launch shapes for each type of GPU. They change speed, never results. */
#pragma once

/* Kinds of kernel. A kernel is compiled for at most MAX_THREADS a block and at least MIN_BLOCKS on a multiprocessor,
 * which together bound its registers. */
typedef enum {
    SHAPE_LIGHT,
    SHAPE_SEARCH,
    SHAPE_FILTER,
    SHAPE_TILE,
    SHAPE_MODULE,
    SHAPE_EVENT,
    SHAPE_STEPPING,
    SHAPE_SWEEP,
    SHAPE_STRAND,
    SHAPE_COUNT
} trk_kind;

enum {
    SHAPE_LIGHT_MAX_THREADS = 256, /* a few loads and stores an item */
    SHAPE_LIGHT_MIN_BLOCKS = 4,
    SHAPE_SEARCH_MAX_THREADS = 128, /* loops over a window of hits */
    SHAPE_SEARCH_MIN_BLOCKS = 6,
    SHAPE_FILTER_MAX_THREADS = 256, /* a Kalman filter in registers */
    SHAPE_FILTER_MIN_BLOCKS = 2,
    SHAPE_TILE_MAX_THREADS = 256, /* a group for each tile of cells */
    SHAPE_TILE_MIN_BLOCKS = 4,
    SHAPE_MODULE_MAX_THREADS = 64, /* a group for each module */
    SHAPE_MODULE_MIN_BLOCKS = 16,
    SHAPE_EVENT_MAX_THREADS = 1024, /* a group for each event */
    SHAPE_EVENT_MIN_BLOCKS = 1,
    SHAPE_STEPPING_MAX_THREADS = 256, /* Kalman filters that step together, and so share the instruction cache */
    SHAPE_STEPPING_MIN_BLOCKS = 2,
    SHAPE_SWEEP_MAX_THREADS = 32, /* a warp that shares its windows */
    SHAPE_SWEEP_MIN_BLOCKS = 24,
    SHAPE_STRAND_MAX_THREADS = 128, /* few and long items, whose reads are scattered */
    SHAPE_STRAND_MIN_BLOCKS = 4,
};

/* X(type, first and last compute capability, blocks a multiprocessor for each kind). Threads stride over the items
 * that are left. Only Hopper's row is measured; the others are defaults, scaled by the threads that a multiprocessor
 * holds. */
#define TRK_LAUNCH_TABLE(X)                                 \
    X(Ampere, 80, 80, 8, 32, 16, 8, 32, 2, 4, 128, 32)      \
    X(Ampere, 86, 87, 6, 24, 12, 6, 16, 1, 4, 128, 32)      \
    X(Ada, 89, 89, 6, 24, 12, 6, 24, 1, 4, 128, 32)         \
    X(Hopper, 90, 90, 4, 12, 16, 8, 32, 2, 4, 128, 32)      \
    X(Blackwell, 100, 119, 8, 32, 16, 8, 32, 2, 4, 128, 32) \
    X(Blackwell, 120, 129, 6, 24, 12, 6, 24, 1, 4, 128, 32) \
    X(default, 0, 9999, 4, 16, 8, 4, 16, 1, 4, 128, 32)
