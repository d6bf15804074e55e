#include "tests/sim/support.h"

#include <string.h>

void sample_add(sample *values, double value)
{
    values->count++;
    values->sum += value;
    values->squares += value * value;
}

double sample_mean(const sample *values)
{
    return values->sum / values->count;
}

double sample_rms(const sample *values)
{
    return sqrt(values->squares / values->count);
}

trk_module plane_at(float x, float half_size)
{
    trk_module plane = trk_module_default();
    plane.center[0] = x;
    plane.rotation[1] = plane.rotation[5] = plane.rotation[6] = 1;
    plane.half_u[0] = plane.half_u[1] = plane.half_v = half_size;
    plane.pitch[0] = plane.pitch[1] = 0.125F;
    return plane;
}

trk_detector built_in(const char *name)
{
    trk_detector detector;
    assert_ok(sim_detector_build(name, &detector, &error));
    return detector;
}

const sim_world *built_in_world(const char *name)
{
    static struct {
        const char *name;
        trk_detector detector;
        sim_world world;
    } built[3];
    size_t i = 0;
    while (built[i].name && strcmp(built[i].name, name) != 0)
        i++;
    if (!built[i].name) {
        built[i].name = name;
        built[i].detector = built_in(name);
        assert_ok(sim_world_build(&built[i].detector, &built[i].world, &error));
    }
    return &built[i].world;
}

sim_options muon_gun(double pt, uint32_t count, double eta_min, double eta_max)
{
    sim_options options = sim_options_default();
    options.gun = SIM_MUON;
    options.gun_pt = (sim_pt_choice){.values = {pt}, .count = 1};
    options.particles = count;
    options.eta_min = eta_min;
    options.eta_max = eta_max;
    return options;
}

sim_batch simulate_in(const sim_world *world, const sim_options *options, uint32_t events)
{
    sim_batch batch;
    assert_ok(sim_batch_make(world, options, 0, events, &batch, &error));
    return batch;
}

sim_batch simulate(const trk_detector *detector, const sim_options *options, uint32_t events)
{
    sim_world world;
    assert_ok(sim_world_build(detector, &world, &error));
    const sim_batch batch = simulate_in(&world, options, events);
    sim_world_free(&world);
    return batch;
}
