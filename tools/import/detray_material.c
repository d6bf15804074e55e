#include "tools/import/detray_material.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { CONCENTRIC_CYLINDER_MAP = 3, OPEN_AXIS = 0, REGULAR_BINS = 0 };

static const double SAME_PLACE = 0.01; /* mm */

/* Reading */

static uint64_t surface_key(uint32_t volume, uint64_t surface, bool is_map)
{
    return ((uint64_t)volume << 1 | is_map) << 32 ^ surface;
}

trk_status detray_get_first_reals(const json_t *object, const char *key, size_t count, double *values, trk_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(json_member(object, key), i);
        values[i] = json_number_value(value);
        if (!json_is_number(value))
            return trk_fail(error, "\"%s\" should be a list of at least %zu numbers", key, count);
    }
    return TRK_OK;
}

trk_status detray_get_volume(const json_t *volume, const char *key, uint32_t *index, trk_error *error)
{
    uint64_t value;
    TRK_TRY(json_get_id(volume, key, &value, error));
    *index = (uint32_t)value;
    return value <= UINT16_MAX ? TRK_OK : trk_fail(error, "\"%s\" is above %d", key, UINT16_MAX);
}

/* Vacuum has no thickness, or an infinite X0, which is written as null. */
static trk_status get_amount(const json_t *slab, trk_material_bin *amount, trk_error *error)
{
    enum { X0, L0, ATOMIC_MASS, Z, MASS_DENSITY, MOLAR_DENSITY /* mol/mm3 */, PARAMETERS };
    const json_t *material = json_member(slab, "material");
    double thickness, values[PARAMETERS];
    *amount = (trk_material_bin){0};
    TRK_TRY(json_get_reals(slab, "thickness", 1, &thickness, error));
    if (thickness == 0 || json_is_null(json_array_get(json_member(material, "params"), X0)))
        return TRK_OK;
    TRK_TRY(detray_get_first_reals(material, "params", PARAMETERS, values, error));
    if (thickness < 0 || values[X0] <= 0)
        return trk_fail(error, "the thickness is %g and X0 is %g, but both must be positive", thickness, values[X0]);
    if (values[X0] < 1e30)
        *amount = (trk_material_bin){(float)(thickness / values[X0]),
                                     (float)(100 * thickness * values[MOLAR_DENSITY] * values[ATOMIC_MASS])};
    return TRK_OK;
}

/* Its bins start as vacuum. */
static trk_status add_map(detray_material *m, const json_t *item, const char *key, material_map map, trk_error *error)
{
    uint64_t surface;
    TRK_TRY(json_get_id(item, key, &surface, error));
    if (id_map_find(&m->rows, surface_key(m->volume, surface, map.is_map)) != TRK_NONE)
        return trk_fail(error, "%s %" PRIu64 " appears twice", key, surface);
    TRK_TRY(id_map_add(&m->rows, surface_key(m->volume, surface, map.is_map), m->map_count, "surface", error));
    map.volume = m->volume;
    map.surface = surface;
    map.first_bin = m->bin_count;
    for (uint64_t i = 0; i < (uint64_t)map.axes[0].bins * map.axes[1].bins; i++)
        TRK_TRY(APPEND(m->bins, m->bin_count, &(trk_material_bin){0}, TRK_MAX_MATERIAL_BINS, "material bins", error));
    return APPEND(m->maps, m->map_count, &map, TRK_MAX_MATERIAL_BINS, "surfaces with material", error);
}

static trk_status take_slab(void *context, const json_t *slab, trk_error *error)
{
    detray_material *m = context;
    TRK_TRY(add_map(m, slab, "surface_idx", (material_map){.axes = {{1, 0, 1}, {1, 0, 1}}}, error));
    return get_amount(slab, &m->bins[m->bin_count - 1], error);
}

