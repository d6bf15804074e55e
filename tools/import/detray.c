/* tools/import/detray.c: modules and material from detray's JSON files. Its navigation volumes are of no use here. */
#include "tools/import/acts.h"
#include "tools/import/json_file.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { SENSITIVE_SURFACE = 1 };
enum { CYLINDER = 2, PORTAL_CYLINDER = 4, RECTANGLE = 5, RING = 6, TRAPEZOID = 7 };

typedef struct {
    geometry *geometry;
    uint32_t volume, surface; /* where the reading stands */
    trk_material_bin *slabs;
    uint32_t slab_count;
    id_map slab_rows; /* by surface_key */
} reading;

static uint64_t surface_key(uint32_t volume, uint64_t surface)
{
    return (uint64_t)volume << 32 ^ surface;
}

static trk_status get_first_reals(const json_t *object, const char *key, size_t count, double *values, trk_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_array_get(json_member(object, key), i);
        values[i] = json_number_value(value);
        if (!json_is_number(value))
            return trk_fail(error, "\"%s\" should be a list of at least %zu numbers", key, count);
    }
    return TRK_OK;
}

static trk_status take_slab(void *context, const json_t *slab, trk_error *error)
{
    enum { X0, L0, ATOMIC_MASS, Z, MASS_DENSITY, MOLAR_DENSITY /* mol/mm3 */, PARAMETERS };
    reading *r = context;
    uint64_t surface;
    double thickness, material[PARAMETERS];
    TRK_TRY(json_get_id(slab, "surface_idx", &surface, error));
    TRK_TRY(json_get_reals(slab, "thickness", 1, &thickness, error));
    TRK_TRY(get_first_reals(json_member(slab, "material"), "params", PARAMETERS, material, error));
    const trk_material_bin amount = {(float)(thickness / material[X0]),
                                     (float)(100 * thickness * material[MOLAR_DENSITY] * material[ATOMIC_MASS])};
    if (id_map_find(&r->slab_rows, surface_key(r->volume, surface)) != TRK_NONE)
        return trk_fail(error, "surface_idx %" PRIu64 " appears twice", surface);
    TRK_TRY(id_map_add(&r->slab_rows, surface_key(r->volume, surface), r->slab_count, "surface", error));
    return APPEND(r->slabs, r->slab_count, &amount, 2 * TRK_MAX_MODULES, "slabs", error);
}

static trk_status enter_volume(reading *r, const json_t *volume, const char *key, trk_error *error)
{
    uint64_t index;
    TRK_TRY(json_get_id(volume, key, &index, error));
    if (index > UINT16_MAX)
        return trk_fail(error, "\"%s\" is above %d", key, UINT16_MAX);
    r->volume = (uint32_t)index;
    r->surface = 0;
    return TRK_OK;
}

static trk_status take_material_volume(void *context, const json_t *volume, trk_error *error)
{
    TRK_TRY(enter_volume(context, volume, "volume_link", error));
    const char *key = json_member(volume, "material_slabs") ? "material_slabs" : "surface_material";
    return json_for_each(volume, key, take_slab, context, error);
}

/* Older files have one "mask". NULL past the last. */
static const json_t *mask_of(const json_t *surface, size_t i)
{
    const json_t *masks = json_member(surface, "masks");
    return masks || i > 0 ? json_array_get(masks, i) : json_member(surface, "mask");
}

static trk_status set_outline(trk_module *module, const json_t *mask, trk_error *error)
{
    uint64_t shape;
    double half[3];
    TRK_TRY(json_get_id(mask, "shape", &shape, error));
    if (shape != RECTANGLE && shape != TRAPEZOID)
        return trk_fail(error, "the shape is %" PRIu64 ", but a module must be a rectangle (5) or a trapezoid (7)",
                        shape);
    const size_t count = shape == RECTANGLE ? 2 : 3;
    TRK_TRY(get_first_reals(mask, "boundaries", count, half, error));
    module->half_u[0] = (float)half[0];
    module->half_u[1] = (float)half[count - 2];
    module->half_v = (float)half[count - 1];
    return TRK_OK;
}

