#include "tools/score/fits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool compare_with_truth(const float *fitted, const float *covariance, const double *truth, fit_sample *sample)
{
    bool valid = true;
    for (int i = 0; i < PERIGEE_COUNT; i++) {
        const double difference = fitted[i] - truth[i], variance = covariance[covariance_index(i, i)];
        sample->residual[i] = i == PERIGEE_PHI ? remainder(difference, 2 * M_PI) : difference;
        sample->pull[i] = sample->residual[i] / sqrt(variance);
        valid = valid && isfinite(variance) && isfinite(sample->pull[i]);
    }
    return valid;
}

trk_status fits_add(fit_samples *fits, const trk_detector *detector, const trk_results *event, uint32_t track,
                    const trk_particle *particle, bool above_pt_min, trk_error *error)
{
    if (fits->count == FIT_MAX_SAMPLES)
        return TRK_OK;
    if (!fits->samples) { /* only the pages that get used cost memory */
        fits->samples = malloc(FIT_MAX_SAMPLES * sizeof *fits->samples);
        fits->scratch = malloc(FIT_MAX_SAMPLES * sizeof *fits->scratch);
    }
    if (!fits->samples || !fits->scratch)
        return trk_fail(error, "out of memory for residuals");

    const kinematics k = kinematics_of_particle(particle);
    const unsigned ndf = event->tracks_ndf[track];
    fit_sample sample = {
        .p_value = ndf > 0 ? chi2_p_value(event->tracks_chi2[track], ndf) : NAN,
        .pt_bin = axis_bin(AXIS_PT, k.pt),
        .eta_bin = axis_bin(AXIS_ETA, k.eta),
        .above_pt_min = above_pt_min,
    };
    double truth[PERIGEE_COUNT];
    perigee_of_particle(detector, particle, truth);
    const float *fitted = &event->tracks_parameters[(size_t)PERIGEE_COUNT * track];
    const float *covariance = &event->tracks_covariance[(size_t)COVARIANCE_COUNT * track];
    if (compare_with_truth(fitted, covariance, truth, &sample) && isfinite(event->tracks_chi2[track]))
        fits->samples[fits->count++] = sample;
    else
        fits->invalid++;
    return TRK_OK;
}

void fits_free(fit_samples *fits)
{
    free(fits->samples);
    free(fits->scratch);
    *fits = (fit_samples){0};
}

static spread overall(const fit_samples *fits, int parameter, bool pulls)
{
    size_t count = 0;
    for (size_t i = 0; i < fits->count; i++) {
        const fit_sample *sample = &fits->samples[i];
        if (sample->above_pt_min)
            fits->scratch[count++] = pulls ? sample->pull[parameter] : sample->residual[parameter];
    }
    return spread_of(fits->scratch, count);
}

spread fits_residuals(const fit_samples *fits, int parameter)
{
    return overall(fits, parameter, false);
}

spread fits_pulls(const fit_samples *fits, int parameter)
{
    return overall(fits, parameter, true);
}

spread fits_residuals_in_bin(const fit_samples *fits, int parameter, axis_kind kind, int bin)
{
    size_t count = 0;
    for (size_t i = 0; i < fits->count; i++) {
        const fit_sample *sample = &fits->samples[i];
        if (kind == AXIS_PT ? sample->pt_bin == bin : sample->above_pt_min && sample->eta_bin == bin)
            fits->scratch[count++] = sample->residual[parameter];
    }
    return spread_of(fits->scratch, count);
}

void fits_pull_histogram(const fit_samples *fits, int parameter, uint64_t counts[PULL_BINS])
{
    memset(counts, 0, PULL_BINS * sizeof *counts);
    for (size_t i = 0; i < fits->count; i++) {
        const double pull = fits->samples[i].pull[parameter];
        if (fits->samples[i].above_pt_min && fabs(pull) < PULL_RANGE)
            counts[(int)((pull + PULL_RANGE) / (2 * PULL_RANGE) * PULL_BINS)]++;
    }
}

uint64_t fits_p_value_histogram(const fit_samples *fits, uint64_t counts[P_VALUE_BINS])
{
    memset(counts, 0, P_VALUE_BINS * sizeof *counts);
    uint64_t total = 0;
    for (size_t i = 0; i < fits->count; i++) {
        const double p = fits->samples[i].p_value;
        if (fits->samples[i].above_pt_min && !isnan(p)) {
            counts[(int)fmin(p * P_VALUE_BINS, P_VALUE_BINS - 1)]++;
            total++;
        }
    }
    return total;
}
