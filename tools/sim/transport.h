/* tools/sim/transport.h: follows a particle through the field, the material and the modules. */
#pragma once

#include "model/planes.h"
#include "tools/sim/list.h"
#include "tools/sim/module_tree.h"
#include "tools/sim/particle.h"
#include "tools/sim/random.h"

typedef struct {
    const trk_detector *detector; /* borrowed */
    sim_module_tree tree;
    double radius, half_length; /* of the cylinder that holds all modules */
    trk_plane_stack stack;      /* without planes, only its axes, which are x, y and z */
    double ends[2];             /* along the stack's axis, just before and beyond all modules */
    bool has_planes;
    bool has_gas;
} sim_world;

trk_status sim_world_build(const trk_detector *detector, sim_world *world, trk_error *error);
void sim_world_free(sim_world *world);

/* Appends a sim_hit for each live module, until the particle stops, leaves the world or has made `turns` of its
 * helix. */
void sim_transport(const sim_world *world, sim_particle *particle, int32_t particle_row, double turns,
                   sim_random *random, sim_list *hits);
