/* tools/sim/random.h: random streams. A stream depends on its seed and number alone, so any rank can make any event. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t state;
} sim_random;

sim_random sim_random_stream(uint64_t seed, uint64_t number);

/* Never equal to either bound. */
double sim_uniform(sim_random *random, double low, double high);

/* Mean 0, width 1. */
double sim_gaussian(sim_random *random);

/* Mean 1. */
double sim_exponential(sim_random *random);

/* Scale 1. */
double sim_gamma(sim_random *random, double shape);

/* Takes time in proportion to the mean, as does making the things that it counts. */
uint32_t sim_poisson(sim_random *random, double mean);
