#include "tests/sim/support.h"

#include <string.h>

void check_near(double value, double expected, double tolerance, const char *text, int line)
{
    if (!(fabs(value - expected) <= tolerance))
        fail_msg("line %d: %s is %.9g, not %.9g +- %g", line, text, value, expected, tolerance);
}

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
        trk_error error;
        built[i].name = name;
        assert_int_equal(sim_detector_build(name, &built[i].detector, &error), TRK_OK);
        assert_int_equal(sim_world_build(&built[i].detector, &built[i].world, &error), TRK_OK);
    }
    return &built[i].world;
}

sim_options muon_gun(double pt, uint32_t count, double eta_max)
{
    sim_options options = sim_options_default();
    options.gun = SIM_MUON;
    options.gun_pt = pt;
    options.particles = count;
    options.eta_min = -eta_max;
    options.eta_max = eta_max;
    return options;
}

sim_batch simulate_one(const sim_world *world, const sim_options *options)
{
    sim_batch batch;
    trk_error error;
    if (sim_batch_make(world, options, 0, 1, &batch, &error) != TRK_OK)
        fail_msg("%s", error.message);
    return batch;
}
