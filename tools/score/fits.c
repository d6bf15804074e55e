#include "tools/score/fits.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *fits_parameter_name(const score_view *view, int parameter)
{
    if (parameter == RESIDUAL_PT)
        return view->is_forward ? "p" : "pt";
    return (view->reference.is_plane ? PLANE_NAMES : PERIGEE_NAMES)[parameter];
}

const char *fits_parameter_unit(const score_view *view, int parameter)
{
    return (view->reference.is_plane ? PLANE_UNITS : PERIGEE_UNITS)[parameter];
}

static bool compare_with_truth(const score_view *view, const trk_detector *detector, const float *parameters,
                               const float *covariance, const trk_particle *particle, fit_sample *sample)
{
    double fitted[PERIGEE_COUNT], variances[PERIGEE_COUNT], truth[PERIGEE_COUNT];
    for (int i = 0; i < PERIGEE_COUNT; i++) {
        fitted[i] = parameters[i];
        variances[i] = covariance[covariance_index(i, i)];
    }
    const bool on_plane = view->reference.is_plane;
    if (on_plane) {
        line_of_track(&view->reference, covariance, fitted, variances);
        line_of_particle(&detector->field, &view->reference, particle, truth);
    } else {
        perigee_of_particle(detector, particle, truth);
    }
    bool valid = true;
    for (int i = 0; i < PERIGEE_COUNT; i++) {
        const double difference = fitted[i] - truth[i];
        sample->residual[i] = i == PERIGEE_PHI && !on_plane ? remainder(difference, 2 * M_PI) : difference;
        sample->pull[i] = sample->residual[i] / sqrt(variances[i]);
        const bool is_unmeasured = i == PERIGEE_QOP && isnan(fitted[i]);
        valid = valid && (is_unmeasured || (isfinite(variances[i]) && isfinite(sample->pull[i])));
    }
    const double true_sine = on_plane ? 1 / cosh(kinematics_of_particle(particle).eta) : sin(truth[PERIGEE_THETA]);
    const double sines = view->is_forward ? 1 : true_sine / sin((double)parameters[PERIGEE_THETA]);
    sample->residual[RESIDUAL_PT] = fitted[PERIGEE_QOP] / truth[PERIGEE_QOP] * sines - 1;
    return valid;
}

trk_status fits_add(fit_samples *fits, const score_view *view, const trk_detector *detector, const trk_results *event,
                    uint32_t track, const trk_particle *particle, fit_place place, trk_error *error)
{
    if (fits->count == FIT_MAX_SAMPLES)
        return TRK_OK;
    if (!fits->samples) { /* only the pages that get used cost memory */
        fits->samples = malloc(FIT_MAX_SAMPLES * sizeof *fits->samples);
        fits->scratch = malloc(FIT_MAX_SAMPLES * sizeof *fits->scratch);
    }
    if (!fits->samples || !fits->scratch)
        return trk_fail(error, "out of memory for residuals");

    const unsigned ndf = event->tracks_ndf[track];
    fit_sample sample = {.p_value = ndf > 0 ? chi2_p_value(event->tracks_chi2[track], ndf) : NAN, .place = place};
    const float *fitted = &event->tracks_parameters[(size_t)PERIGEE_COUNT * track];
    const float *covariance = &event->tracks_covariance[(size_t)COVARIANCE_COUNT * track];
    if (compare_with_truth(view, detector, fitted, covariance, particle, &sample) &&
        isfinite(event->tracks_chi2[track]))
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

static spread spread_in_bins(const fit_samples *fits, int column, bool pulls, int pt_bin, int eta_bin)
{
    size_t count = 0;
    for (size_t i = 0; i < fits->count; i++) {
        const fit_sample *sample = &fits->samples[i];
        const fit_place place = sample->place;
        const float value = pulls ? sample->pull[column] : sample->residual[column];
        if ((pt_bin == EVERY_BIN ? place.above_pt_min : place.pt_bin == pt_bin) &&
            (eta_bin == EVERY_BIN || place.eta_bin == eta_bin) && isfinite(value))
            fits->scratch[count++] = value;
    }
    return spread_of(fits->scratch, count);
}

spread fits_residuals(const fit_samples *fits, int residual)
{
    return spread_in_bins(fits, residual, false, EVERY_BIN, EVERY_BIN);
}

spread fits_pulls(const fit_samples *fits, int parameter)
{
    return spread_in_bins(fits, parameter, true, EVERY_BIN, EVERY_BIN);
}

spread fits_residuals_in_bins(const fit_samples *fits, int residual, int pt_bin, int eta_bin)
{
    return spread_in_bins(fits, residual, false, pt_bin, eta_bin);
}

void fits_pull_histogram(const fit_samples *fits, int parameter, uint64_t counts[PULL_BINS])
{
    memset(counts, 0, PULL_BINS * sizeof *counts);
    for (size_t i = 0; i < fits->count; i++) {
        const double pull = fits->samples[i].pull[parameter];
        if (fits->samples[i].place.above_pt_min && fabs(pull) < PULL_RANGE)
            counts[(int)((pull + PULL_RANGE) / (2 * PULL_RANGE) * PULL_BINS)]++;
    }
}

uint64_t fits_p_value_histogram(const fit_samples *fits, uint64_t counts[P_VALUE_BINS])
{
    memset(counts, 0, P_VALUE_BINS * sizeof *counts);
    uint64_t total = 0;
    for (size_t i = 0; i < fits->count; i++) {
        const double p = fits->samples[i].p_value;
        if (fits->samples[i].place.above_pt_min && !isnan(p)) {
            counts[(int)fmin(p * P_VALUE_BINS, P_VALUE_BINS - 1)]++;
            total++;
        }
    }
    return total;
}
