/* tools/import/detray.c: modules and material from detray's JSON files. Its navigation volumes are of no use here. */
#include "tools/import/acts.h"
#include "tools/import/annulus.h"
#include "tools/import/detray_material.h"

#include <inttypes.h>
#include <math.h>

enum { PORTAL = 0, SENSITIVE_SURFACE = 1 };
enum { ANNULUS = 0, CYLINDER = 2, PORTAL_CYLINDER = 4, RECTANGLE = 5, RING = 6, TRAPEZOID = 7 };

typedef struct {
    geometry *geometry;
    uint32_t volume, surface; /* where the reading stands */
    detray_material material;
} reading;

/* Older files have one "mask". NULL past the last. */
static const json_t *mask_of(const json_t *surface, size_t i)
{
    const json_t *masks = json_member(surface, "masks");
    return masks || i > 0 ? json_array_get(masks, i) : json_member(surface, "mask");
}

static trk_status set_outline(trk_module *module, module_notes *notes, const json_t *mask, trk_error *error)
{
    uint64_t shape;
    double half[3];
    TRK_TRY(json_get_id(mask, "shape", &shape, error));
    if (shape == ANNULUS) {
        double bounds[ANNULUS_BOUNDS];
        TRK_TRY(detray_get_first_reals(mask, "boundaries", ANNULUS_BOUNDS, bounds, error));
        return annulus_set_outline(module, notes, bounds, error);
    }
    if (shape != RECTANGLE && shape != TRAPEZOID)
        return trk_fail(
            error, "the shape is %" PRIu64 ", but a module must be an annulus (0), a rectangle (5) or a trapezoid (7)",
            shape);
    const size_t count = shape == RECTANGLE ? 2 : 3;
    TRK_TRY(detray_get_first_reals(mask, "boundaries", count, half, error));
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
    const bool from_acts = source != UINT64_MAX;
    module.geometry_id = from_acts ? source : identifier;
    const module_notes own = {.volume = r->volume, .module = r->surface};
    module_notes notes = from_acts ? geometry_id_unpack(source) : own;
    TRK_TRY(set_outline(&module, &notes, mask_of(surface, 0), error));
    geometry *g = r->geometry;
    TRK_TRY(geometry_add_module(g, module, notes, error));
    if (id_map_find(&g->rows, identifier) != TRK_NONE)
        return TRK_OK;
    return id_map_add(&g->rows, identifier, g->detector.module_count - 1, "identifier", error);
}

/* A portal or passive surface with material; its masks are the pieces of one cylinder or disc. */
static trk_status outline_sheet(const json_t *surface, const trk_module *placed, trk_material_surface *sheet,
                                trk_error *error)
{
    *sheet = (trk_material_surface){.min = INFINITY, .max = -INFINITY};
    const bool on_axis = hypotf(placed->center[0], placed->center[1]) < 1 && fabsf(placed->rotation[8]) > 0.999f;
    for (size_t i = 0; i == 0 || mask_of(surface, i); i++) {
        uint64_t shape;
        double bounds[3];
        TRK_TRY(json_get_id(mask_of(surface, i), "shape", &shape, error));
        if (!on_axis || (shape != RING && shape != CYLINDER && shape != PORTAL_CYLINDER))
            return trk_fail(error, "it has material, but is no module, nor a cylinder or ring around the z axis");
        TRK_TRY(detray_get_first_reals(mask_of(surface, i), "boundaries", shape == RING ? 2 : 3, bounds, error));
        sheet->shape = shape == RING ? TRK_DISC : TRK_CYLINDER;
        sheet->position = shape == RING ? placed->center[2] : (float)bounds[0];
        for (int end = 0; end < 2; end++) {
            const double at = shape == RING ? bounds[end] : placed->center[2] + placed->rotation[8] * bounds[1 + end];
            sheet->min = fminf(sheet->min, (float)at);
            sheet->max = fmaxf(sheet->max, (float)at);
        }
    }
    return TRK_OK;
}

static trk_status take_surface(void *context, const json_t *surface, trk_error *error)
{
    reading *r = context;
    const material_map *map = detray_material_take(&r->material, r->volume, r->surface++);
    uint64_t type;
    TRK_TRY(json_get_id(surface, "type", &type, error));
    if (type != SENSITIVE_SURFACE && !map)
        return TRK_OK;
    double center[3], rotation[9];
    TRK_TRY(json_get_reals(json_member(surface, "transform"), "translation", 3, center, error));
    TRK_TRY(json_get_reals(json_member(surface, "transform"), "rotation", 9, rotation, error));
    trk_module placed = module_placed(center, rotation);
    if (type != SENSITIVE_SURFACE) {
        trk_material_surface outline;
        TRK_TRY(outline_sheet(surface, &placed, &outline, error));
        return detray_add_sheets(&r->material, map, outline, &placed, type == PORTAL, r->geometry, error);
    }
    const trk_material_bin amount = map ? detray_material_mean(&r->material, map) : (trk_material_bin){0};
    placed.x_over_x0 = amount.x_over_x0;
    placed.areal_density = amount.areal_density;
    return add_module(r, surface, placed, error);
}

static trk_status take_geometry_volume(void *context, const json_t *volume, trk_error *error)
{
    reading *r = context;
    r->surface = 0;
    TRK_TRY(detray_get_volume(volume, "index", &r->volume, error));
    return json_for_each(volume, "surfaces", take_surface, context, error);
}

static trk_status read_geometry(const char *path, reading *r, trk_error *error)
{
    json_t *root;
    trk_status status = json_file_load(path, &root, error);
    const json_t *data = json_member(root, "data");
    if (status == TRK_OK && !json_member(data, "volumes"))
        status = trk_fail(error, "has no data.volumes");
    if (status == TRK_OK)
        status = json_for_each(data, "volumes", take_geometry_volume, r, error);
    if (status == TRK_OK)
        status = detray_material_check_taken(&r->material, error);
    json_decref(root);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s, read as detray's geometry", path);
    return status;
}

trk_status detray_read_detector(const char *path, const char *const *materials, int material_count, geometry *g,
                                trk_error *error)
{
    reading r = {.geometry = g};
    trk_status status = TRK_OK;
    for (int i = 0; i < material_count && status == TRK_OK; i++)
        status = detray_material_read(materials[i], &r.material, error);
    if (status == TRK_OK)
        status = read_geometry(path, &r, error);
    detray_material_free(&r.material);
    return status;
}
