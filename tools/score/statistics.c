#include "tools/score/statistics.h"

#include <math.h>
#include <stdlib.h>

void mean_add(event_mean *mean, double value)
{
    if (isnan(value))
        return;
    mean->sum += value;
    mean->events++;
}

double mean_of(event_mean mean)
{
    return mean.events ? mean.sum / (double)mean.events : NAN;
}

/* Welford's update, in which equal values leave no spread. */
void moments_add(moments *m, double value)
{
    const double distance = value - m->mean;
    m->mean += distance / (double)++m->count;
    m->squares += distance * (value - m->mean);
}

double moments_mean(moments m)
{
    return m.count ? m.mean : NAN;
}

double moments_rms(moments m)
{
    return m.count ? sqrt(m.squares / (double)m.count) : NAN;
}

double moments_error(moments m)
{
    return m.count > 1 ? moments_rms(m) / sqrt((double)m.count - 1) : NAN;
}

trk_status samples_add(sample_list *list, double value, trk_error *error)
{
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 1024;
        float *moved = realloc(list->values, capacity * sizeof *moved);
        if (!moved)
            return trk_fail(error, "out of memory for %zu residuals", capacity);
        list->values = moved;
        list->capacity = capacity;
    }
    list->values[list->count++] = (float)value;
    return TRK_OK;
}

static int ascending(const void *a, const void *b)
{
    const float x = *(const float *)a, y = *(const float *)b;
    return (x > y) - (x < y);
}

static double quantile_of_sorted(const float *values, size_t count, double share)
{
    const double rank = share * (double)(count - 1);
    const size_t below = (size_t)rank, above = below + 1 < count ? below + 1 : below;
    return values[below] + (rank - (double)below) * ((double)values[above] - values[below]);
}

double quantile(float *values, size_t count, double share)
{
    if (count == 0)
        return NAN;
    qsort(values, count, sizeof *values, ascending);
    return quantile_of_sorted(values, count, share);
}

/* The slope of the quantiles against their share. The window narrows as the sample grows, and keeps off its ends. */
static double quantile_slope(const float *values, size_t count, double share)
{
    const double window = fmin(0.12, 0.35 / cbrt((double)count));
    return (quantile_of_sorted(values, count, share + window) - quantile_of_sorted(values, count, share - window)) /
           (2 * window);
}

/* The share of a sample that lies below a value is binomial, and the slopes turn its errors into the quantiles'. */
static double width_error(const float *values, size_t count, double tail)
{
    const double low = quantile_slope(values, count, tail), high = quantile_slope(values, count, 1 - tail);
    const double variance = tail * (1 - tail) * (low * low + high * high) - 2 * tail * tail * low * high;
    return count > 1 ? sqrt(variance / (double)count) / 2 : NAN;
}

spread spread_of(float *values, size_t count)
{
    if (count == 0)
        return (spread){0, NAN, NAN, NAN, NAN, NAN};
    const double tail = erfc(M_SQRT1_2) / 2;
    const double low = quantile(values, count, tail), high = quantile_of_sorted(values, count, 1 - tail);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    const double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (spread){count,
                    mean,
                    sqrt(squares / (double)count),
                    quantile_of_sorted(values, count, 0.5),
                    (high - low) / 2,
                    width_error(values, count, tail)};
}

/* The upper incomplete gamma function obeys Q(a + 1, x) = Q(a, x) + x^a exp(-x) / Gamma(a + 1), from Q(0, x) = 0 or
 * Q(1/2, x) = erfc(sqrt x). */
double chi2_p_value(double chi2, unsigned ndf)
{
    if (chi2 <= 0)
        return 1;
    if (isinf(chi2))
        return 0;
    const double x = chi2 / 2;
    double p = ndf % 2 ? erfc(sqrt(x)) : 0;
    for (unsigned twice_a = ndf % 2; twice_a < ndf; twice_a += 2)
        p += exp(twice_a / 2.0 * log(x) - x - lgamma(twice_a / 2.0 + 1));
    return p;
}