static trk_status take_bin(void *context, const json_t *bin, trk_error *error)
{
    detray_material *m = context;
    const material_map *map = &m->maps[m->map_count - 1];
    const json_t *place = json_member(bin, "loc_index"), *content = json_member(bin, "content");
    uint64_t index[2];
    for (size_t i = 0; i < 2; i++)
        if (!json_to_id(json_array_get(place, i), &index[i]) || index[i] >= map->axes[i].bins)
            return trk_fail(error, "\"loc_index\" should name one of the %u x %u bins, counting from 0",
                            map->axes[0].bins, map->axes[1].bins);
    if (json_array_size(content) != 1 || !json_is_object(json_array_get(content, 0)))
        return trk_fail(error, "\"content\" should be a list of one slab of material");
    return get_amount(json_array_get(content, 0), &m->bins[map->first_bin + index[0] * map->axes[1].bins + index[1]],
                      error);
}

static trk_status read_axis(const json_t *axis, material_map *map, size_t i, trk_error *error)
{
    uint64_t bins, binning, bounds;
    double edges[2];
    TRK_TRY(json_get_id(axis, "bins", &bins, error));
    TRK_TRY(json_get_id(axis, "binning", &binning, error));
    TRK_TRY(json_get_id(axis, "bounds", &bounds, error));
    if (binning != REGULAR_BINS || bounds == OPEN_AXIS)
        return trk_fail(error, "it has uneven bins or bins for overflow, which trkmpi cannot describe");
    TRK_TRY(json_get_reals(axis, "edges", 2, edges, error));
    if (bins < 1 || bins > TRK_MAX_MATERIAL_BINS || edges[1] <= edges[0])
        return trk_fail(error, "it should have 1 to %d bins between rising edges", TRK_MAX_MATERIAL_BINS);
    map->axes[i].bins = (uint32_t)bins;
    map->axes[i].min = edges[0];
    map->axes[i].max = edges[1];
    return TRK_OK;
}

static trk_status take_map(void *context, const json_t *grid, trk_error *error)
{
    const json_t *axes = json_member(grid, "axes");
    if (json_array_size(axes) != 2)
        return trk_fail(error, "it has %zu axes, but trkmpi has material only on surfaces, whose maps have 2",
                        json_array_size(axes));
    uint64_t type;
    TRK_TRY(json_get_id(json_member(grid, "grid_link"), "type", &type, error));
    material_map map = {.is_map = true, .is_global = type == CONCENTRIC_CYLINDER_MAP};
    for (size_t i = 0; i < 2; i++)
        TRK_TRY(trk_error_in(i ? "axes[1]" : "axes[0]", read_axis(json_array_get(axes, i), &map, i, error), error));
    TRK_TRY(add_map(context, grid, "owner_link", map, error));
    return json_for_each(grid, "bins", take_bin, context, error);
}

static trk_status take_volume(void *context, const json_t *volume, trk_error *error)
{
    detray_material *m = context;
    TRK_TRY(detray_get_volume(volume, "volume_link", &m->volume, error));
    const char *key = json_member(volume, "material_slabs") ? "material_slabs" : "surface_material";
    TRK_TRY(json_for_each(volume, key, take_slab, m, error));
    return json_for_each(volume, "grid_data", take_map, m, error);
}

trk_status detray_material_read(const char *path, detray_material *material, trk_error *error)
{
    json_t *root;
    trk_status status = json_file_load(path, &root, error);
    const json_t *data = json_member(root, "data");
    const char *key = json_member(data, "grids") ? "grids" : "volumes";
    if (status == TRK_OK && !json_member(data, key))
        status = trk_fail(error, "has no data.volumes, nor the data.grids of material maps");
    if (status == TRK_OK)
        status = json_for_each(data, key, take_volume, material, error);
    json_decref(root);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s, read as detray's material", path);
    return status;
}

void detray_material_free(detray_material *material)
{
    free(material->maps);
    free(material->bins);
    free(material->portals);
    id_map_free(&material->rows);
}

