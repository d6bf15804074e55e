/* tools/sim/charge.h: the cells that one hit lights. Activations are in mm of path, times a gas's gain. */
#pragma once

#include "tools/sim/hit.h"
#include "tools/sim/list.h"
#include "tools/sim/random.h"

typedef struct {
    uint16_t channel[2];
    float activation;
} sim_cell;

/* Appends sim_cell items. A module without a charge spread has a binary readout: each of its cells reads 1. */
void sim_deposit(const trk_module *module, const sim_hit *hit, sim_random *random, sim_list *cells);

/* The place on the module's grid that a cell, or a mean over cells, stands for. */
static inline double sim_channel_position(const trk_module *module, int axis, double channel)
{
    return (channel + 0.5) * module->pitch[axis] + trk_grid_corner(module, axis) + module->shift[axis];
}
