#include "tools/sim/geometry/table.h"

#include "tools/import/json_file.h"
#include "tools/import/layer_slab.h"
#include "tools/import/setup.h"
#include "tools/sim/geometry/dipole.h"
#include "tools/sim/geometry/layers.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

typedef struct {
    sim_builder *builder;
    setup setup;
    envelope envelopes[TRK_MAX_LAYERS]; /* of the layers so far */
    sim_plane planes[TRK_MAX_LAYERS];   /* likewise; without tiles for another shape */
} reading;

/* Values */

/* Beyond the usual range, a value is most likely in another unit. */
typedef struct {
    double min, max, usual_min, usual_max;
    const char *unit;
} range;

static const range radii = {0.1, TRK_MAX_LENGTH, 5, 2e4, "mm"};
static const range places = {-TRK_MAX_LENGTH, TRK_MAX_LENGTH, -1e5, 1e5, "mm"};
static const range extents = {0.1, 2 * TRK_MAX_LENGTH, 5, 2e5, "mm"};
static const range sizes = {0.1, TRK_MAX_LENGTH, 2, 1e4, "mm"};
static const range fine_pitches = {1e-5, TRK_MAX_LENGTH, 1e-3, 2, "mm"};
static const range long_pitches = {1e-5, TRK_MAX_LENGTH, 1e-3, 1e4, "mm"};
static const range thicknesses = {0, TRK_MAX_LENGTH, 0, 5, "mm"};
static const range gaps = {0, TRK_MAX_LENGTH, 0, 100, "mm"};
static const range offsets = {-TRK_MAX_LENGTH, TRK_MAX_LENGTH, -1e3, 1e3, "mm"};
static const range stereo_angles = {-0.5, 0.5, -0.5, 0.5, "radians"};
static const range turns = {-6.3, 6.3, -6.3, 6.3, "radians"};
static const range strengths = {-100, 100, -8, 8, "tesla"};
static const range amounts = {0, TRK_MAX_X_OVER_X0, 0, 0.2, "radiation lengths"};
static const range factors = {0, 100, 0, 100, "times the middle's material"};

static trk_status check_range(const reading *r, const char *what, double value, range allowed, trk_error *error)
{
    const bool is_unusual = r->builder->geometry.detector.unusual;
    const double min = is_unusual ? allowed.min : allowed.usual_min, max = is_unusual ? allowed.max : allowed.usual_max;
    if ((float)value >= (float)min && (float)value <= (float)max)
        return TRK_OK;
    const bool is_possible = value >= allowed.min && value <= allowed.max;
    return trk_fail(error, "%s is %g, but should be from %g to %g %s%s", what, value, min, max, allowed.unit,
                    is_possible ? "; is it in another unit? (a detector that is meant so must be marked `unusual`)"
                                : "");
}

static trk_status update_within(const reading *r, const json_t *item, const char *key, range allowed, double *value,
                                trk_error *error)
{
    TRK_TRY(json_update_reals(item, key, 1, value, error));
    return check_range(r, key, *value, allowed, error);
}

/* The sensor */

static trk_status read_cells(const reading *r, const json_t *entry, trk_module *sensor, trk_error *error)
{
    double pitch[2], size[2];
    TRK_TRY(json_get_reals(entry, "pitch", 2, pitch, error));
    TRK_TRY(check_range(r, "the pitch along u", pitch[0], fine_pitches, error));
    TRK_TRY(check_range(r, "the pitch along v", pitch[1], long_pitches, error));
    if (!json_member(entry, "size"))
        return TRK_OK;
    TRK_TRY(json_get_reals(entry, "size", 2, size, error));
    for (int axis = 0; axis < 2; axis++) {
        TRK_TRY(check_range(r, "size", size[axis], sizes, error));
        if (pitch[axis] > size[axis])
            return trk_fail(error, "a pitch of %g mm exceeds the sensor's size of %g mm", pitch[axis], size[axis]);
    }
    sensor->half_u[0] = sensor->half_u[1] = (float)(size[0] / 2);
    sensor->half_v = (float)(size[1] / 2);
    return TRK_OK;
}

