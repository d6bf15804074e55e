/* tools/import/digitization.c: ACTS's digitisation JSON. Each module takes the most specific entry that covers it. */
#include "model/fan.h"
#include "tools/import/acts.h"
#include "tools/import/annulus.h"
#include "tools/import/json_file.h"

#include <math.h>
#include <string.h>

#define ASSUMED_PITCH 0.05f /* mm */
#define TOLERANCE 1e-3      /* mm */

typedef struct {
    id_map rows; /* in "entries", by geometry id with 0 for "any" */
    uint32_t count;
} entry_index;

static trk_status index_entry(void *context, const json_t *entry, trk_error *error)
{
    entry_index *index = context;
    const uint32_t row = index->count++;
    const char *const levels[] = {"volume", "layer", "sensitive"};
    uint64_t name[3] = {0}, id;
    for (int i = 0; i < 3; i++)
        if (json_member(entry, levels[i]))
            TRK_TRY(json_get_id(entry, levels[i], &name[i], error));
    TRK_TRY(geometry_id_pack(name[0], name[1], name[2], &id, error));
    return id_map_add(&index->rows, id, row, "the geometry id", error);
}

static uint32_t find_entry(const entry_index *index, const module_notes *notes)
{
    uint64_t name[3] = {notes->volume, notes->layer, notes->module};
    for (int level = 2;; level--) {
        uint64_t id;
        trk_error unused;
        const bool packs = geometry_id_pack(name[0], name[1], name[2], &id, &unused) == TRK_OK;
        const uint32_t row = packs ? id_map_find(&index->rows, id) : TRK_NONE;
        if (row != TRK_NONE || level < 0)
            return row;
        name[level] = 0;
    }
}

static trk_status read_range(const json_t *binning, double tolerance, uint64_t *bins, double range[2], trk_error *error)
{
    const json_t *edges = json_member(binning, "edges");
    if (!edges) {
        TRK_TRY(json_get_id(binning, "bins", bins, error));
        TRK_TRY(json_get_reals(binning, "min", 1, &range[0], error));
        return json_get_reals(binning, "max", 1, &range[1], error);
    }
    if (json_array_size(edges) < 2)
        return trk_fail(error, "\"edges\" should be a list of two or more numbers");
    *bins = json_array_size(edges) - 1;
    range[0] = json_number_value(json_array_get(edges, 0));
    range[1] = json_number_value(json_array_get(edges, *bins));
    for (size_t i = 0; i < *bins; i++) {
        const double even = range[0] + (range[1] - range[0]) * (double)i / (double)*bins;
        if (fabs(json_number_value(json_array_get(edges, i)) - even) > tolerance)
            return trk_fail(error, "\"edges\" are unevenly spaced, but a module's cells must be of one size");
    }
    return TRK_OK;
}

static trk_status read_axis(const json_t *binning, int *axis, trk_error *error)
{
    const char *name = json_string_value(json_member(binning, "value"));
    if (!name)
        return TRK_OK;
    const char *letter = strpbrk(name, "XY");
    if (!letter)
        return trk_fail(error, "the cells run along %.40s, but must run along x and y", name);
    *axis = *letter == 'Y';
    return TRK_OK;
}

/* Cells count from a module's edge, so the outline follows the grid where ACTS lets the two differ. */
static trk_status apply_binning(const json_t *binning, int axis, trk_module *module, trk_error *error)
{
    uint64_t bins;
    double range[2];
    TRK_TRY(read_axis(binning, &axis, error));
    TRK_TRY(read_range(binning, TOLERANCE, &bins, range, error));
    if (bins == 0 || !(range[1] > 0) || fabs(range[0] + range[1]) > TOLERANCE)
        return trk_fail(error, "the cells run from %g to %g, but must be centred on the module", range[0], range[1]);
    if (bins == 1)
        return TRK_OK;
    const float half = (float)range[1];
    if (axis == 0) {
        const int narrow = module->half_u[1] < module->half_u[0];
        if (module->half_u[narrow] == module->half_u[!narrow] || module->half_u[narrow] > half)
            module->half_u[narrow] = half;
        module->half_u[!narrow] = half;
    } else {
        module->half_v = half;
    }
    module->pitch[axis] = (float)(2 * range[1] / (double)bins);
    return TRK_OK;
}

/* ACTS's first axis is r, which runs along v. */
static trk_status apply_polar_binning(const json_t *binning, int axis, trk_module *module, module_notes *notes,
                                      uint64_t bins[2], trk_error *error)
{
    const char *name = json_string_value(json_member(binning, "value")), *letters = name ? strpbrk(name, "RP") : NULL;
    if (name && (!letters || (strcmp(letters, "R") != 0 && strcmp(letters, "Phi") != 0)))
        return trk_fail(error, "the cells run along %.40s, but those of an annulus must run along r and phi", name);
    axis = name ? *letters == 'R' : 1 - axis;
    double range[2];
    TRK_TRY(read_range(binning, axis == 0 ? TOLERANCE / module->fan_radius : TOLERANCE, &bins[axis], range, error));
    if (bins[axis] == 0 || !(range[1] > range[0]))
        return trk_fail(error, "the cells run from %g to %g, which holds none", range[0], range[1]);
    return bins[axis] > 1 ? annulus_follow_grid(module, notes, axis, range, error) : TRK_OK;
}

