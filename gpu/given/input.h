/* gpu/given/input.h: the tracks that came with a batch, on the device. */
#pragma once

#include <stdint.h>

/* How a plan's tracks are given; 0 if they are to be found. */
enum { GIVEN = 1, GIVEN_LOCAL = 2, GIVEN_HITS = 4, GIVEN_HOLES = 8, GIVEN_PASS = 16, GIVEN_PLACES = 32 };

/* As trk_given_tracks, with offsets from 0. */
typedef struct {
    uint32_t *offset;
    float *parameters, *covariance, *alpha, *x;
    uint8_t *holes, *pass;
    uint64_t *hit_offset; /* not from 0, so that it is copied as it is */
    uint32_t *hit_measurement, *hit_module;
    float *hit_local;
} given_input;