/* Unless the entry says otherwise, a sensor is silicon: as much as its thickness, or as its x_over_x0. */
static trk_status read_sensor(const reading *r, const json_t *entry, trk_module *sensor, trk_error *error)
{
    double thickness = 0.3;
    *sensor = trk_module_default();
    TRK_TRY(read_cells(r, entry, sensor, error));
    TRK_TRY(update_within(r, entry, "thickness", thicknesses, &thickness, error));
    double x_over_x0 = thickness / SILICON.x0;
    TRK_TRY(update_within(r, entry, "x_over_x0", amounts, &x_over_x0, error));
    if (json_member(entry, "x_over_x0") && json_member(entry, "material"))
        return trk_fail(error, "give \"x_over_x0\" or \"material\", not both");
    const trk_material_bin silicon =
        substance_amount(SILICON, json_member(entry, "x_over_x0") ? x_over_x0 * SILICON.x0 : thickness);
    sensor->thickness = (float)thickness;
    sensor->x_over_x0 = silicon.x_over_x0;
    sensor->areal_density = silicon.areal_density;
    TRK_TRY(setup_update_sensor(&r->setup, entry, sensor, error));
    return check_range(r, "the sensor's material", sensor->x_over_x0, amounts, error);
}

/* Layers */

static trk_status read_extent(const reading *r, const json_t *entry, sim_layer *layer, trk_error *error)
{
    double extent[2];
    TRK_TRY(json_get_reals(entry, "extent", 2, extent, error));
    layer->min = extent[0];
    layer->max = extent[1];
    if (layer->min >= layer->max)
        return trk_fail(error, "\"extent\" should rise, but runs from %g to %g", layer->min, layer->max);
    for (int end = 0; end < 2; end++)
        TRK_TRY(check_range(r, "an end of the extent", extent[end], layer->shape == TRK_DISC ? radii : places, error));
    TRK_TRY(check_range(r, "the extent's length", layer->max - layer->min, extents, error));
    if (!json_member(entry, "inclined_beyond"))
        return TRK_OK;
    TRK_TRY(update_within(r, entry, "inclined_beyond", extents, &layer->inclined_beyond, error));
    if (layer->shape == TRK_DISC || layer->min >= 0 || layer->max <= 0)
        return trk_fail(error, "\"inclined_beyond\" is for barrels that reach to both sides of z = 0");
    return TRK_OK;
}

/* All but the position. */
static trk_status read_layer(const reading *r, const json_t *entry, sim_layer *layer, trk_error *error)
{
    TRK_TRY(read_extent(r, entry, layer, error));
    TRK_TRY(read_sensor(r, entry, &layer->sensor, error));
    double stereo = 0;
    TRK_TRY(update_within(r, entry, "stereo", stereo_angles, &stereo, error));
    layer->stereo = stereo / 2;
    const json_t *fanned = json_member(entry, "fanned");
    layer->fanned = json_is_true(fanned);
    if (fanned && !json_is_boolean(fanned))
        return trk_fail(error, "\"fanned\" should be true or false");
    if (layer->fanned && layer->shape != TRK_DISC && layer->inclined_beyond == 0)
        return trk_fail(error, "\"fanned\" is for discs and inclined modules, whose sides meet on the beam line");
    layer->clearance = 2 * layer->sensor.thickness;
    return update_within(r, entry, "clearance", gaps, &layer->clearance, error);
}

static trk_status check_clear_of_others(const reading *r, envelope own, trk_error *error)
{
    for (uint32_t i = 0; i + 1 < r->builder->layer; i++) {
        const envelope other = r->envelopes[i];
        if (own.r_min <= other.r_max && other.r_min <= own.r_max && own.z_min <= other.z_max &&
            other.z_min <= own.z_max)
            return trk_fail(
                error,
                "its modules fill r = %.1f to %.1f and z = %.1f to %.1f, and so overlap those of an earlier "
                "layer, at r = %.1f to %.1f and z = %.1f to %.1f; move one, or give a smaller \"size\"",
                own.r_min, own.r_max, own.z_min, own.z_max, other.r_min, other.r_max, other.z_min, other.z_max);
    }
    return TRK_OK;
}

