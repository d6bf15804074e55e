/* gpu/fit/fitted.h: the fit's results. */
#pragma once

#include "gpu/collect/store.h"
#include "gpu/math/covariance.h"

typedef struct TRK_ALIGNED {
    float parameters[PAR_COUNT], covariance[TRIANGLE_SIZE];
    float chi2, dedx, mass;
    uint32_t first_hit; /* in the store */
    later_legs later;   /* set when the columns are written */
    uint16_t ndf;
    uint16_t found_hits, hit_count, outliers; /* before the fit; less a tail that it cut off; those among the rest */
    uint8_t holes, inner_holes, pass;
    bool good; /* false drops the track: the fit failed, or it was left out */
    bool is_left_out;
    bool lacks_momentum; /* no field has measured it */
} fitted_track;

/* The columns of /tracks that follow from the track alone. */
TRK_INLINE void write_fitted(const trk_results *out, size_t row, const fitted_track *track)
{
    const uint32_t kept_hits = track->hit_count - track->outliers;
    copy_floats(out->tracks_parameters, row, track->parameters, PAR_COUNT);
    copy_floats(out->tracks_covariance, row, track->covariance, TRIANGLE_SIZE);
    out->tracks_chi2[row] = track->chi2;
    out->tracks_ndf[row] = track->ndf;
    out->tracks_holes[row] = track->holes;
    out->tracks_inner_holes[row] = track->inner_holes;
    out->tracks_outliers[row] = (uint8_t)(track->found_hits - kept_hits);
    out->tracks_dedx[row] = track->dedx;
    out->tracks_mass[row] = track->mass;
    out->tracks_later_hits[row] = (uint16_t)track->later.hit_count;
    out->tracks_pass[row] = track->pass;
    if (out->tracks_hit_count)
        out->tracks_hit_count[row] = kept_hits + track->later.hit_count;
}

typedef struct {
    float residual[2], residual_variance[2], state[6];
} smoothed_hit;

typedef struct {
    fitted_track *tracks; /* in their final order */
    trk_count count;
    uint8_t *is_outlier;    /* as the store's hits */
    smoothed_hit *smoothed; /* likewise; NULL unless requested */
} trk_fitted;

TRK_INLINE bool is_sound(const fitted_track *track)
{
    float sum = track->chi2;
    TRK_UNROLL
    for (int i = 0; i < PAR_COUNT; i++)
        sum += fabsf(track->parameters[i]) + track->covariance[i * (i + 3) / 2];
    return is_finite(sum);
}