static trk_status apply_polar_binnings(const json_t *binnings, trk_module *module, module_notes *notes,
                                       trk_error *error)
{
    uint64_t bins[2] = {1, 1};
    for (size_t i = 0; i < json_array_size(binnings); i++)
        TRK_TRY(apply_polar_binning(json_array_get(binnings, i), (int)i, module, notes, bins, error));
    for (int axis = 0; axis < 2; axis++)
        module->pitch[axis] = bins[axis] > 1 ? (float)(trk_fan_size(module, axis) / (double)bins[axis])
                                             : 2 * trk_module_half_size(module, axis);
    return TRK_OK;
}

static trk_status apply_geometric(const json_t *geometric, trk_module *module, module_notes *notes, trk_error *error)
{
    const json_t *binnings = json_member(json_member(geometric, "segmentation"), "binningdata");
    if (json_array_size(binnings) < 1 || json_array_size(binnings) > 2)
        return trk_fail(error, "geometric.segmentation.binningdata should list one or two axes");
    if (notes->is_polar)
        TRK_TRY(apply_polar_binnings(binnings, module, notes, error));
    for (size_t i = 0; i < json_array_size(binnings) && !notes->is_polar; i++)
        TRK_TRY(apply_binning(json_array_get(binnings, i), (int)i, module, error));
    return json_update_floats(geometric, "thickness", 1, &module->thickness, error);
}

static float assumed_pitch(const trk_module *module, int axis, float wanted)
{
    const float half = trk_module_half_size(module, axis);
    return fminf(fmaxf(wanted, 2 * half / (TRK_MAX_CHANNELS - 1)), half);
}

typedef struct {
    trk_module *module;
    bool is_polar;
} smeared_module;

/* Smearing has no cells. The pitch then only says which coordinates are measured, and roughly how well. */
static trk_status take_smearing(void *context, const json_t *smearing, trk_error *error)
{
    const smeared_module *smeared = context;
    trk_module *module = smeared->module;
    uint64_t index;
    TRK_TRY(json_get_id(smearing, "index", &index, error));
    const int axis = (index == 1) != smeared->is_polar;
    const float unit = smeared->is_polar && axis == 0 ? module->fan_radius : 1; /* mm */
    float sigma = ASSUMED_PITCH / sqrtf(12) / unit;
    TRK_TRY(json_update_floats(smearing, "stddev", 1, &sigma, error));
    if (index < 2)
        module->pitch[axis] = assumed_pitch(module, axis, unit * sigma * sqrtf(12));
    return TRK_OK;
}

static trk_status apply_entry(const json_t *entry, trk_module *module, module_notes *notes, trk_error *error)
{
    const json_t *value = json_member(entry, "value"), *geometric = json_member(value, "geometric");
    if (!geometric && !json_member(value, "smearing"))
        return trk_fail(error, "has neither value.geometric nor value.smearing");
    for (int axis = 0; axis < 2; axis++)
        module->pitch[axis] = 2 * trk_module_half_size(module, axis);
    notes->lacks_cells = !geometric;
    return geometric
               ? apply_geometric(geometric, module, notes, error)
               : json_for_each(value, "smearing", take_smearing, &(smeared_module){module, notes->is_polar}, error);
}

static trk_status apply_entries(const json_t *root, entry_index *index, geometry *g, trk_error *error)
{
    if (!json_member(root, "entries"))
        return trk_fail(error, "has no \"entries\": it is not ACTS's digitisation JSON");
    TRK_TRY(json_for_each(root, "entries", index_entry, index, error));
    bool any = false;
    for (uint32_t i = 0; i < g->detector.module_count; i++) {
        const uint32_t row = find_entry(index, &g->notes[i]);
        const json_t *entry = json_array_get(json_member(root, "entries"), row);
        trk_module *module = &g->detector.modules[i];
        any |= row != TRK_NONE;
        if (row == TRK_NONE) {
            module->dead = 1;
            g->notes[i].lacks_cells = true;
        } else if (apply_entry(entry, module, &g->notes[i], error) != TRK_OK) {
            trk_error_prefix(error, "entries[%u]", row);
            return TRK_FAILED;
        }
    }
    return any ? TRK_OK : trk_fail(error, "no entry covers a module of this detector");
}

trk_status acts_read_digitization(const char *path, geometry *g, trk_error *error)
{
    json_t *root;
    entry_index index = {0};
    trk_status status = json_file_load(path, &root, error);
    if (status == TRK_OK)
        status = apply_entries(root, &index, g, error);
    id_map_free(&index.rows);
    json_decref(root);
    return trk_error_in(path, status, error);
}

void acts_assume_pitches(geometry *g)
{
    for (uint32_t i = 0; i < g->detector.module_count; i++) {
        trk_module *module = &g->detector.modules[i];
        for (int axis = 0; axis < 2; axis++) {
            if (module->pitch[axis] == 0) {
                module->pitch[axis] = assumed_pitch(module, axis, ASSUMED_PITCH);
                g->notes[i].lacks_cells = true;
            }
        }
    }
}
