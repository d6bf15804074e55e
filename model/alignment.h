/* model/alignment.h: what tracks tell of the modules' places, and the record of an alignment. */
#pragma once

#include <stdint.h>

/* A module's constants are its shifts along its own u, v and w, in mm, and then its rotations about those axes through
 * its centre, in radians. A layer's are the same for x, y and z, through the mean of its modules' centres. */
enum { TRK_SHIFTS = 3, TRK_CONSTANTS = 6 };

/* The normal equations are summed in integers, so that no order matters. In them a rotation counts as the shift that it
 * gives at the end of this lever, in mm, and all sums have so many steps for each unit. */
enum { TRK_ALIGN_LEVER = 128, TRK_ALIGN_STEPS = 1 << 20 };

/* No sum of a module can have overflowed while its load is below this. */
#define TRK_ALIGN_MOST_LOAD ((int64_t)1 << 42)

/* The errors come from solving for so many right-hand sides in which each track has a random sign. */
enum { TRK_ALIGN_SAMPLES = 16 };

/* A block of the matrix, in 1/mm^2. */
typedef struct {
    uint32_t row, column; /* modules; the column is not above the row */
    int64_t sums[TRK_CONSTANTS][TRK_CONSTANTS];
} trk_pair_sums;

typedef enum { TRK_BEFORE, TRK_AFTER, TRK_MOMENTS } trk_moment;

/* Of the residuals along one axis against the tracks fitted without them, each weighted by its inverse variance. */
typedef struct {
    int64_t weight, sum[TRK_MOMENTS], squares[TRK_MOMENTS];
} trk_residual_sums;

/* All members are int64_t, so that ranks can add them as an array. */
typedef struct {
    int64_t hits, tracks; /* the tracks that start in it */
    int64_t load;         /* a bound on its sums, in whole units */
    int64_t right[TRK_CONSTANTS], samples[TRK_ALIGN_SAMPLES][TRK_CONSTANTS];
    trk_residual_sums residuals[2];
} trk_module_sums;

/* Owns its arrays, which come from malloc. */
typedef struct {
    trk_module_sums *modules;
    trk_pair_sums *pairs; /* in any order */
    uint64_t pair_count;
} trk_alignment_sums;

/* Of a module or a layer. */
typedef struct {
    uint64_t hits;
    uint8_t is_aligned; /* 0 if it was fixed, or had too few hits */
    double constants[TRK_CONSTANTS], errors[TRK_CONSTANTS];
    double mean[TRK_MOMENTS][2], rms[TRK_MOMENTS][2];               /* of the residuals in u and v; NaN without any */
    double in_layer[TRK_CONSTANTS], in_layer_errors[TRK_CONSTANTS]; /* a module's constants less its layer's part */
    uint32_t label;                                                 /* a layer's */
} trk_aligned;

typedef struct {
    double window; /* the error that was added to every hit's, mm */
    uint64_t events, tracks;
    double step;     /* the rms of the change that it asks for, in errors of the constants */
    uint8_t modules; /* 0 if only layers were free */
} trk_alignment_round;

enum { TRK_MAX_ALIGNMENT_ROUNDS = 100 };

typedef struct {
    trk_aligned *modules, *layers; /* from malloc; the layers by rising label */
    uint32_t module_count, layer_count, round_count;
    uint8_t has_converged;
    trk_alignment_round rounds[TRK_MAX_ALIGNMENT_ROUNDS];
} trk_alignment;
