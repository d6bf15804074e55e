#include "tools/import/setup.h"

#include "hdf5io/events/detector_group.h"
#include "tools/import/field_map.h"
#include "tools/import/json_file.h"
#include "tools/import/layer_slab.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SELECTOR_KEYS "volume layer module geometry_id"

extern const char trackml_setup_json[];

/* Materials */

trk_status setup_find_substance(const setup *s, const json_t *owner, substance *found, trk_error *error)
{
    const char *name;
    TRK_TRY(json_get_text(owner, "material", &name, error));
    const json_t *defined = json_member(json_member(s->root, "materials"), name);
    if (defined) {
        TRK_TRY(json_check_keys(defined, "x0 density", error));
        TRK_TRY(json_get_reals(defined, "x0", 1, &found->x0, error));
        return json_get_reals(defined, "density", 1, &found->density, error);
    }
    if (strcasecmp(name, "silicon") == 0)
        *found = SILICON;
    else if (strcasecmp(name, "beryllium") == 0)
        *found = BERYLLIUM;
    else
        return trk_fail(error, "the material \"%.60s\" is not silicon, beryllium or one of \"materials\"", name);
    return TRK_OK;
}

trk_material_bin substance_amount(substance material, double thickness)
{
    return (trk_material_bin){(float)(thickness / material.x0), (float)(thickness / 10 * material.density)};
}

/* Of a list, or else the value itself. */
static const json_t *item_or_self(const json_t *value, size_t i)
{
    return json_array_size(value) > 0 ? json_array_get(value, i) : value;
}

/* "thickness" is a number, or a list with one for each bin, which may in turn be a list around phi. */
static trk_status add_surface(const setup *s, const json_t *item, trk_material_surface surface, trk_error *error)
{
    substance material;
    TRK_TRY(setup_find_substance(s, item, &material, error));
    const json_t *thickness = json_member(item, "thickness");
    for (size_t i = 0; i < json_array_size(thickness) && surface.phi_bins == 0; i++)
        surface.phi_bins = (uint32_t)json_array_size(json_array_get(thickness, i));
    TRK_TRY(geometry_add_surface(s->geometry, surface, error));
    for (size_t i = 0; i == 0 || i < json_array_size(thickness); i++) {
        const json_t *row = item_or_self(thickness, i);
        if (json_is_array(row) && json_array_size(row) != surface.phi_bins)
            return trk_fail(error, "the lists around phi in \"thickness\" should be of one length");
        for (size_t k = 0; k == 0 || k < surface.phi_bins; k++) {
            const json_t *value = item_or_self(row, k);
            if (!json_is_number(value) || json_number_value(value) < 0)
                return trk_fail(error, "\"thickness\" should be a length in mm, or a list of them or of such lists");
            TRK_TRY(geometry_add_bin(s->geometry, substance_amount(material, json_number_value(value)), error));
        }
    }
    return TRK_OK;
}

static trk_status take_passive(void *context, const json_t *item, trk_error *error)
{
    TRK_TRY(json_check_keys(item, "shape position extent material thickness", error));
    const char *shape;
    double position, extent[2];
    TRK_TRY(json_get_text(item, "shape", &shape, error));
    TRK_TRY(json_get_reals(item, "position", 1, &position, error));
    TRK_TRY(json_get_reals(item, "extent", 2, extent, error));
    const bool is_disc = strcasecmp(shape, "disc") == 0;
    if (!is_disc && strcasecmp(shape, "cylinder") != 0)
        return trk_fail(error, "\"shape\" should be cylinder or disc");
    const trk_material_surface surface = {.shape = is_disc ? TRK_DISC : TRK_CYLINDER,
                                          .position = (float)position,
                                          .min = (float)extent[0],
                                          .max = (float)extent[1]};
    return add_surface(context, item, surface, error);
}

trk_status setup_add_passive(setup *s, const json_t *owner, trk_error *error)
{
    return json_for_each(owner, "passive", take_passive, s, error);
}

/* Rules that select modules */

/* A selector that is absent passes every module; one that is there is a number or a list of them. */
static trk_status passes(const json_t *selector, uint64_t label, bool *passed, trk_error *error)
{
    *passed = selector == NULL;
    const size_t count = json_is_array(selector) ? json_array_size(selector) : selector != NULL;
    for (size_t i = 0; i < count && !*passed; i++) {
        uint64_t wanted;
        if (!json_to_id(json_is_array(selector) ? json_array_get(selector, i) : selector, &wanted))
            return trk_fail(error, "volume, layer, module and geometry_id should be whole numbers, or lists of them");
        *passed = wanted == label;
    }
    return TRK_OK;
}

typedef trk_status module_action(const setup *s, const json_t *rule, uint32_t row, void *state, trk_error *error);

