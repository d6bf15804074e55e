/* tests/sim/support.h: what the tests that use the simulator share. */
#pragma once

#include "tests/check.h"
#include "tools/sim/simulate.h"

typedef struct {
    double count, sum, squares;
} sample;

void sample_add(sample *values, double value);
double sample_mean(const sample *values);
double sample_rms(const sample *values); /* about 0 */

/* A square module without material, facing along x at that distance: u is y, and v is z. */
trk_module plane_at(float x, float half_size);

trk_detector built_in(const char *name);

/* A built-in detector's world, which lasts as long as the program. */
const sim_world *built_in_world(const char *name);

sim_options muon_gun(double pt, uint32_t count, double eta_min, double eta_max);
sim_batch simulate_in(const sim_world *world, const sim_options *options, uint32_t events);
sim_batch simulate(const trk_detector *detector, const sim_options *options, uint32_t events);