static trk_status add_support(reading *r, const json_t *support, const sim_layer *layer, envelope modules,
                              trk_error *error)
{
    const double gap = 0.5; /* mm, as for a setup's slabs */
    const double outer_face = layer->shape == TRK_DISC ? fmax(-modules.z_min, modules.z_max) : modules.r_max;
    double thickness, offset = outer_face + gap - fabs(layer->position);
    substance material = SILICON;
    sim_sheet sheet = {.shape = layer->shape, .min = layer->min, .max = layer->max};
    TRK_TRY(json_check_keys(support, "material thickness offset services", error));
    if (json_member(support, "material"))
        TRK_TRY(setup_find_substance(&r->setup, support, &material, error));
    TRK_TRY(json_get_reals(support, "thickness", 1, &thickness, error));
    TRK_TRY(check_range(r, "its material", thickness / material.x0, amounts, error));
    TRK_TRY(update_within(r, support, "offset", offsets, &offset, error));
    TRK_TRY(update_within(r, support, "services", factors, &sheet.services, error));
    sheet.position = layer->position + copysign(1, layer->position) * offset;
    sheet.material = substance_amount(material, thickness);
    return sim_add_sheet(r->builder, sheet, error);
}

static trk_status add_layer(reading *r, const json_t *entry, const sim_layer *layer, trk_error *error)
{
    sim_builder *builder = r->builder;
    const bool is_disc = layer->shape == TRK_DISC;
    TRK_TRY(check_range(r, is_disc ? "|z|" : "the radius", is_disc ? fabs(layer->position) : layer->position, radii,
                        error));
    TRK_TRY(sim_add_layer(builder, *layer, error));
    const trk_detector *detector = &builder->geometry.detector;
    const trk_module *first = detector->modules + detector->module_count - builder->layer_modules;
    const envelope modules = layer_envelope(first, builder->layer_modules, builder->layer);
    r->envelopes[builder->layer - 1] = modules;
    TRK_TRY(check_clear_of_others(r, modules, error));
    const json_t *support = json_member(entry, "support");
    return support ? trk_error_in("support", add_support(r, support, layer, modules, error), error) : TRK_OK;
}

/* Planes */

static trk_status read_plane(const reading *r, const json_t *entry, sim_plane *plane, trk_error *error)
{
    const char *axis = "z";
    if (json_member(entry, "axis"))
        TRK_TRY(json_get_text(entry, "axis", &axis, error));
    *plane = (sim_plane){.axis = tolower((unsigned char)axis[0]) - 'x'};
    if (strlen(axis) != 1 || plane->axis < 0 || plane->axis > 2)
        return trk_fail(error, "\"axis\" should be x, y or z");
    double tiles[2] = {1, 1};
    TRK_TRY(json_update_reals(entry, "tiles", 2, tiles, error));
    TRK_TRY(json_update_reals(entry, "offset", 2, plane->offset, error));
    TRK_TRY(json_update_reals(entry, "angles", 3, plane->angles, error));
    for (int i = 0; i < 2; i++) {
        if (tiles[i] < 1 || tiles[i] > TRK_MAX_MODULES || tiles[i] != floor(tiles[i]))
            return trk_fail(error, "\"tiles\" should be two whole numbers from 1 to %d", TRK_MAX_MODULES);
        plane->tiles[i] = (uint32_t)tiles[i];
        TRK_TRY(check_range(r, "offset", plane->offset[i], places, error));
    }
    for (int i = 0; i < 3; i++)
        TRK_TRY(check_range(r, "an angle", plane->angles[i], turns, error));
    return TRK_OK;
}

static trk_status add_plane(reading *r, const json_t *entry, double position, trk_error *error)
{
    sim_plane plane;
    trk_module sensor;
    TRK_TRY(read_plane(r, entry, &plane, error));
    TRK_TRY(read_sensor(r, entry, &sensor, error));
    if (sensor.half_v == 0)
        return trk_fail(error, "needs \"size\": a sensor's width and height");
    TRK_TRY(check_range(r, "its place", position, places, error));
    plane.position = position;
    TRK_TRY(sim_begin_layer(r->builder, error));
    for (uint32_t i = 0; i + 1 < r->builder->layer; i++) {
        const sim_plane *other = &r->planes[i];
        if (other->tiles[0] > 0 && other->axis != plane.axis)
            return trk_fail(error, "an earlier plane lies across %c; all need the same \"axis\"", 'x' + other->axis);
        if (other->tiles[0] > 0 && other->position == position)
            return trk_fail(error, "an earlier plane has the same place");
    }
    r->planes[r->builder->layer - 1] = plane;
    r->envelopes[r->builder->layer - 1] = (envelope){INFINITY, -INFINITY, INFINITY, -INFINITY};
    return sim_add_plane(r->builder, &sensor, plane, error);
}

