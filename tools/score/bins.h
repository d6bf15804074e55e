/* tools/score/bins.h: the axes against which efficiency, fake rate and resolutions are tabulated. */
#pragma once

#include <stdint.h>

typedef enum { AXIS_PT, AXIS_ETA, AXIS_PHI, AXIS_RADIUS, AXIS_COUNT } axis_kind;

enum { AXIS_MAX_BINS = 16 };

typedef struct {
    const char *name;
    int bins;
    double edges[AXIS_MAX_BINS + 1];
} axis;

extern const axis AXES[AXIS_COUNT];

/* A value beyond either end falls in that end's bin. */
int axis_bin(axis_kind kind, double value);

typedef struct {
    uint64_t particles, found, judged, fakes;
} bin_tally;
