/* model/fan.h: a module's outline and its grid of cells, which is polar where its strips fan out.
 * A place in a module is always (u, v). On the grid it is the same, except in a fan: there it is the arc from the v
 * axis on the circle of fan_radius around the focus, and the distance beyond that circle. */
#pragma once

#include "model/detector.h"

enum { TRK_MAX_FAN_ANGLE = 1 }; /* radians, between the v axis and a strip */

enum { TRK_ANNULUS_U, TRK_ANNULUS_V, TRK_ANNULUS_INNER, TRK_ANNULUS_OUTER };

typedef struct {
    double at[2];
} trk_place;

trk_place trk_grid_of_local(const trk_module *module, trk_place local);
trk_place trk_local_of_grid(const trk_module *module, trk_place grid);

/* How far a step of this size in (u, v) moves a place on the grid. */
trk_place trk_grid_step(const trk_module *module, trk_place local, trk_place step);

/* Where cell 0 begins. A fan's cells are centred on the module. */
double trk_grid_corner(const trk_module *module, int axis);

/* What a measurement at this place on the grid holds: a strip as long as its module is named by where it crosses the
 * axis. */
trk_place trk_measured_local(const trk_module *module, trk_place grid);

bool trk_module_contains(const trk_module *module, trk_place local);

/* Between the v axis and the outermost strip. */
double trk_fan_half_angle(const trk_module *module);

/* The length on its grid that a fan's cells fill. */
double trk_fan_size(const trk_module *module, int axis);

trk_status trk_fan_check(const trk_module *module, trk_error *error);
