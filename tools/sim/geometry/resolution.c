#include "tools/sim/geometry/resolution.h"

#include "tools/sim/charge.h"
#include "tools/sim/gas.h"
#include "tools/sim/generator.h"

#include <stdlib.h>

enum { TRACKS = 1000 }; /* for an error of 2% */

static dvec draw_point_clear_of_edges(const trk_module *module, sim_random *random)
{
    const double v = module->half_v * sim_uniform(random, -0.8, 0.8);
    const double u = sim_module_taper(module, module->half_u, v) * sim_uniform(random, -0.8, 0.8);
    const dvec on_axis = dvec_step(dvec_from_floats(module->center), v, sim_module_axis(module, 1));
    return dvec_step(on_axis, u, sim_module_axis(module, 0));
}

static void digitise(const trk_module *module, sim_list *cluster)
{
    sim_cell *cells = cluster->items;
    size_t kept = 0;
    for (size_t i = 0; i < cluster->count; i++) {
        cells[kept] = cells[i];
        cells[kept].activation = sim_gas_digitise(module, cells[i].activation);
        kept += cells[kept].activation > 0;
    }
    cluster->count = kept;
}

static double weighted_mean(const trk_module *module, const sim_list *cluster, int axis)
{
    const sim_cell *cells = cluster->items;
    double moment = 0, charge = 0;
    for (size_t i = 0; i < cluster->count; i++) {
        moment += (double)cells[i].activation * cells[i].channel[axis];
        charge += cells[i].activation;
    }
    return sim_channel_position(module, axis, moment / charge);
}

bool sim_measure_resolution(trk_module *module, const trk_beam_spot *beam, dvec beam_axis, uint64_t seed)
{
    sim_random random = sim_random_stream(seed, 0);
    sim_list cluster = {0};
    const bool is_plane = dvec_norm(beam_axis) > 0;
    double squares[2] = {0}, total_flux = 0;
    for (int track = 0; track < TRACKS; track++) {
        const dvec point = draw_point_clear_of_edges(module, &random);
        const dvec flight = is_plane ? beam_axis : dvec_sub(point, sim_collision_point(beam, &random));
        const sim_hit hit = sim_hit_at(module, point, dvec_unit(flight));
        cluster.count = 0;
        sim_deposit(module, &hit, &random, &cluster);
        if (sim_is_gas(module))
            digitise(module, &cluster);
        if (cluster.count == 0)
            continue;
        const double flux = is_plane ? 1 : fabsf(hit.direction[2]) / (flight.x * flight.x + flight.y * flight.y);
        total_flux += flux;
        for (int axis = 0; axis < 2; axis++) {
            const double residual =
                weighted_mean(module, &cluster, axis) - trk_grid_of_local(module, sim_hit_local(&hit)).at[axis];
            squares[axis] += flux * residual * residual;
        }
    }
    for (int axis = 0; axis < 2; axis++)
        if (trk_module_channels(module, axis) > 1)
            module->resolution[axis] = (float)sqrt(squares[axis] / total_flux);
    free(cluster.items);
    return !cluster.failed;
}
