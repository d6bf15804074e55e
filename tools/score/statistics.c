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

spread spread_of(float *values, size_t count)
{
    if (count == 0)
        return (spread){0, NAN, NAN, NAN, NAN};
    const double tail = erfc(M_SQRT1_2) / 2;
    const double low = quantile(values, count, tail), high = quantile_of_sorted(values, count, 1 - tail);
    double sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++)
        sum += values[i];
    const double mean = sum / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += (values[i] - mean) * (values[i] - mean);
    return (spread){count, mean, sqrt(squares / (double)count), quantile_of_sorted(values, count, 0.5),
                    (high - low) / 2};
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
