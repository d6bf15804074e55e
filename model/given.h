/* model/given.h: tracks that come with a batch of events, to be extended or refitted. It borrows its arrays. */
#pragma once

#include <stdint.h>

typedef struct {
    const uint64_t *offset;               /* events + 1, into the columns below; NULL if no tracks are given */
    const float *parameters, *covariance; /* 5 and 15 a track: at the perigee, or in the local form */
    const float *alpha, *x;               /* the local form's frame and place; NULL for the perigee form */
    const uint8_t *holes, *pass;          /* either may be NULL */
    const uint64_t *hit_offset;           /* tracks + 1, into the two below; NULL if the tracks have no hits */
    const uint32_t *hit_measurement, *hit_module;
    const float *hit_local; /* where each hit must lie, as (u, v); may be NULL */
} trk_given_tracks;

enum { TRK_MIN_GIVEN_HITS = 3, TRK_MAX_GIVEN_HITS = 255, TRK_MAX_EVENT_GIVEN_TRACKS = 1 << 22 };
