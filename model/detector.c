#include "model/detector.h"

#include "model/fan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define ROTATION_TOLERANCE 1e-3 /* passes matrices printed with four decimals */
#define MAX_FIELD 100           /* tesla; a field in gauss is refused */

float trk_module_half_size(const trk_module *module, int axis)
{
    return axis == 0 ? fmaxf(module->half_u[0], module->half_u[1]) : module->half_v;
}

uint32_t trk_module_channels(const trk_module *module, int axis)
{
    const double rounding = 0.02; /* cells */
    const double size = module->fan_radius != 0 ? trk_fan_size(module, axis) : 2.0 * trk_module_half_size(module, axis);
    return (uint32_t)fmin(fmax(ceil(size / module->pitch[axis] - rounding), 1), UINT32_MAX);
}

int trk_compare_words(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

uint32_t trk_detector_layers(const trk_detector *detector, uint32_t labels[TRK_MAX_LAYERS])
{
    uint32_t count = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        if (bsearch(&module->layer, labels, count, sizeof *labels, trk_compare_words))
            continue;
        if (count == TRK_MAX_LAYERS)
            return count + 1;
        uint32_t place = count++;
        for (; place > 0 && labels[place - 1] > module->layer; place--)
            labels[place] = labels[place - 1];
        labels[place] = module->layer;
    }
    return count;
}

trk_module trk_module_default(void)
{
    trk_module module;
#define X(type, name, width, required, fallback, ...) \
    for (int i = 0; i < (width); i++)                 \
        ((type *)&module.name)[i] = fallback;
    TRK_MODULE_COLUMNS(X)
#undef X
    return module;
}

static trk_status check_value(const char *name, double value, double min, double max, trk_error *error)
{
    if (value >= min && value <= max)
        return TRK_OK;
    return trk_fail(error, "%s is %g, but must be from %g to %g", name, value, min, max);
}

static trk_status check_values(const char *name, const float *values, size_t count, double min, double max,
                               trk_error *error)
{
    for (size_t i = 0; i < count; i++)
        TRK_TRY(check_value(name, values[i], min, max, error));
    return TRK_OK;
}

static trk_status check_rotation(const float rotation[9], trk_error *error)
{
    for (int a = 0; a < 3; a++) {
        for (int b = a; b < 3; b++) {
            const float *p = &rotation[3 * a], *q = &rotation[3 * b];
            const double product = (double)p[0] * q[0] + (double)p[1] * q[1] + (double)p[2] * q[2];
            if (!(fabs(product - (a == b)) <= ROTATION_TOLERANCE))
                return trk_fail(error, "rotation is none: the product of the axes %c and %c is %g, not %d", "uvw"[a],
                                "uvw"[b], product, a == b);
        }
    }
    const float *u = rotation, *v = rotation + 3, *w = rotation + 6;
    if (w[0] * (u[1] * v[2] - u[2] * v[1]) + w[1] * (u[2] * v[0] - u[0] * v[2]) + w[2] * (u[0] * v[1] - u[1] * v[0]) <
        0)
        return trk_fail(error, "rotation is none: it is a reflection, w should be u x v");
    return TRK_OK;
}

static trk_status check_outline(const trk_module *module, trk_error *error)
{
    TRK_TRY(check_rotation(module->rotation, error));
    TRK_TRY(check_value("half_u", trk_module_half_size(module, 0), 1e-5, TRK_MAX_LENGTH, error));
    TRK_TRY(trk_fan_check(module, error));
    for (int axis = 0; axis < 2; axis++)
        if (trk_module_channels(module, axis) > TRK_MAX_CHANNELS)
            return trk_fail(error, "pitch %g gives %" PRIu32 " channels along %c, but the limit is %d",
                            module->pitch[axis], trk_module_channels(module, axis), "uv"[axis], TRK_MAX_CHANNELS);
    return TRK_OK;
}

static trk_status check_material_amount(float x_over_x0, float areal_density, trk_error *error)
{
    TRK_TRY(check_value("x_over_x0", x_over_x0, 0, TRK_MAX_X_OVER_X0, error));
    return check_value("areal_density", areal_density, 0, TRK_MAX_AREAL_DENSITY, error);
}

