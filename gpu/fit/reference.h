/* gpu/fit/reference.h: gives the tracks of a turned frame their parameters in the detector's. This is a launch of its
 * own, so that a barrel's fit does not carry it. */
#pragma once

#include "gpu/fit/perigee.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    trk_beam_config beam;
    const trk_state *ends; /* by fitted track: near the reference */
    trk_fitted fitted;     /* changes */
} express_turned_args;

TRK_KERNEL void express_turned(const express_turned_args *a, uint32_t row)
{
    fitted_track *track = &a->fitted.tracks[row];
    if (!track->good)
        return;
    finish_at_reference(&a->geometry, a->ends[row], track);
    track->good = is_sound(track);
    if (!track->lacks_momentum)
        return;
    if (a->beam.momentum == 0) {
        forget_momentum(track);
        return;
    }
    track->parameters[4] = 1 / a->beam.momentum;
    set_momentum_row(track->covariance, square(a->beam.momentum_spread / a->beam.momentum));
}
TRK_EACH(express_turned, SHAPE_FILTER)