/* The table */

static trk_status take_entry(void *context, const json_t *entry, trk_error *error)
{
    reading *r = context;
    const json_t *radius = json_member(entry, "radius"), *z = json_member(entry, "z");
    const json_t *plane = json_member(entry, "plane");
    TRK_TRY(json_check_keys(
        entry,
        plane ? "plane axis size tiles offset angles passive " SETUP_SENSOR_KEYS
              : "radius z plane extent size stereo fanned clearance inclined_beyond support passive " SETUP_SENSOR_KEYS,
        error));
    if (!plane && !radius == !z)
        return trk_fail(error, "needs either \"radius\", for barrels, or \"z\", for discs, or \"plane\"");
    const char *round_key = z ? "z" : "radius", *key = plane ? "plane" : round_key;
    const json_t *positions = json_member(entry, key);
    sim_layer layer = {.shape = z ? TRK_DISC : TRK_CYLINDER};
    if (!plane)
        TRK_TRY(read_layer(r, entry, &layer, error));
    TRK_TRY(setup_add_passive(&r->setup, entry, error));
    for (size_t i = 0; i == 0 || i < json_array_size(positions); i++) {
        const json_t *position = json_is_array(positions) ? json_array_get(positions, i) : positions;
        if (!json_is_number(position))
            return trk_fail(error, "\"%s\" should be a number, or a list of them", key);
        layer.position = json_number_value(position);
        if ((plane ? add_plane(r, entry, layer.position, error) : add_layer(r, entry, &layer, error)) != TRK_OK) {
            trk_error_prefix(error, "%s %g", key, layer.position);
            return TRK_FAILED;
        }
    }
    return TRK_OK;
}

static trk_status add_dipole(const reading *r, const json_t *item, trk_error *error)
{
    sim_dipole dipole;
    TRK_TRY(json_check_keys(item, "strength center length gap", error));
    TRK_TRY(json_get_reals(item, "strength", 1, &dipole.strength, error));
    TRK_TRY(json_get_reals(item, "center", 1, &dipole.center, error));
    TRK_TRY(json_get_reals(item, "length", 1, &dipole.length, error));
    TRK_TRY(json_get_reals(item, "gap", 1, &dipole.gap, error));
    TRK_TRY(check_range(r, "strength", dipole.strength, strengths, error));
    TRK_TRY(check_range(r, "center", dipole.center, places, error));
    TRK_TRY(check_range(r, "length", dipole.length, extents, error));
    TRK_TRY(check_range(r, "gap", dipole.gap, extents, error));
    return sim_map_dipole(dipole, &r->builder->geometry.detector, error);
}

trk_status sim_describe_table(sim_builder *builder, const json_t *table, const char *path, trk_error *error)
{
    reading r = {.builder = builder, .setup = {&builder->geometry, table, path}};
    TRK_TRY(json_check_keys(table, "layers field dipole beam materials passive unusual", error));
    if (json_array_size(json_member(table, "layers")) == 0)
        return trk_fail(error, "needs \"layers\": a list of one or more barrels, discs or planes");
    const json_t *dipole = json_member(table, "dipole");
    if (!json_member(table, "field") == !dipole)
        return trk_fail(error, "needs a \"field\", such as {\"kind\": \"constant\", \"value\": [0, 0, 2]}, or else a "
                               "\"dipole\"");
    builder->geometry.detector.beam = TRK_DEFAULT_BEAM_SPOT;
    TRK_TRY(setup_read_surroundings(&r.setup, error));
    TRK_TRY(setup_add_passive(&r.setup, table, error));
    TRK_TRY(json_for_each(table, "layers", take_entry, &r, error));
    return dipole ? trk_error_in("dipole", add_dipole(&r, dipole, error), error) : TRK_OK;
}