static trk_status for_selected(const setup *s, const json_t *rule, module_action *act, void *state, trk_error *error)
{
    const json_t *selectors[] = {json_member(rule, "volume"), json_member(rule, "layer"), json_member(rule, "module"),
                                 json_member(rule, "geometry_id")};
    const geometry *g = s->geometry;
    bool any = false;
    for (uint32_t row = 0; row < g->detector.module_count; row++) {
        const module_notes *notes = &g->notes[row];
        const uint64_t labels[] = {notes->volume, notes->layer, notes->module, g->detector.modules[row].geometry_id};
        bool selected = true;
        for (int i = 0; i < 4 && selected; i++)
            TRK_TRY(passes(selectors[i], labels[i], &selected, error));
        if (selected)
            TRK_TRY(act(s, rule, row, state, error));
        any |= selected;
    }
    return any || !s->path ? TRK_OK : trk_fail(error, "selects no module of the detector");
}

static trk_status update_flag(const json_t *rule, const char *key, uint8_t *flag, trk_error *error)
{
    const json_t *value = json_member(rule, key);
    if (value && !json_is_boolean(value))
        return trk_fail(error, "\"%s\" should be true or false", key);
    *flag = value ? json_is_true(value) : *flag;
    return TRK_OK;
}

#define UPDATE_1(type, name, width)
#define UPDATE_0(type, name, width) UPDATE_##type(name, width)
#define UPDATE_float(name, width) TRK_TRY(json_update_floats(rule, #name, width, (float *)&module->name, error));
#define UPDATE_uint8_t(name, width) TRK_TRY(update_flag(rule, #name, &module->name, error));

trk_status setup_update_sensor(const setup *s, const json_t *rule, trk_module *module, trk_error *error)
{
#define X(type, name, width, required, fallback, ...) UPDATE_##required(type, name, width)
    TRK_MODULE_COLUMNS(X)
#undef X
    TRK_TRY(json_update_floats(rule, "pitch", 2, module->pitch, error));
    if (!json_member(rule, "material") && !json_member(rule, "material_thickness"))
        return TRK_OK;
    substance material;
    double thickness = module->thickness;
    TRK_TRY(setup_find_substance(s, rule, &material, error));
    TRK_TRY(json_update_reals(rule, "material_thickness", 1, &thickness, error));
    const trk_material_bin amount = substance_amount(material, thickness);
    module->x_over_x0 = amount.x_over_x0;
    module->areal_density = amount.areal_density;
    return TRK_OK;
}

static trk_status update_module(const setup *s, const json_t *rule, uint32_t row, void *state, trk_error *error)
{
    (void)state;
    TRK_TRY(json_update_floats(rule, "hit_bias", 2, s->geometry->notes[row].hit_bias, error));
    return setup_update_sensor(s, rule, &s->geometry->detector.modules[row], error);
}

static trk_status take_module_rule(void *context, const json_t *rule, trk_error *error)
{
    TRK_TRY(json_check_keys(rule, SELECTOR_KEYS " hit_bias " SETUP_SENSOR_KEYS, error));
    return for_selected(context, rule, update_module, NULL, error);
}

/* `state` holds the layers that have this rule's slab already. */
static trk_status add_slab(const setup *s, const json_t *rule, uint32_t row, void *state, trk_error *error)
{
    const trk_detector *detector = &s->geometry->detector;
    const uint32_t layer = detector->modules[row].layer;
    if (id_map_find(state, layer) != TRK_NONE)
        return TRK_OK;
    TRK_TRY(id_map_add(state, layer, row, "layer", error));
    const char *side;
    double gap = 0.5;
    TRK_TRY(json_get_text(rule, "side", &side, error));
    TRK_TRY(json_update_reals(rule, "gap", 1, &gap, error));
    const bool outside = strcasecmp(side, "outside") == 0;
    if (!outside && strcasecmp(side, "inside") != 0)
        return trk_fail(error, "\"side\" should be inside or outside");
    return add_surface(s, rule, layer_slab(detector, layer, outside, gap), error);
}

static trk_status take_slab_rule(void *context, const json_t *rule, trk_error *error)
{
    TRK_TRY(json_check_keys(rule, "volume layer side gap material thickness", error));
    id_map layers = {0};
    const trk_status status = for_selected(context, rule, add_slab, &layers, error);
    id_map_free(&layers);
    return status;
}

static trk_status add_dead_cells(const setup *s, const json_t *rule, uint32_t row, void *state, trk_error *error)
{
    (void)state;
    trk_detector *detector = &s->geometry->detector;
    const json_t *list = json_member(rule, "channels");
    for (size_t i = 0; i == 0 || i < json_array_size(list); i++) {
        const json_t *pair = json_array_get(list, i);
        uint64_t channel0, channel1;
        if (json_array_size(pair) != 2 || !json_to_id(json_array_get(pair, 0), &channel0) ||
            !json_to_id(json_array_get(pair, 1), &channel1) || (channel0 | channel1) > TRK_MAX_CHANNELS)
            return trk_fail(error, "\"channels\" should be a list of pairs: [[channel0, channel1], ...]");
        const trk_dead_cell cell = {row, (uint16_t)channel0, (uint16_t)channel1};
        TRK_TRY(
            APPEND(detector->dead_cells, detector->dead_cell_count, &cell, TRK_MAX_DEAD_CELLS, "dead cells", error));
    }
    return TRK_OK;
}

