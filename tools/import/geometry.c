#include "tools/import/geometry.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    VOLUME_SHIFT = 56,
    LAYER_SHIFT = 36,
    MODULE_SHIFT = 8,
    MAX_VOLUME = 0xff,
    MAX_LAYER = 0xfff,
    MAX_MODULE = 0xfffff
};

trk_status geometry_add_module(geometry *g, trk_module module, module_notes notes, trk_error *error)
{
    trk_detector *detector = &g->detector;
    module.layer = LAYERS_A_VOLUME * notes.volume + notes.layer;
    if (id_map_find(&g->rows, module.geometry_id) != TRK_NONE)
        return trk_fail(error, "volume %u, layer %u, module %u (geometry_id %" PRIu64 ") appears twice", notes.volume,
                        notes.layer, notes.module, module.geometry_id);
    TRK_TRY(id_map_add(&g->rows, module.geometry_id, detector->module_count, "geometry_id", error));
    uint32_t count = detector->module_count;
    TRK_TRY(APPEND(g->notes, count, &notes, TRK_MAX_MODULES, "modules", error));
    return APPEND(detector->modules, detector->module_count, &module, TRK_MAX_MODULES, "modules", error);
}

trk_status geometry_add_surface(geometry *g, trk_material_surface surface, trk_error *error)
{
    trk_detector *detector = &g->detector;
    surface.first_bin = detector->material_bin_count;
    surface.bins = 0;
    return APPEND(detector->material, detector->material_count, &surface, TRK_MAX_MATERIAL_SURFACES,
                  "material surfaces", error);
}

trk_status geometry_add_bin(geometry *g, trk_material_bin bin, trk_error *error)
{
    trk_detector *detector = &g->detector;
    detector->material[detector->material_count - 1].bins++;
    return APPEND(detector->material_bins, detector->material_bin_count, &bin, TRK_MAX_MATERIAL_BINS, "material bins",
                  error);
}

trk_status geometry_find(const geometry *g, uint64_t geometry_id, uint32_t *row, trk_error *error)
{
    *row = id_map_find(&g->rows, geometry_id);
    if (*row != TRK_NONE)
        return TRK_OK;
    const module_notes name = geometry_id_unpack(geometry_id);
    return trk_fail(error, "the detector has no volume %u, layer %u, module %u (geometry_id %" PRIu64 ")", name.volume,
                    name.layer, name.module, geometry_id);
}

void geometry_free(geometry *g)
{
    trk_detector_free(&g->detector);
    free(g->notes);
    id_map_free(&g->rows);
    *g = (geometry){0};
}

trk_status geometry_id_pack(uint64_t volume, uint64_t layer, uint64_t module, uint64_t *id, trk_error *error)
{
    if (volume > MAX_VOLUME || layer > MAX_LAYER || module > MAX_MODULE)
        return trk_fail(error, "volume, layer and module may be at most %d, %d and %d", MAX_VOLUME, MAX_LAYER,
                        MAX_MODULE);
    *id = volume << VOLUME_SHIFT | layer << LAYER_SHIFT | module << MODULE_SHIFT;
    return TRK_OK;
}

module_notes geometry_id_unpack(uint64_t id)
{
    return (module_notes){.volume = id >> VOLUME_SHIFT,
                          .layer = id >> LAYER_SHIFT & MAX_LAYER,
                          .module = id >> MODULE_SHIFT & MAX_MODULE};
}

trk_module module_placed(const double center[3], const double rotation[9])
{
    trk_module module = trk_module_default();
    for (int i = 0; i < 3; i++)
        module.center[i] = (float)center[i];
    for (int i = 0; i < 9; i++)
        module.rotation[i] = (float)rotation[i];
    return module;
}

void module_to_local(const trk_module *module, const double global[3], float local[2])
{
    for (int axis = 0; axis < 2; axis++) {
        double sum = 0;
        for (int i = 0; i < 3; i++)
            sum += (global[i] - module->center[i]) * module->rotation[3 * axis + i];
        local[axis] = (float)sum;
    }
}
