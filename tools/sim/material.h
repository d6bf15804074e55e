/* tools/sim/material.h: what a thin sheet does to a particle. The formulas are the Particle Data Group's. */
#pragma once

#include "model/detector.h"
#include "tools/sim/particle.h"
#include "tools/sim/random.h"

/* The path through a sheet over its thickness. It is capped, since no real sheet is endless. */
static inline double sim_path_factor(double cos_incidence)
{
    return 1 / fmax(fabs(cos_incidence), 0.01);
}

/* Scatters the particle and takes energy from it. `sheet` holds for normal incidence. */
void sim_cross_material(sim_particle *particle, trk_material_bin sheet, double cos_incidence, sim_random *random);
