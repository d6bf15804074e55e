#include "tools/sim/detectors.h"

#include "tools/sim/geometry/builder.h"
#include "tools/sim/options.h"
#include "tools/sim/random.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*describe)(sim_builder *builder);
    double eta_max;
} built_in;

static const built_in built_ins[] = {
    {"barrel-endcap", sim_describe_barrel_endcap, 4},
    {"stereo", sim_describe_stereo, 4},
    {"tpc", sim_describe_tpc, 0.9},
};

static const built_in *find_built_in(const char *name)
{
    for (size_t i = 0; i < sizeof built_ins / sizeof *built_ins; i++)
        if (strcmp(name, built_ins[i].name) == 0)
            return &built_ins[i];
    return NULL;
}

bool sim_detector_is_built_in(const char *name)
{
    return find_built_in(name) != NULL;
}

trk_status sim_detector_build(const char *name, trk_detector *detector, trk_error *error)
{
    const built_in *found = find_built_in(name);
    if (!found)
        return trk_misuse(error, "no detector is called '%s'; the built-in ones are " SIM_DETECTOR_NAMES, name);
    sim_builder builder = {0};
    found->describe(&builder);
    return sim_builder_finish(&builder, detector, error);
}

double sim_detector_eta_max(const char *name)
{
    const built_in *found = find_built_in(name);
    return found ? found->eta_max : sim_options_default().eta_max;
}

/* Knuth's selection sampling, which picks the exact number. */
void sim_kill_modules(trk_detector *detector, double fraction)
{
    sim_random random = sim_random_stream(0, UINT64_MAX);
    double to_kill = round(fraction * detector->module_count);
    for (uint32_t row = 0; row < detector->module_count; row++) {
        if (sim_uniform(&random, 0, detector->module_count - row) < to_kill) {
            detector->modules[row].dead = 1;
            to_kill--;
        }
    }
}

void sim_scale_field(trk_field *field, double factor)
{
    for (int axis = 0; axis < 3; axis++)
        field->value[axis] *= factor;
    const size_t values = trk_field_map_size(field);
    for (size_t i = 0; i < values; i++)
        field->map[i] *= (float)factor;
}