trk_material_bin detray_material_mean(const detray_material *material, const material_map *map)
{
    const uint32_t count = map->axes[0].bins * map->axes[1].bins;
    double x_over_x0 = 0, areal_density = 0;
    for (uint32_t i = map->first_bin; i < map->first_bin + count; i++) {
        x_over_x0 += material->bins[i].x_over_x0;
        areal_density += material->bins[i].areal_density;
    }
    return (trk_material_bin){(float)(x_over_x0 / count), (float)(areal_density / count)};
}

const material_map *detray_material_take(detray_material *material, uint32_t volume, uint32_t surface)
{
    material_map *map = NULL;
    for (int is_map = 0; is_map < 2; is_map++) {
        const uint32_t row = id_map_find(&material->rows, surface_key(volume, surface, is_map));
        if (row != TRK_NONE) {
            map = &material->maps[row];
            map->is_taken = true;
        }
    }
    return map && detray_material_mean(material, map).x_over_x0 > 0 ? map : NULL;
}

trk_status detray_material_check_taken(const detray_material *material, trk_error *error)
{
    for (uint32_t i = 0; i < material->map_count; i++)
        if (material->maps[i].is_map && !material->maps[i].is_taken)
            return trk_fail(error, "a material map is for volume %u, surface %" PRIu64 ", which it does not have",
                            material->maps[i].volume, material->maps[i].surface);
    return TRK_OK;
}

/* Sheets */

/* A map in the detector's coordinates. Its rows lie along z or r, and its sectors along phi. A step is negative on a
 * surface that is turned over. */
typedef struct {
    const trk_material_bin *bins;
    uint32_t rows, row_stride, sectors, sector_stride;
    double start, step, phi_start, phi_step;
    uint32_t phi_bins; /* the sheet's, from -pi: as many as it takes to have an edge at each of the sectors' */
} placed_map;

static trk_status place_map(const detray_material *material, const material_map *map, trk_material_surface outline,
                            const trk_module *placed, placed_map *p, trk_error *error)
{
    enum { MOST_PARTS = 16 };
    const bool is_disc = outline.shape == TRK_DISC;
    const int along = !is_disc, around = is_disc;
    const double sense = map->is_global ? 1 : copysign(1, placed->rotation[8]), z_sense = is_disc ? 1 : sense;
    const double turn = map->is_global ? 0 : atan2f(placed->rotation[1], placed->rotation[0]);
    const double span = map->axes[around].max - map->axes[around].min;
    const uint32_t strides[2] = {map->axes[1].bins, 1};
    *p = (placed_map){
        .bins = &material->bins[map->first_bin],
        .rows = map->axes[along].bins,
        .row_stride = strides[along],
        .sectors = map->axes[around].bins,
        .sector_stride = strides[around],
        .start = (is_disc || map->is_global ? 0 : placed->center[2]) + z_sense * map->axes[along].min,
        .step = z_sense * (map->axes[along].max - map->axes[along].min) / map->axes[along].bins,
        .phi_start = turn + sense * map->axes[around].min * 2 * M_PI / span,
        .phi_step = sense * 2 * M_PI / map->axes[around].bins,
        .phi_bins = 1,
    };
    if (p->sectors == 1)
        return TRK_OK;
    const double turns = span / (2 * M_PI);
    if (fabs(turns - 1) > 1e-3 && (is_disc || fabs(turns / outline.position - 1) > 1e-3)) /* it may be in r phi */
        return trk_fail(error, "its material map's axis %d spans %g, but must go once around in phi", around, span);
    for (p->phi_bins = p->sectors; p->phi_bins <= MOST_PARTS * p->sectors; p->phi_bins += p->sectors)
        if (fabs(remainder((p->phi_start + M_PI) / (2 * M_PI) * p->phi_bins, 1)) < 0.01)
            return TRK_OK;
    return trk_fail(error, "its material map's bins start at phi = %g, which no bins from -pi can match", p->phi_start);
}

