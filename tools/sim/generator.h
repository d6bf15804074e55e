/* tools/sim/generator.h: the particles that an event starts with. */
#pragma once

#include "tools/sim/list.h"
#include "tools/sim/options.h"
#include "tools/sim/particle.h"
#include "tools/sim/random.h"
#include "tools/sim/transport.h"

/* Appends sim_particle items: the gun's or the single collision's, then the jet's, then the pile-up's. */
void sim_generate(const sim_options *options, const sim_world *world, sim_random *random, sim_list *particles);

double sim_mean_particle_count(const sim_options *options);

dvec sim_collision_point(const trk_beam_spot *beam, sim_random *random);
