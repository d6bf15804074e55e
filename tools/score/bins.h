/* tools/score/bins.h: the axes against which rates and resolutions are tabulated. */
#pragma once

#include "model/error.h"

#include <stdbool.h>
#include <stdint.h>

/* A gun's particles have one pT, or one eta, only as nearly as their files keep it: to six digits in a CSV file. So
 * that they stay together, a value that only rounding parts from an edge or a cut is on it. Both are false for NaN. */
bool is_at_least(double value, double edge);
bool is_at_most(double value, double edge);

typedef enum { AXIS_PT, AXIS_ETA, AXIS_PHI, AXIS_RADIUS, AXIS_COUNT } axis_kind;

extern const char *const AXIS_NAMES[AXIS_COUNT];

/* A forward view has the momentum in the place of pT, and the angle to the planes' axis in that of eta. */
extern const char *const FORWARD_AXIS_NAMES[AXIS_COUNT];

enum { AXIS_MAX_BINS = 200, NO_BIN = -1 };

typedef struct {
    double edges[AXIS_MAX_BINS + 1];
    int bins;
    bool is_closed; /* a value beyond either end is in no bin, and not in that end's */
} bin_axis;

extern const bin_axis DEFAULT_AXES[AXIS_COUNT], FORWARD_AXES[AXIS_PHI];

/* A bin has its lower edge, and the last one its upper edge too. NaN is in none. */
int axis_bin(const bin_axis *a, double value);

/* From rising edges, "1,2,5", or from "FROM:TO:N", whose bins are even in the logarithm for pT. The axis is closed. */
trk_status axis_parse(const char *text, axis_kind kind, bool is_forward, bin_axis *a, trk_error *error);

enum { MAX_MOMENTA = 32 };

/* The distinct values of pT in a sample, while they are few. Zeroed, it is empty. */
typedef struct {
    double values[MAX_MOMENTA]; /* rising */
    int count;
    bool are_many;
    uint64_t particles;
} momentum_list;

void momenta_add(momentum_list *list, double pt);

/* If the sample is a gun's, makes an axis with a bin around each momentum, and returns true. */
bool momenta_make_axis(const momentum_list *list, bin_axis *a);
