/* tools/import/acts_detector.c: the sensitive planes of ACTS's detectors.csv. */
#include "tools/import/acts.h"
#include "tools/import/annulus.h"

#include <inttypes.h>
#include <math.h>

enum { SECTOR_BOUNDS = 3, RECTANGLE_BOUNDS = 6, TRAPEZOID_BOUNDS = 7, STEREO_ANNULUS_BOUNDS = 11 };

enum {
    CENTER,
    ROTATION = CENTER + 3,
    GEOMETRY_ID = ROTATION + 9,
    MODULE_ID,
    BOUNDS_TYPE,
    BOUNDS,
    THICKNESS = BOUNDS + ANNULUS_BOUNDS,
    PITCH
};

static const csv_column columns[] = {
    PLACEMENT_COLUMNS,
    CSV_NEEDS("geometry_id", WHOLE),
    CSV_MAY_HAVE("module_id", WHOLE),
    CSV_NEEDS("bounds_type", WHOLE),
    CSV_NEEDS("bound_param0", REAL),
    CSV_NEEDS("bound_param1", REAL),
    CSV_NEEDS("bound_param2", REAL),
    CSV_NEEDS("bound_param3", REAL),
    CSV_MAY_HAVE("bound_param4", REAL),
    CSV_MAY_HAVE("bound_param5", REAL),
    CSV_MAY_HAVE("bound_param6", REAL),
    CSV_MAY_HAVE("module_t", REAL),
    CSV_MAY_HAVE("pitch_u", REAL),
    CSV_MAY_HAVE("pitch_v", REAL),
    {0},
};

/* ACTS writes -1 for what it does not know. */
static trk_status set_outline(trk_module *module, module_notes *notes, const csv_row *row, trk_error *error)
{
    const uint64_t type = row->whole[BOUNDS_TYPE];
    const double *bounds = &row->real[BOUNDS];
    if (type == SECTOR_BOUNDS) /* the radii, half the angle, and the average phi */
        return annulus_set_outline(
            module, notes, (double[ANNULUS_BOUNDS]){bounds[0], bounds[1], -bounds[2], bounds[2], bounds[3]}, error);
    if (type == STEREO_ANNULUS_BOUNDS) {
        for (int i = 0; i < ANNULUS_BOUNDS; i++)
            if (!row->has[BOUNDS + i])
                return trk_fail(error, "bounds_type is 11, an annulus, which needs the column bound_param%d", i);
        return annulus_set_outline(module, notes, bounds, error);
    }
    if (type == RECTANGLE_BOUNDS) {
        if (fabs(bounds[0] + bounds[2]) + fabs(bounds[1] + bounds[3]) > 1e-4)
            return trk_fail(error, "the rectangle is not centred on its surface's origin, which trkmpi needs");
        module->half_u[0] = module->half_u[1] = (float)bounds[2];
        module->half_v = (float)bounds[3];
    } else if (type == TRAPEZOID_BOUNDS) {
        if (bounds[3] != 0 && bounds[3] != -1)
            return trk_fail(error, "the trapezoid is rotated within its surface, which trkmpi cannot describe");
        module->half_u[0] = (float)bounds[0];
        module->half_u[1] = (float)bounds[1];
        module->half_v = (float)bounds[2];
    } else {
        return trk_fail(error,
                        "bounds_type is %" PRIu64
                        ", but a module must be a sector (3), a rectangle (6), a trapezoid (7) or an annulus (11)",
                        type);
    }
    return TRK_OK;
}

static trk_status take_surface(void *context, const csv_row *row, trk_error *error)
{
    module_notes notes = geometry_id_unpack(row->whole[GEOMETRY_ID]);
    if (row->has[MODULE_ID]) /* older ids hold it in other bits */
        notes.module = (uint32_t)row->whole[MODULE_ID];
    if (notes.module == 0)
        return TRK_OK;
    trk_module module = module_placed(&row->real[CENTER], &row->real[ROTATION]);
    module.geometry_id = row->whole[GEOMETRY_ID];
    TRK_TRY(set_outline(&module, &notes, row, error));
    module.thickness = (float)fmax(row->real[THICKNESS], 0);
    for (int axis = 0; axis < 2 && !notes.is_polar; axis++)
        module.pitch[axis] = (float)fmax(row->real[PITCH + axis], 0);
    return geometry_add_module(context, module, notes, error);
}

trk_status acts_read_detector(const char *path, geometry *g, trk_error *error)
{
    return csv_read(path, &(csv_table){.columns = columns, .take = take_surface}, g, error);
}
