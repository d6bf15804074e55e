/* tools/score/statistics.h: the little statistics that scoring needs. */
#pragma once

#include <stddef.h>

typedef struct {
    size_t count;
    double mean;
    double rms; /* about the mean */
    double median;
    double width; /* half the central interval that holds 68.27%: a Gaussian's sigma, whatever the tails */
} spread;

/* Both sort the values, which must not be NaN, and give NaN for none. Quantiles are interpolated linearly. */
double quantile(float *values, size_t count, double share);
spread spread_of(float *values, size_t count);

/* The probability of a chi-square at least this large. */
double chi2_p_value(double chi2, unsigned ndf);