static trk_status check_module(const trk_module *module, trk_error *error)
{
#define X(type, name, width, required, fallback, min, max, meaning) \
    for (int i = 0; i < (width); i++)                               \
        TRK_TRY(check_value(#name, (double)((const type *)&module->name)[i], min, max, error));
    TRK_MODULE_COLUMNS(X)
#undef X
    if (fabsf(module->readout_side) != 1)
        return trk_fail(error, "readout_side is %g, but must be +1 or -1", module->readout_side);
    return check_outline(module, error);
}

static int compare_labels(const void *a, const void *b)
{
    const uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

/* `labels` is room for one number a module. */
static trk_status check_labels(const trk_detector *detector, uint64_t *labels, trk_error *error)
{
    const uint32_t count = detector->module_count;
    for (uint32_t i = 0; i < count; i++)
        labels[i] = detector->modules[i].geometry_id;
    qsort(labels, count, sizeof *labels, compare_labels);
    for (uint32_t i = 1; i < count; i++)
        if (labels[i] == labels[i - 1])
            return trk_fail(error, "/detector/modules: two modules have the geometry_id %" PRIu64, labels[i]);

    uint32_t layers[TRK_MAX_LAYERS];
    if (trk_detector_layers(detector, layers) > TRK_MAX_LAYERS)
        return trk_fail(error, "/detector/modules/layer names more layers than the limit of %d", TRK_MAX_LAYERS);
    return TRK_OK;
}

static trk_status check_modules(const trk_detector *detector, trk_error *error)
{
    TRK_TRY(check_value("/detector/modules: the number of modules", detector->module_count, 1, TRK_MAX_MODULES, error));
    for (uint32_t i = 0; i < detector->module_count; i++) {
        if (check_module(&detector->modules[i], error) != TRK_OK) {
            trk_error_prefix(error, "/detector/modules: module %" PRIu32 " (geometry_id %" PRIu64 ")", i,
                             detector->modules[i].geometry_id);
            return TRK_FAILED;
        }
    }
    uint64_t *labels = calloc(detector->module_count + 1, sizeof *labels);
    const trk_status status = labels ? check_labels(detector, labels, error) : trk_fail(error, "out of memory");
    free(labels);
    return status;
}

static trk_status check_dead_cells(const trk_detector *detector, trk_error *error)
{
    for (uint32_t i = 0; i < detector->dead_cell_count; i++) {
        const trk_dead_cell cell = detector->dead_cells[i];
        if (cell.module >= detector->module_count)
            return trk_fail(error, "/detector/dead_cells: row %u names module %u, but the detector has %u", i,
                            cell.module, detector->module_count);
        const trk_module *module = &detector->modules[cell.module];
        if (cell.channel0 >= trk_module_channels(module, 0) || cell.channel1 >= trk_module_channels(module, 1))
            return trk_fail(error, "/detector/dead_cells: row %u has channels (%u, %u), but module %u has %u x %u", i,
                            cell.channel0, cell.channel1, cell.module, trk_module_channels(module, 0),
                            trk_module_channels(module, 1));
    }
    return TRK_OK;
}

static trk_status check_surface(const trk_detector *detector, const trk_material_surface *surface, trk_error *error)
{
    const bool is_disc = surface->shape == TRK_DISC;
    if (!is_disc && surface->shape != TRK_CYLINDER)
        return trk_fail(error, "shape is %d, but must be 0 (cylinder) or 1 (disc)", (int)surface->shape);
    TRK_TRY(check_value("position", surface->position, is_disc ? -TRK_MAX_LENGTH : 1e-3, TRK_MAX_LENGTH, error));
    TRK_TRY(check_value("the start of the extent", surface->min, is_disc ? 0 : -TRK_MAX_LENGTH, TRK_MAX_LENGTH, error));
    TRK_TRY(check_value("the end of the extent", surface->max, -TRK_MAX_LENGTH, TRK_MAX_LENGTH, error));
    if (surface->max <= surface->min)
        return trk_fail(error, "the extent from %g to %g is empty", surface->min, surface->max);
    if (surface->bins == 0 || (uint64_t)surface->first_bin + surface->bins > detector->material_bin_count)
        return trk_fail(error, "it has no bins, or bins that do not exist");
    if (surface->phi_bins > 1 && surface->bins % surface->phi_bins != 0)
        return trk_fail(error, "it has %u bins, which is no multiple of its %u phi_bins", surface->bins,
                        surface->phi_bins);
    const trk_material_bin *bins = &detector->material_bins[surface->first_bin];
    for (uint32_t i = 0; i < surface->bins; i++)
        TRK_TRY(check_material_amount(bins[i].x_over_x0, bins[i].areal_density, error));
    return TRK_OK;
}

static trk_status check_material(const trk_detector *detector, trk_error *error)
{
    TRK_TRY(check_value("/detector/material: the number of surfaces", detector->material_count, 0,
                        TRK_MAX_MATERIAL_SURFACES, error));
    for (uint32_t i = 0; i < detector->material_count; i++) {
        if (check_surface(detector, &detector->material[i], error) != TRK_OK) {
            trk_error_prefix(error, "/detector/material: surface %" PRIu32, i);
            return TRK_FAILED;
        }
    }
    return TRK_OK;
}

static trk_status check_field_map(const trk_field *field, int axes, trk_error *error)
{
    double points = 1;
    for (int axis = 0; axis < axes; axis++) {
        TRK_TRY(check_value("/detector/field: the number of points on an axis", field->points[axis], 2,
                            TRK_MAX_FIELD_POINTS, error));
        TRK_TRY(check_value("/detector/field: min", field->min[axis], -TRK_MAX_LENGTH, TRK_MAX_LENGTH, error));
        TRK_TRY(check_value("/detector/field: max", field->max[axis], -TRK_MAX_LENGTH, TRK_MAX_LENGTH, error));
        if (field->max[axis] <= field->min[axis])
            return trk_fail(error, "/detector/field: max %g is not above min %g", field->max[axis], field->min[axis]);
        points *= field->points[axis];
    }
    TRK_TRY(check_value("/detector/field: the number of points", points, 1, TRK_MAX_FIELD_POINTS, error));
    return check_values("/detector/field/map: a value in tesla", field->map, (size_t)points * axes, -MAX_FIELD,
                        MAX_FIELD, error);
}

static trk_status check_field(const trk_field *field, trk_error *error)
{
    for (int axis = 0; axis < 3; axis++) {
        TRK_TRY(check_value("/detector/field: the value in tesla", field->value[axis], -MAX_FIELD, MAX_FIELD, error));
        TRK_TRY(check_value("/detector/field: center", field->center[axis], -TRK_MAX_LENGTH, TRK_MAX_LENGTH, error));
    }
    switch (field->kind) {
    case TRK_FIELD_CONSTANT:
        return TRK_OK;
    case TRK_FIELD_SOLENOID:
        TRK_TRY(check_value("/detector/field: half_length", field->half_length, 1, TRK_MAX_LENGTH, error));
        return check_value("/detector/field: radius", field->radius, 1, TRK_MAX_LENGTH, error);
    case TRK_FIELD_RZ_MAP:
        return check_field_map(field, 2, error);
    case TRK_FIELD_XYZ_MAP:
        return check_field_map(field, 3, error);
    }
    return trk_fail(error, "/detector/field: kind %d is unknown", (int)field->kind);
}

trk_status trk_detector_check(const trk_detector *detector, trk_error *error)
{
    TRK_TRY(check_modules(detector, error));
    TRK_TRY(check_dead_cells(detector, error));
    TRK_TRY(check_material(detector, error));
    TRK_TRY(check_field(&detector->field, error));
    TRK_TRY(
        check_values("/detector/beam: position", detector->beam.position, 3, -TRK_MAX_LENGTH, TRK_MAX_LENGTH, error));
    TRK_TRY(
        check_values("/detector/beam: slope", detector->beam.slope, 2, -TRK_MAX_BEAM_SLOPE, TRK_MAX_BEAM_SLOPE, error));
    return check_values("/detector/beam: sigma", detector->beam.sigma, 3, 0, TRK_MAX_LENGTH, error);
}

void trk_detector_free(trk_detector *detector)
{
    free(detector->modules);
    free(detector->dead_cells);
    free(detector->material);
    free(detector->material_bins);
    free(detector->field.map);
    *detector = (trk_detector){0};
}
