/* gpu/dedx/ionisation.h: what a track's charges tell of its particle. */
#pragma once

#include "gpu/runtime/portable.h"

typedef struct TRK_ALIGNED {
    float dedx;             /* in the activations' unit a mm; NaN if not measured */
    float mass;             /* for the fit, GeV */
    float inverse_momentum; /* where the charge was left; 0 if unknown */
    uint16_t clusters;      /* that were measured, before the highest were left out; 0 if too few */
    uint8_t medium;         /* a trk_medium, of those */
} trk_ionisation;
