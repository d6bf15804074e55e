#include "tools/sim/random.h"

#include <math.h>

/* SplitMix64 (Steele, Lea and Flood, 2014). */
static uint64_t next_bits(sim_random *random)
{
    random->state += 0x9e3779b97f4a7c15U;
    uint64_t bits = random->state;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

sim_random sim_random_stream(uint64_t seed, uint64_t number)
{
    sim_random mixer = {seed};
    mixer.state = next_bits(&mixer) ^ number;
    return (sim_random){next_bits(&mixer)};
}

double sim_uniform(sim_random *random, double low, double high)
{
    /* Few enough bits that scaling cannot round the result onto a bound. */
    const double fraction = ((double)(next_bits(random) >> 24) + 0.5) * 0x1p-40;
    return low + (high - low) * fraction;
}

/* Marsaglia's polar method. */
double sim_gaussian(sim_random *random)
{
    for (;;) {
        const double x = sim_uniform(random, -1, 1);
        const double y = sim_uniform(random, -1, 1);
        const double radius2 = x * x + y * y;
        if (radius2 < 1)
            return x * sqrt(-2 * log(radius2) / radius2);
    }
}

double sim_exponential(sim_random *random)
{
    return -log(sim_uniform(random, 0, 1));
}

/* Exponentials for the whole part of the shape, and Johnk's method for the rest. */
double sim_gamma(sim_random *random, double shape)
{
    const int whole = (int)shape;
    const double rest = shape - whole;
    double sum = 0;
    for (int i = 0; i < whole; i++)
        sum += sim_exponential(random);
    if (rest == 0)
        return sum;
    for (;;) {
        const double x = pow(sim_uniform(random, 0, 1), 1 / rest);
        const double y = pow(sim_uniform(random, 0, 1), 1 / (1 - rest));
        if (x + y > 0 && x + y <= 1)
            return sum + sim_exponential(random) * x / (x + y);
    }
}

uint32_t sim_poisson(sim_random *random, double mean)
{
    uint32_t count = 0;
    double time = sim_exponential(random);
    while (time < mean) {
        count++;
        time += sim_exponential(random);
    }
    return count;
}