/* Events may name a module by the ACTS id that it came from, or by detray's own. */
static trk_status add_module(reading *r, const json_t *surface, trk_module module, trk_error *error)
{
    uint64_t source = UINT64_MAX, identifier;
    if (json_member(surface, "source"))
        TRK_TRY(json_get_id(surface, "source", &source, error));
    TRK_TRY(json_get_id(surface, json_member(surface, "barcode") ? "barcode" : "identifier", &identifier, error));
    TRK_TRY(set_outline(&module, mask_of(surface, 0), error));
    const bool from_acts = source != UINT64_MAX;
    module.geometry_id = from_acts ? source : identifier;
    const module_notes own = {.volume = r->volume, .module = r->surface};
    geometry *g = r->geometry;
    TRK_TRY(geometry_add_module(g, module, from_acts ? geometry_id_unpack(source) : own, error));
    if (id_map_find(&g->rows, identifier) != TRK_NONE)
        return TRK_OK;
    return id_map_add(&g->rows, identifier, g->detector.module_count - 1, "identifier", error);
}

/* A portal or passive surface with material; its masks are the pieces of one cylinder or disc. */
static trk_status add_sheet(geometry *g, const json_t *surface, const trk_module *placed, trk_error *error)
{
    trk_material_surface sheet = {.min = INFINITY, .max = -INFINITY};
    const bool on_axis = hypotf(placed->center[0], placed->center[1]) < 1 && fabsf(placed->rotation[8]) > 0.999f;
    for (size_t i = 0; i == 0 || mask_of(surface, i); i++) {
        uint64_t shape;
        double bounds[3];
        TRK_TRY(json_get_id(mask_of(surface, i), "shape", &shape, error));
        if (!on_axis || (shape != RING && shape != CYLINDER && shape != PORTAL_CYLINDER))
            return trk_fail(error, "it has material, but is no module, nor a cylinder or ring around the z axis");
        TRK_TRY(get_first_reals(mask_of(surface, i), "boundaries", shape == RING ? 2 : 3, bounds, error));
        sheet.shape = shape == RING ? TRK_DISC : TRK_CYLINDER;
        sheet.position = shape == RING ? placed->center[2] : (float)bounds[0];
        for (int end = 0; end < 2; end++) {
            const double at = shape == RING ? bounds[end] : placed->center[2] + placed->rotation[8] * bounds[1 + end];
            sheet.min = fminf(sheet.min, (float)at);
            sheet.max = fmaxf(sheet.max, (float)at);
        }
    }
    return geometry_add_surface(g, sheet, error);
}

static trk_status take_surface(void *context, const json_t *surface, trk_error *error)
{
    reading *r = context;
    const uint32_t slab = id_map_find(&r->slab_rows, surface_key(r->volume, r->surface++));
    uint64_t type;
    TRK_TRY(json_get_id(surface, "type", &type, error));
    if (type != SENSITIVE_SURFACE && slab == TRK_NONE)
        return TRK_OK;
    double center[3], rotation[9];
    TRK_TRY(json_get_reals(json_member(surface, "transform"), "translation", 3, center, error));
    TRK_TRY(json_get_reals(json_member(surface, "transform"), "rotation", 9, rotation, error));
    trk_module placed = module_placed(center, rotation);
    const trk_material_bin amount = slab == TRK_NONE ? (trk_material_bin){0} : r->slabs[slab];
    if (type != SENSITIVE_SURFACE) {
        TRK_TRY(add_sheet(r->geometry, surface, &placed, error));
        return geometry_add_bin(r->geometry, amount, error);
    }
    placed.x_over_x0 = amount.x_over_x0;
    placed.areal_density = amount.areal_density;
    return add_module(r, surface, placed, error);
}

static trk_status take_geometry_volume(void *context, const json_t *volume, trk_error *error)
{
    TRK_TRY(enter_volume(context, volume, "index", error));
    return json_for_each(volume, "surfaces", take_surface, context, error);
}

static trk_status read_volumes(const char *path, const char *kind, json_taker *take, reading *r, trk_error *error)
{
    json_t *root;
    trk_status status = json_file_load(path, &root, error);
    const json_t *data = json_member(root, "data");
    if (status == TRK_OK && !json_member(data, "volumes"))
        status = trk_fail(error, "has no data.volumes");
    if (status == TRK_OK)
        status = json_for_each(data, "volumes", take, r, error);
    json_decref(root);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s, read as detray's %s", path, kind);
    return status;
}

trk_status detray_read_detector(const char *path, const char *material, geometry *g, trk_error *error)
{
    reading r = {.geometry = g};
    trk_status status =
        material ? read_volumes(material, "homogeneous material", take_material_volume, &r, error) : TRK_OK;
    if (status == TRK_OK)
        status = read_volumes(path, "geometry", take_geometry_volume, &r, error);
    free(r.slabs);
    id_map_free(&r.slab_rows);
    return status;
}