/* Beyond the map, the bin at its edge holds. */
static uint32_t row_at(const placed_map *p, double at)
{
    return (uint32_t)fmin(fmax((at - p->start) / p->step, 0), p->rows - 1);
}

static trk_status add_sheet(const placed_map *p, trk_material_surface sheet, double min, double max, uint32_t rows,
                            geometry *g, trk_error *error)
{
    if (max - min < SAME_PLACE)
        return TRK_OK;
    sheet.min = (float)min;
    sheet.max = (float)max;
    sheet.phi_bins = p->phi_bins;
    TRK_TRY(geometry_add_surface(g, sheet, error));
    for (uint32_t row = 0; row < rows; row++) {
        const trk_material_bin *bins =
            &p->bins[(size_t)row_at(p, min + (row + 0.5) * (max - min) / rows) * p->row_stride];
        for (uint32_t i = 0; i < p->phi_bins; i++) {
            const double turns = ((i + 0.5) / p->phi_bins - 0.5 - p->phi_start / (2 * M_PI)) * copysign(1, p->phi_step);
            const size_t sector = (size_t)fmin((turns - floor(turns)) * p->sectors, p->sectors - 1);
            TRK_TRY(geometry_add_bin(g, bins[sector * p->sector_stride], error));
        }
    }
    return TRK_OK;
}

/* A sheet's bins are equal, so a bin that an end of the surface cuts or stretches becomes a sheet of its own. */
static trk_status add_stretch(const placed_map *p, trk_material_surface sheet, double min, double max, geometry *g,
                              trk_error *error)
{
    const uint32_t first = row_at(p, min + SAME_PLACE), last = row_at(p, max - SAME_PLACE);
    if (first == last)
        return add_sheet(p, sheet, min, max, 1, g, error);
    const double width = fabs(p->step);
    double low = p->start + (first + 0.5) * p->step - width / 2, high = p->start + (last + 0.5) * p->step + width / 2;
    low = fabs(low - min) < SAME_PLACE ? min : low + width;
    high = fabs(high - max) < SAME_PLACE ? max : high - width;
    TRK_TRY(add_sheet(p, sheet, min, low, 1, g, error));
    TRK_TRY(add_sheet(p, sheet, low, high, (uint32_t)fmin(round((high - low) / width), p->rows), g, error));
    return add_sheet(p, sheet, high, max, 1, g, error);
}

/* The earlier portal in the same place that starts first, of those that end beyond `at`; or NULL. */
static const trk_material_surface *next_portal(const detray_material *material, trk_material_surface outline, float at)
{
    const trk_material_surface *next = NULL;
    for (uint32_t i = 0; i < material->portal_count; i++) {
        const trk_material_surface *portal = &material->portals[i];
        if (portal->shape == outline.shape && fabsf(portal->position - outline.position) < SAME_PLACE &&
            portal->max > at && (!next || portal->min < next->min))
            next = portal;
    }
    return next;
}

trk_status detray_add_sheets(detray_material *material, const material_map *map, trk_material_surface outline,
                             const trk_module *placed, bool is_portal, geometry *g, trk_error *error)
{
    placed_map p;
    TRK_TRY(place_map(material, map, outline, placed, &p, error));
    for (float at = outline.min; at < outline.max;) {
        const trk_material_surface *covered = is_portal ? next_portal(material, outline, at) : NULL;
        const float end = covered ? fminf(covered->min, outline.max) : outline.max;
        if (end > at)
            TRK_TRY(add_stretch(&p, outline, at, end, g, error));
        at = covered ? covered->max : outline.max;
    }
    return is_portal ? APPEND(material->portals, material->portal_count, &outline, 2 * TRK_MAX_MATERIAL_SURFACES,
                              "portals with material", error)
                     : TRK_OK;
}
