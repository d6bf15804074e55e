/* gpu/refit/keep.h: every given track keeps its row and its pass, also one whose fit has failed. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/given/forms.h"
#include "gpu/runtime/launch.h"

typedef struct {
    const uint8_t *pass, *strays;
    bool are_seeds;
    trk_fitted fitted; /* changes */
} keep_given_args;

/* Hits that no finder has vetted, such as a spiral's, can leave finite numbers that describe no track. */
TRK_INLINE bool describes_track(const fitted_track *track)
{
    float covariance[TRIANGLE_SIZE];
    memcpy(covariance, track->covariance, sizeof covariance);
    if (isnan(track->parameters[4]))
        set_momentum_row(covariance, 1);
    trk_covariance factors;
    return track->parameters[3] > 0 && track->parameters[3] < TRK_PI && covariance_of_triangle(covariance, &factors);
}

TRK_KERNEL void keep_given(const keep_given_args *a, uint32_t index)
{
    fitted_track *track = &a->fitted.tracks[index];
    track->pass = a->pass[index];
    track->found_hits = (uint16_t)(track->found_hits + a->strays[index]);
    if (track->good && describes_track(track))
        return;
    if (a->are_seeds) /* one that makes no track has no hits either */
        track->found_hits = track->hit_count = track->outliers = track->holes = 0;
    const float unknown = not_a_number();
    for (int k = 0; k < PAR_COUNT; k++)
        track->parameters[k] = unknown;
    for (int k = 0; k < TRIANGLE_SIZE; k++)
        track->covariance[k] = unknown;
    track->chi2 = track->dedx = unknown;
    track->good = true;
}
TRK_EACH(keep_given, SHAPE_LIGHT)
