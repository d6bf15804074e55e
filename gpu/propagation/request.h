/* gpu/propagation/request.h: tracks to be taken from their perigees to points or planes, and where the results go. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum { TRK_REACHED, TRK_REACHED_BEYOND_FIELD, TRK_MISSED, TRK_RANGED_OUT, TRK_INVALID } trk_outcome;

enum { TRK_POINT_WIDTH = 3, TRK_PLANE_WIDTH = 9 };

/* X(name, type, width): arrays with a row for each track, which mean what lib/trkmpi.h says. */
#define TRK_PROPAGATION_INPUTS(X)                                           \
    X(parameters, float, 5)                                                 \
    X(covariance, float, 15)          /* may be NULL */                     \
    X(mass, float, 1)                 /* may be NULL */                     \
    X(points, float, TRK_POINT_WIDTH) /* either this or the next is NULL */ \
    X(planes, float, TRK_PLANE_WIDTH)

#define TRK_PROPAGATION_OUTPUTS(X)                 \
    X(new_parameters, float, 5)                    \
    X(new_covariance, float, 15) /* may be NULL */ \
    X(path, float, 1)            /* may be NULL */ \
    X(outcome, uint8_t, 1)

typedef struct {
    size_t count;
    int direction; /* to a plane: +1 with the flight, -1 against it, or 0 for the one that approaches it */
#define X(name, type, width) const type *name;
    TRK_PROPAGATION_INPUTS(X)
#undef X
#define X(name, type, width) type *name;
    TRK_PROPAGATION_OUTPUTS(X)
#undef X
} trk_propagation;