static trk_status take_dead_cells(void *context, const json_t *rule, trk_error *error)
{
    TRK_TRY(json_check_keys(rule, SELECTOR_KEYS " channels", error));
    return for_selected(context, rule, add_dead_cells, NULL, error);
}

/* Field and beam spot */

static trk_status read_field_map(const setup *s, const json_t *item, trk_field *field, trk_error *error)
{
    const trk_field_kind kind = field->kind;
    const bool cylindrical = kind == TRK_FIELD_RZ_MAP;
    TRK_TRY(json_check_keys(
        item, cylindrical ? "kind file length_unit field_unit center" : "kind file length_unit field_unit", error));
    const char *name;
    double length_unit = 1, field_unit = 1;
    TRK_TRY(json_get_text(item, "file", &name, error));
    TRK_TRY(json_update_reals(item, "length_unit", 1, &length_unit, error));
    TRK_TRY(json_update_reals(item, "field_unit", 1, &field_unit, error));

    const char *slash = s->path && name[0] != '/' ? strrchr(s->path, '/') : NULL;
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - s->path) : 0, slash ? s->path : "", name);
    s->geometry->field_map = paths_stamp(path);
    TRK_TRY(field_map_read(path, length_unit, field_unit, field, error));
    if (field->kind != kind)
        return trk_fail(error, "%s is an %s, not an %s", name, field_kind_name(field->kind), field_kind_name(kind));
    return json_update_reals(item, "center", 3, field->center, error);
}

static trk_status read_field(const setup *s, const json_t *item, trk_error *error)
{
    trk_field *field = &s->geometry->detector.field;
    free(field->map);
    *field = (trk_field){0};
    const char *kind;
    TRK_TRY(json_get_text(item, "kind", &kind, error));
    TRK_TRY(field_kind_parse(kind, &field->kind, error));
    switch (field->kind) {
    case TRK_FIELD_CONSTANT:
        TRK_TRY(json_check_keys(item, "kind value", error));
        return json_get_reals(item, "value", 3, field->value, error);
    case TRK_FIELD_SOLENOID:
        TRK_TRY(json_check_keys(item, "kind strength half_length radius center", error));
        TRK_TRY(json_get_reals(item, "strength", 1, &field->value[2], error));
        TRK_TRY(json_get_reals(item, "half_length", 1, &field->half_length, error));
        TRK_TRY(json_get_reals(item, "radius", 1, &field->radius, error));
        return json_update_reals(item, "center", 3, field->center, error);
    default:
        return read_field_map(s, item, field, error);
    }
}

static trk_status read_beam(const setup *s, const json_t *item, trk_error *error)
{
    trk_beam_spot *beam = &s->geometry->detector.beam;
    TRK_TRY(json_check_keys(item, "position sigma slope", error));
    TRK_TRY(json_update_floats(item, "position", 3, beam->position, error));
    TRK_TRY(json_update_floats(item, "slope", 2, beam->slope, error));
    return json_update_floats(item, "sigma", 3, beam->sigma, error);
}

static trk_status read_section(const setup *s, const char *key,
                               trk_status (*read)(const setup *, const json_t *, trk_error *), trk_error *error)
{
    const json_t *item = json_member(s->root, key);
    if (!item || read(s, item, error) == TRK_OK)
        return TRK_OK;
    trk_error_prefix(error, "%s", key);
    return TRK_FAILED;
}

trk_status setup_read_surroundings(const setup *s, trk_error *error)
{
    uint8_t unusual = s->geometry->detector.unusual;
    TRK_TRY(update_flag(s->root, "unusual", &unusual, error));
    s->geometry->detector.unusual = unusual;
    TRK_TRY(read_section(s, "field", read_field, error));
    return read_section(s, "beam", read_beam, error);
}

static trk_status apply(setup *s, trk_error *error)
{
    TRK_TRY(json_check_keys(s->root, "field beam materials modules slabs passive dead_cells unusual", error));
    TRK_TRY(setup_read_surroundings(s, error));
    TRK_TRY(json_for_each(s->root, "modules", take_module_rule, s, error));
    TRK_TRY(json_for_each(s->root, "slabs", take_slab_rule, s, error));
    TRK_TRY(setup_add_passive(s, s->root, error));
    return json_for_each(s->root, "dead_cells", take_dead_cells, s, error);
}

trk_status setup_apply_file(const char *path, geometry *g, bool *has_field, trk_error *error)
{
    json_t *root;
    trk_status status = json_file_load(path, &root, error);
    if (status == TRK_OK)
        status = apply(&(setup){g, root, path}, error);
    *has_field = json_member(root, "field") != NULL;
    json_decref(root);
    return trk_error_in(path, status, error);
}

trk_status setup_apply_trackml(geometry *g, trk_error *error)
{
    json_t *root = json_loads(trackml_setup_json, 0, NULL);
    const trk_status status = apply(&(setup){g, root, NULL}, error);
    json_decref(root);
    if (status != TRK_OK)
        trk_error_prefix(error, "the built-in TrackML setup");
    return status;
}
