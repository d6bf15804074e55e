/* tools/sim/gas.h: how much charge a particle frees in a gas, and how it is read out. */
#pragma once

#include "model/detector.h"
#include "tools/sim/random.h"

static inline bool sim_is_gas(const trk_module *module)
{
    return module->cloud_width[0] + module->cloud_width[1] > 0;
}

/* Bethe and Bloch's curve for neon, over its minimum. */
double sim_gas_ionisation(double beta_gamma);

/* A hit's charge over its mean. */
double sim_gas_straggling(sim_random *random);

/* What a gas module's cell reads for the sum of its charges; 0 if it is suppressed. */
float sim_gas_digitise(const trk_module *module, float charge);
