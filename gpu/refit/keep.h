/* gpu/refit/keep.h: every given track keeps its row and its pass, also one whose fit has failed. */
#pragma once

#include "gpu/fit/fitted.h"
#include "gpu/runtime/launch.h"

typedef struct {
    const uint8_t *pass;
    bool are_seeds;
    trk_fitted fitted; /* changes */
} keep_given_args;

TRK_KERNEL void keep_given(const keep_given_args *a, uint32_t index)
{
    fitted_track *track = &a->fitted.tracks[index];
    track->pass = a->pass[index];
    if (track->good)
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
