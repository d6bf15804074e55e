/* tests/gpu/least_squares.h: a global fit in double, whose unknowns are the perigee and two kinks at each module.
 * Derivatives are numerical, so it shares no formula with the Kalman filter. */
#pragma once

#include "tests/gpu/toy.h"

enum { FIT_MAX_HITS = 24 };

typedef struct {
    double parameters[PARAMETERS], covariance[PARAMETERS][PARAMETERS], chi2;
    int ndf;
    double residual[FIT_MAX_HITS][2], residual_variance[FIT_MAX_HITS][2]; /* the variance is that of an unused hit */
    toy_state states[FIT_MAX_HITS];                                       /* as it leaves each module */
    double kink_sigma[FIT_MAX_HITS];
} reference_fit;

/* Starts from the track's own parameters. The hit `unused`, unless that is -1, only scatters. */
reference_fit fit_least_squares(const trk_detector *detector, const toy_track *track, int unused);
