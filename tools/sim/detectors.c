#include "tools/sim/detectors.h"

#include "tools/import/json_file.h"
#include "tools/sim/geometry/table.h"
#include "tools/sim/random.h"

#include <math.h>
#include <string.h>

extern const char barrel_endcap_json[], stereo_json[], strips_json[], spectrometer_json[], telescope_json[];

typedef struct {
    const char *name;
    const char *table; /* NULL for the TPC, whose pad rows no table describes */
    double eta_max;
    const sim_options *beam;
} built_in;

static const sim_options target_spray = {.momentum = {{1, 50}, 2, true}, .divergence = {0.08, 0.08}};
static const sim_options test_beam = {
    .gun = SIM_ELECTRON, .charge = -1, .momentum = {{5}, 1, false}, .divergence = {1e-3, 1e-3}};

static const built_in built_ins[] = {
    {"barrel-endcap", barrel_endcap_json, 4, NULL},
    {"stereo", stereo_json, 4, NULL},
    {"tpc", NULL, 0.9, NULL},
    {"strips", strips_json, 2, NULL},
    {"spectrometer", spectrometer_json, 4, &target_spray},
    {"telescope", telescope_json, 4, &test_beam},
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
    json_t *table = found->table ? json_loads(found->table, 0, NULL) : NULL;
    sim_builder builder = {0};
    trk_status status =
        found->table ? sim_describe_table(&builder, table, NULL, error) : sim_describe_tpc(&builder, error);
    if (status == TRK_OK)
        status = sim_builder_finish(&builder, detector, error);
    sim_builder_free(&builder);
    json_decref(table);
    return status;
}

trk_status sim_detector_from_table(const char *path, trk_detector *detector, file_stamp *field_map, trk_error *error)
{
    json_t *table;
    sim_builder builder = {0};
    trk_status status = json_file_load(path, &table, error);
    if (status == TRK_OK)
        status = sim_describe_table(&builder, table, path, error);
    if (status == TRK_OK)
        status = sim_builder_finish(&builder, detector, error);
    *field_map = builder.geometry.field_map;
    sim_builder_free(&builder);
    json_decref(table);
    return trk_error_in(path, status, error);
}

double sim_detector_eta_max(const char *name)
{
    const built_in *found = find_built_in(name);
    return found ? found->eta_max : sim_options_default().eta_max;
}

const sim_options *sim_detector_beam(const char *name)
{
    const built_in *found = find_built_in(name);
    return found ? found->beam : NULL;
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
