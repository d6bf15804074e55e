/* lib/detector.c: fills a trk_detector piece by piece. Only sizes are checked here; values are when it is complete. */
#include "lib/internal.h"
#include "model/plausibility.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    trkmpi_type type;
    bool required;
    size_t width, offset, bytes;
} module_column;

static const module_column columns[] = {
#define X(type, name, width, required, fallback, ...) \
    {#name, LIB_TYPE(type), required, width, offsetof(trk_module, name), (width) * sizeof(type)},
    TRK_MODULE_COLUMNS(X)
#undef X
};
enum { COLUMN_COUNT = sizeof columns / sizeof *columns };
_Static_assert(COLUMN_COUNT <= 64, "columns_set has a bit for each");

trkmpi_status trkmpi_detector_create(size_t modules, trkmpi_detector **detector)
{
    LIB_REQUIRE(detector);
    *detector = NULL;
    if (modules < 1 || modules > TRK_MAX_MODULES)
        return lib_misuse("a detector has 1 to %d modules, not %zu", TRK_MAX_MODULES, modules);
    trkmpi_detector *made = calloc(1, sizeof *made);
    trk_module *rows = malloc(modules * sizeof *rows);
    if (!made || !rows) {
        free(made);
        free(rows);
        return lib_no_memory();
    }
    for (size_t i = 0; i < modules; i++)
        rows[i] = trk_module_default();
    made->inner = (trk_detector){.modules = rows, .module_count = (uint32_t)modules, .beam = TRK_DEFAULT_BEAM_SPOT};
    *detector = made;
    return TRKMPI_OK;
}

void trkmpi_detector_destroy(trkmpi_detector *detector)
{
    if (detector)
        trk_detector_free(&detector->inner);
    free(detector);
}

static trk_status set_column(trkmpi_detector *detector, int which, trkmpi_type type, const char *values, size_t count)
{
    const module_column *column = &columns[which];
    const size_t modules = detector->inner.module_count;
    TRK_TRY(lib_check_type(column->name, column->type, type));
    if (count != modules * column->width)
        return trk_misuse(lib_error(), "%s takes %zu values for each of %zu modules, not %zu in all", column->name,
                          column->width, modules, count);
    for (size_t i = 0; i < modules; i++)
        memcpy((char *)&detector->inner.modules[i] + column->offset, values + i * column->bytes, column->bytes);
    detector->columns_set |= UINT64_C(1) << which;
    return TRK_OK;
}

trkmpi_status trkmpi_detector_set_column(trkmpi_detector *detector, const char *name, trkmpi_type type,
                                         const void *values, size_t count)
{
    LIB_REQUIRE(detector && name && values);
    for (int i = 0; i < COLUMN_COUNT; i++)
        if (strcmp(columns[i].name, name) == 0)
            return lib_status(set_column(detector, i, type, values, count));
    return lib_misuse("modules have no column \"%.80s\"", name);
}

trkmpi_status trkmpi_detector_set_dead_cells(trkmpi_detector *detector, size_t count, const uint32_t *module,
                                             const uint16_t *channel0, const uint16_t *channel1)
{
    LIB_REQUIRE(detector && count <= UINT32_MAX);
    LIB_REQUIRE(count == 0 || (module && channel0 && channel1));
    trk_dead_cell *cells = count ? malloc(count * sizeof *cells) : NULL;
    if (count && !cells)
        return lib_no_memory();
    for (size_t i = 0; i < count; i++)
        cells[i] = (trk_dead_cell){module[i], channel0[i], channel1[i]};
    free(detector->inner.dead_cells);
    detector->inner.dead_cells = cells;
    detector->inner.dead_cell_count = (uint32_t)count;
    return TRKMPI_OK;
}

trkmpi_status trkmpi_detector_set_beam_spot(trkmpi_detector *detector, const float position[3], const float sigma[3])
{
    LIB_REQUIRE(detector && position && sigma);
    trk_beam_spot *beam = &detector->inner.beam;
    memcpy(beam->position, position, sizeof beam->position);
    memcpy(beam->sigma, sigma, sizeof beam->sigma);
    return TRKMPI_OK;
}

trkmpi_status trkmpi_detector_set_beam_slope(trkmpi_detector *detector, const float slope[2])
{
    LIB_REQUIRE(detector && slope);
    memcpy(detector->inner.beam.slope, slope, sizeof detector->inner.beam.slope);
    return TRKMPI_OK;
}

trkmpi_status trkmpi_detector_mark_unusual(trkmpi_detector *detector)
{
    LIB_REQUIRE(detector);
    detector->inner.unusual = true;
    return TRKMPI_OK;
}

static bool make_room_for_material(trk_detector *detector, size_t bins)
{
    trk_material_surface *surfaces = reallocarray(detector->material, detector->material_count + 1, sizeof *surfaces);
    if (!surfaces)
        return false;
    detector->material = surfaces;
    trk_material_bin *all = reallocarray(detector->material_bins, detector->material_bin_count + bins, sizeof *all);
    if (!all)
        return false;
    detector->material_bins = all;
    return true;
}

trkmpi_status trkmpi_detector_add_material(trkmpi_detector *detector, trkmpi_shape shape, float position, float min,
                                           float max, size_t bins, const float *x_over_x0, const float *areal_density)
{
    return trkmpi_detector_add_material_map(detector, shape, position, min, max, bins, 1, x_over_x0, areal_density);
}

trkmpi_status trkmpi_detector_add_material_map(trkmpi_detector *detector, trkmpi_shape shape, float position, float min,
                                               float max, size_t bins, size_t phi_bins, const float *x_over_x0,
                                               const float *areal_density)
{
    LIB_REQUIRE(detector && x_over_x0 && areal_density);
    LIB_REQUIRE(shape == TRKMPI_CYLINDER || shape == TRKMPI_DISC);
    trk_detector *inner = &detector->inner;
    if (inner->material_count == TRK_MAX_MATERIAL_SURFACES)
        return lib_misuse("a detector has at most %d sheets of material", TRK_MAX_MATERIAL_SURFACES);
    if (phi_bins < 1 || phi_bins > TRK_MAX_MATERIAL_BINS)
        return lib_misuse("a sheet of material cannot have %zu bins in phi", phi_bins);
    if (bins < 1 || bins > (UINT32_MAX - inner->material_bin_count) / phi_bins)
        return lib_misuse("a sheet of material cannot have %zu bins", bins);
    bins *= phi_bins;
    if (!make_room_for_material(inner, bins))
        return lib_no_memory();
    inner->material[inner->material_count++] = (trk_material_surface){shape == TRKMPI_DISC ? TRK_DISC : TRK_CYLINDER,
                                                                      position,
                                                                      min,
                                                                      max,
                                                                      inner->material_bin_count,
                                                                      (uint32_t)bins,
                                                                      (uint32_t)phi_bins};
    for (size_t i = 0; i < bins; i++)
        inner->material_bins[inner->material_bin_count++] = (trk_material_bin){x_over_x0[i], areal_density[i]};
    return TRKMPI_OK;
}

trk_status lib_detector_check(const trkmpi_detector *detector)
{
    for (int i = 0; i < COLUMN_COUNT; i++)
        if (columns[i].required && !(detector->columns_set >> i & 1))
            return trk_misuse(lib_error(), "the detector's column %s was not set", columns[i].name);
    TRK_TRY(trk_detector_check(&detector->inner, lib_error()));
    return trk_detector_vet(&detector->inner, lib_error());
}
