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
    uint64_t count;
    double mean, squares; /* the sum of those of the distances from the mean */
} moments;

/* A figure is NaN for too few values. */
void moments_add(moments *m, double value);
double moments_mean(moments m);
double moments_rms(moments m);   /* about the mean */
double moments_error(moments m); /* of the mean */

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
    double width;       /* half the central interval that holds 68.27%: a Gaussian's sigma, whatever the tails */
    double width_error; /* its standard error, which assumes no shape either */
} spread;

/* Both sort the values, which must not be NaN, and give NaN for none. Quantiles are interpolated linearly. */
double quantile(float *values, size_t count, double share);
spread spread_of(float *values, size_t count);

/* The probability of a chi-square at least this large. */
double chi2_p_value(double chi2, unsigned ndf);
