/* tests/sim/support.h: what the simulator's tests share. */
#pragma once

#include "tools/sim/simulate.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#define assert_near(value, expected, tolerance) check_near(value, expected, tolerance, #value, __LINE__)
void check_near(double value, double expected, double tolerance, const char *text, int line);

typedef struct {
    double count, sum, squares;
} sample;

void sample_add(sample *values, double value);
double sample_mean(const sample *values);
double sample_rms(const sample *values); /* about 0 */

/* A square module without material, facing along x at that distance: u is y, and v is z. */
trk_module plane_at(float x, float half_size);

/* A built-in detector's world, which lasts as long as the program. */
const sim_world *built_in_world(const char *name);

sim_options muon_gun(double pt, uint32_t count, double eta_max);
sim_batch simulate_one(const sim_world *world, const sim_options *options);
