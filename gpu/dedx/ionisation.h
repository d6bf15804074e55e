/* gpu/dedx/ionisation.h: what a track's charges tell of its particle. */
#pragma once

#include "gpu/runtime/portable.h"

/* The stretch of a track's hits that holds its charges in one medium. */
typedef struct {
    uint32_t first, last, count;
} charge_span;

typedef struct TRK_ALIGNED {
    float dedx;             /* in the activations' unit a mm; NaN if not measured */
    float mass;             /* for the fit, GeV */
    float inverse_momentum; /* where the charge was left */
    float last_q_over_pt;   /* at its last hit, if the finder's cannot hold for that mass; else 0 */
    charge_span span;
    uint16_t clusters; /* that were measured, before the highest were left out; 0 if too few */
    uint8_t medium;    /* a trk_medium, of those */
} trk_ionisation;
