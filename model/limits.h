/* model/limits.h: the stated limits. Input past one is refused before memory is spent on it. */
#pragma once

#include <stdint.h>

#define TRK_NONE UINT32_MAX /* an index that points nowhere */

#define TRK_MAX_LENGTH 1e6      /* mm; keeps squares and products far from float's range */
#define TRK_MAX_BEAM_SLOPE 0.1F /* a float, like the slope, so that 0.1 itself is within it */
#define TRK_MAX_X_OVER_X0 100
#define TRK_MAX_AREAL_DENSITY 1e4 /* g/cm2 */

enum {
    TRK_MAX_MODULES = 1 << 20,
    TRK_MAX_LAYERS = 1024,
    TRK_MAX_MATERIAL_SURFACES = 4096,
    TRK_MAX_MATERIAL_BINS = 1 << 22,
    TRK_MAX_DEAD_CELLS = 1 << 26,
    TRK_MAX_FIELD_POINTS = 1 << 25,
    TRK_MAX_CHANNELS = 65535,           /* along either axis of a module */
    TRK_MAX_EVENT_CELLS = 1 << 26,      /* cells, or ready measurements, in one event */
    TRK_MAX_EVENT_CANDIDATES = 1 << 22, /* seeds that one pass may follow in one event */
    TRK_MAX_PASSES = 32,
    TRK_SEED_HITS = 4,
    TRK_MAX_LATER_HITS = 65535, /* of a looper, after its first leg */
};

/* X(name, what was bounded): the bounds on work. One acts only where it is reached, and sets its bit in
 * /events/limited, counted in this order. */
#define TRK_BOUNDS(X)                                \
    X(BIN, "hits in a bin of a layer")               \
    X(DOUBLETS, "doublets of a hit")                 \
    X(TRIES, "hits tried for a seed or a track")     \
    X(PARTNERS, "layers that a layer pairs up with") \
    X(NEIGHBOURS, "neighbours of a TPC cluster")     \
    X(TRACK_HITS, "hits on a track")                 \
    X(SEEDS, "seeds in a pass")                      \
    X(GHOSTS, "strips that a stereo strip crosses")

typedef enum {
#define X(name, what) TRK_BOUND_##name,
    TRK_BOUNDS(X)
#undef X
        TRK_BOUND_COUNT
} trk_bound;
