/* gpu/fit/fitted.h: the fit's results. */
#pragma once

#include "gpu/collect/store.h"
#include "gpu/math/covariance.h"

typedef struct TRK_ALIGNED {
    float parameters[PAR_COUNT], covariance[TRIANGLE_SIZE];
    float chi2;
    uint32_t first_hit; /* in the store */
    uint16_t ndf;
    uint16_t found_hits, hit_count, outliers; /* before the fit; less a tail that it cut off; those among the rest */
    uint8_t holes, inner_holes, pass;
    bool good;      /* false drops the track: the fit failed, or */
    bool is_joined; /* another has taken over its hits */
} fitted_track;

typedef struct {
    float residual[2], residual_variance[2], state[6];
} smoothed_hit;

typedef struct {
    fitted_track *tracks; /* in their final order */
    trk_count count;
    uint8_t *is_outlier;    /* as the store's hits */
    smoothed_hit *smoothed; /* likewise; NULL unless requested */
} trk_fitted;
