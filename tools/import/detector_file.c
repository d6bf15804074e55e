#include "tools/import/detector_file.h"

#include "hdf5io/events/file.h"
#include "model/fan.h"

#include <math.h>

/* A setup may add to the arrays, so they must have grown as APPEND grows them. */
static trk_status copy_arrays(const trk_detector *from, geometry *g, trk_error *error)
{
    for (const trk_module *module = from->modules; module < from->modules + from->module_count; module++) {
        const module_notes notes = {.volume = module->layer / LAYERS_A_VOLUME,
                                    .layer = module->layer % LAYERS_A_VOLUME,
                                    .module = geometry_id_unpack(module->geometry_id).module,
                                    .is_polar = module->fan_radius > 0 && module->annulus[TRK_ANNULUS_OUTER] > 0,
                                    .middle_phi = NAN};
        TRK_TRY(geometry_add_module(g, *module, notes, error));
    }
    for (uint32_t i = 0; i < from->material_count; i++) {
        const trk_material_surface surface = from->material[i];
        TRK_TRY(geometry_add_surface(g, surface, error));
        for (uint32_t bin = 0; bin < surface.bins; bin++)
            TRK_TRY(geometry_add_bin(g, from->material_bins[surface.first_bin + bin], error));
    }
    for (uint32_t i = 0; i < from->dead_cell_count; i++)
        TRK_TRY(APPEND(g->detector.dead_cells, g->detector.dead_cell_count, &from->dead_cells[i], TRK_MAX_DEAD_CELLS,
                       "dead cells", error));
    return TRK_OK;
}

trk_status detector_file_read(const char *path, geometry *g, trk_error *error)
{
    trk_detector stored = {0};
    TRK_TRY(events_detector_of(path, true, &stored, error));
    g->detector = (trk_detector){.field = stored.field, .beam = stored.beam, .unusual = stored.unusual};
    stored.field.map = NULL;
    const trk_status status = copy_arrays(&stored, g, error);
    trk_detector_free(&stored);
    return status;
}
