/* gpu/clustering/measurement.h: what a cluster tells, as every later stage reads it. */
#pragma once

#include "gpu/runtime/portable.h"
#include "gpu/runtime/stream.h"

/* Each pair is (u, v). Positions include the Lorentz shift. */
typedef struct TRK_ALIGNED {
    float local[2], variance[2]; /* the activation-weighted mean */
    union {
        float middle[2];     /* of the cluster's extent */
        float broadening[2]; /* of a cloud: its variance beyond that of a point's charge */
    };
    float balance[2]; /* (last - first) / (last + first), of the activations in its end rows */
    uint32_t module;
    float activation;   /* 0 for a measurement that came ready without its charge */
    uint16_t size[2];   /* in cells; 0 for a measurement that came ready */
    uint8_t at_edge[2]; /* the module's edge may have cut it short */
    bool is_cloud;      /* a cluster in a gas */
    uint8_t saddle;     /* 0 unless that was split from a neighbour; up to 3, the more they overlap */
} trk_measurement;

typedef struct {
    trk_measurement *items;
    trk_count count;
    uint32_t *event_offset; /* events + 1 */
} trk_measurements;
