/* tools/sim/hit.h: a particle's passage through a module's middle plane, in the module's own frame. */
#pragma once

#include "model/fan.h"
#include "tools/sim/vector.h"

typedef struct {
    uint32_t module;
    int32_t particle; /* its row in the event, or TRK_HIT_NOISE */
    float local[2];
    float direction[3]; /* along u, v and w */
    float ionisation;   /* in a gas, over that of a minimum-ionising particle */
} sim_hit;

static inline dvec sim_module_axis(const trk_module *module, int axis)
{
    return dvec_from_floats(&module->rotation[3 * axis]);
}

static inline double sim_module_coordinate(const trk_module *module, int axis, dvec point)
{
    return dvec_dot(dvec_sub(point, dvec_from_floats(module->center)), sim_module_axis(module, axis));
}

/* A pair of values given at v = -half_v and at v = +half_v, interpolated to v. */
static inline double sim_module_taper(const trk_module *module, const float ends[2], double v)
{
    return ends[0] + (ends[1] - ends[0]) * (v + module->half_v) / (2 * module->half_v);
}

static inline trk_place sim_hit_local(const sim_hit *hit)
{
    return (trk_place){{hit->local[0], hit->local[1]}};
}

/* Leaves `module` and `particle` to the caller. */
static inline sim_hit sim_hit_at(const trk_module *module, dvec point, dvec direction)
{
    sim_hit hit = {.ionisation = 1};
    for (int axis = 0; axis < 2; axis++)
        hit.local[axis] = (float)sim_module_coordinate(module, axis, point);
    for (int axis = 0; axis < 3; axis++)
        hit.direction[axis] = (float)dvec_dot(direction, sim_module_axis(module, axis));
    return hit;
}
