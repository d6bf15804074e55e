/* tools/score/fits.h: the fitted parameters of found particles against the true ones. */
#pragma once

#include "model/results.h"
#include "tools/score/bins.h"
#include "tools/score/perigee.h"
#include "tools/score/statistics.h"

enum { FIT_MAX_SAMPLES = 1 << 20 }; /* more would cost memory and tell nothing new, so later ones are left out */

/* After the perigee's parameters comes the relative error in q/pT, which unlike that in pT is Gaussian. In a
 * forward view it is that in q/p. */
enum { RESIDUAL_PT = PERIGEE_COUNT, RESIDUAL_COUNT };

/* Where a particle stands in the tables. */
typedef struct {
    int16_t pt_bin, eta_bin; /* or NO_BIN */
    bool above_pt_min;
} fit_place;

/* Those of the momentum are NaN where no field measures it. */
typedef struct {
    float residual[RESIDUAL_COUNT]; /* fitted less true */
    float pull[PERIGEE_COUNT];
    float p_value;
    fit_place place;
} fit_sample;

/* Zeroed, it is empty and ready. */
typedef struct {
    fit_sample *samples;
    float *scratch;
    size_t count;
    uint64_t invalid; /* tracks with a value that is not finite, or a variance that is not positive */
} fit_samples;

/* In what terms tracks are held against particles. Zeroed, it is a collider's. */
typedef struct {
    trk_reference reference;
    bool is_forward;       /* by momentum and angle, and without the cuts that suit a barrel */
    trk_plane_stack stack; /* then */
} score_view;

const char *fits_parameter_name(const score_view *view, int parameter);
const char *fits_parameter_unit(const score_view *view, int parameter);

trk_status fits_add(fit_samples *fits, const score_view *view, const trk_detector *detector, const trk_results *event,
                    uint32_t track, const trk_particle *particle, fit_place place, trk_error *error);
void fits_free(fit_samples *fits);

/* Of the particles above pt_min. */
spread fits_residuals(const fit_samples *fits, int residual);
spread fits_pulls(const fit_samples *fits, int parameter);

enum { EVERY_BIN = -2 };

/* In a bin of pT and one of eta. EVERY_BIN of pT stands for the particles above pt_min. */
spread fits_residuals_in_bins(const fit_samples *fits, int residual, int pt_bin, int eta_bin);

enum { PULL_RANGE = 5, PULL_BINS = 40, P_VALUE_BINS = 10 };

/* Pulls outside the range are in no bin. */
void fits_pull_histogram(const fit_samples *fits, int parameter, uint64_t counts[PULL_BINS]);

/* Returns the sum of the counts. */
uint64_t fits_p_value_histogram(const fit_samples *fits, uint64_t counts[P_VALUE_BINS]);
