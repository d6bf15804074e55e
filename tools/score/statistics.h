/* tools/score/statistics.h: the little statistics that scoring needs. */
#pragma once

#include "model/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    double sum;
    uint64_t events; /* in which the figure is defined */
} event_mean;

/* NaN stands for a figure that is not defined: it is not added, and it is the mean of no events. */
void mean_add(event_mean *mean, double value);
double mean_of(event_mean mean);

/* Zeroed, it is empty. */
typedef struct {
    float *values; /* from malloc */
    size_t count, capacity;
} sample_list;

trk_status samples_add(sample_list *list, double value, trk_error *error);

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
