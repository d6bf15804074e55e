#include "tools/sim/transport.h"

#include "tools/sim/crossing.h"
#include "tools/sim/gas.h"
#include "tools/sim/hit.h"
#include "tools/sim/material.h"

#include <stdlib.h>

/* Steps are short among dense surfaces, where most of a long one would be thrown away, and double in the open. */
static const double shortest_step = 16, longest_step = 128, finest_step = 1; /* mm */
static const int max_steps = 100000;
static const double margin = 1; /* mm: the outermost module may be all there is at its radius or z */

trk_status sim_world_build(const trk_detector *detector, sim_world *world, trk_error *error)
{
    *world = (sim_world){.detector = detector, .ends = {INFINITY, -INFINITY}};
    world->has_planes = trk_plane_stack_of(detector, &world->stack);
    if (!world->has_planes)
        world->stack = (trk_plane_stack){.axes = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
    for (uint32_t row = 0; row < detector->module_count; row++) {
        const trk_module *module = &detector->modules[row];
        world->has_gas |= sim_is_gas(module);
        const dvec center = dvec_from_floats(module->center);
        const dvec across = dvec_scale(trk_module_half_size(module, 0), sim_module_axis(module, 0));
        const dvec along = dvec_scale(module->half_v, sim_module_axis(module, 1));
        for (int corner = 0; corner < 4; corner++) {
            const dvec point = dvec_step(dvec_step(center, corner & 1 ? 1 : -1, across), corner & 2 ? 1 : -1, along);
            world->radius = fmax(world->radius, dvec_perp(point));
            world->half_length = fmax(world->half_length, fabs(point.z));
            const double place = dvec_dot(point, dvec_from_doubles(world->stack.axes[2]));
            world->ends[0] = fmin(world->ends[0], place - margin);
            world->ends[1] = fmax(world->ends[1], place + margin);
        }
    }
    return sim_tree_build(detector, &world->tree, error);
}

void sim_world_free(sim_world *world)
{
    free(world->tree.nodes);
    *world = (sim_world){0};
}

static bool is_inside(const sim_world *world, dvec point)
{
    return dvec_perp(point) < world->radius + margin && fabs(point.z) < world->half_length + margin;
}

/* A beam may start outside the world. */
static bool heads_inside(const sim_world *world, const sim_particle *particle)
{
    const dvec at = particle->position, to = particle->direction;
    return (dvec_perp(at) <= world->radius || at.x * to.x + at.y * to.y < 0) &&
           (fabs(at.z) <= world->half_length || at.z * to.z < 0);
}

/* The cylinder about z is no bound for planes across x or y. Without this one, a particle that flies away from them
 * could come round in a constant field, many metres on. */
static bool has_left_planes(const sim_world *world, const sim_particle *particle)
{
    const dvec axis = dvec_from_doubles(world->stack.axes[2]);
    const double place = dvec_dot(particle->position, axis), reach = 1000; /* mm */
    return world->has_planes &&
           (dvec_dot(particle->direction, axis) > 0 ? place > world->ends[1] + reach : place < world->ends[0] - reach);
}

/* A longer step could pass over a magnet's edge, or a whole small magnet, between two looks at the field. */
static double step_limit(const trk_field *field)
{
    double limit = longest_step;
    for (int axis = 0; axis < 3 && field->kind == TRK_FIELD_XYZ_MAP; axis++)
        if (field->points[axis] > 2)
            limit = fmin(limit, (field->max[axis] - field->min[axis]) / (field->points[axis] - 1));
    return fmax(limit, finest_step);
}

static void record_hit(const trk_detector *detector, uint32_t module, const sim_particle *particle,
                       int32_t particle_row, sim_list *hits)
{
    if (module == TRK_NONE || detector->modules[module].dead)
        return;
    sim_hit hit = sim_hit_at(&detector->modules[module], particle->position, particle->direction);
    hit.module = module;
    hit.particle = particle_row;
    if (sim_is_gas(&detector->modules[module]))
        hit.ionisation = (float)sim_gas_ionisation(particle->momentum / sim_species_mass(particle->species));
    SIM_APPEND(hits, hit);
}

void sim_transport(const sim_world *world, sim_particle *particle, int32_t particle_row, double turns,
                   sim_random *random, sim_list *hits)
{
    double phase_left = 2 * M_PI * turns;
    const double limit = step_limit(&world->detector->field);
    double step = shortest_step;
    bool has_entered = false;
    for (int steps = 0; steps < max_steps; steps++) {
        if (particle->momentum == 0 || phase_left <= 0 || has_left_planes(world, particle))
            return;
        if (is_inside(world, particle->position))
            has_entered = true;
        else if (has_entered || !heads_inside(world, particle))
            return;
        const sim_arc arc = sim_arc_ahead(&world->detector->field, particle, fmin(step, limit));
        sim_crossings crossed;
        sim_first_crossings(world->detector, &world->tree, &arc, &crossed);

        particle->position = sim_arc_point(&arc, crossed.path);
        particle->direction = dvec_unit(sim_arc_tangent(&arc, crossed.path));
        for (int i = 0; i < crossed.count; i++) {
            const sim_crossing *crossing = &crossed.at[i];
            record_hit(world->detector, crossing->module, particle, particle_row, hits);
            sim_cross_material(particle, crossing->material, dvec_dot(particle->direction, crossing->normal), random);
        }
        phase_left -= arc.turn_rate * crossed.path;
        step = fmin(fmax(2 * crossed.path, shortest_step), longest_step);
    }
}
