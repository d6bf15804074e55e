#include "tools/sim/geometry/dipole.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

static const double steps_per_gap = 20;
static const double fringe_gaps = 3; /* so far from an end, 10^-5 of the field is left */
static const double max_points = 1 << 22;

/* By + i Bz is analytic in z + i y, so the field has neither curl nor divergence. Beyond a pole's face, its value
 * holds. */
static double complex field_at(sim_dipole dipole, double y, double z)
{
    const double half_gap = dipole.gap / 2;
    const double complex place = z - dipole.center + I * fmin(fmax(y, -half_gap), half_gap);
    return dipole.strength / 2 *
           (ctanh((place + dipole.length / 2) / half_gap) - ctanh((place - dipole.length / 2) / half_gap));
}

static void cover_modules(const trk_detector *detector, trk_field *field)
{
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++)
        for (int axis = 0; axis < 3; axis++) {
            const double reach = trk_module_half_size(module, 0) * fabsf(module->rotation[axis]) +
                                 module->half_v * fabsf(module->rotation[3 + axis]);
            field->min[axis] = fmin(field->min[axis], module->center[axis] - reach);
            field->max[axis] = fmax(field->max[axis], module->center[axis] + reach);
        }
}

static double grid_point(const trk_field *field, int axis, uint32_t index)
{
    return field->min[axis] + (field->max[axis] - field->min[axis]) * index / (field->points[axis] - 1);
}

trk_status sim_map_dipole(sim_dipole dipole, trk_detector *detector, trk_error *error)
{
    const double half_gap = dipole.gap / 2, reach = dipole.length / 2 + fringe_gaps * dipole.gap;
    trk_field *field = &detector->field;
    *field = (trk_field){.kind = TRK_FIELD_XYZ_MAP,
                         .min = {-half_gap, -half_gap, dipole.center - reach},
                         .max = {half_gap, half_gap, dipole.center + reach}};
    cover_modules(detector, field);
    double points[3] = {2};
    for (int axis = 1; axis < 3; axis++)
        points[axis] = 1 + ceil((field->max[axis] - field->min[axis]) / dipole.gap * steps_per_gap);
    if (points[0] * points[1] * points[2] > max_points)
        return trk_fail(error, "a gap of %g mm is too narrow for so large a detector; give the field as an xyz_map",
                        dipole.gap);
    for (int axis = 0; axis < 3; axis++)
        field->points[axis] = (uint32_t)points[axis];
    float *value = field->map = calloc(trk_field_map_size(field), sizeof *field->map);
    if (!value)
        return trk_fail(error, "out of memory for the field map");
    for (uint32_t i = 0; i < field->points[0]; i++)
        for (uint32_t j = 0; j < field->points[1]; j++)
            for (uint32_t k = 0; k < field->points[2]; k++, value += 3) {
                const double complex b = field_at(dipole, grid_point(field, 1, j), grid_point(field, 2, k));
                value[1] = (float)creal(b);
                value[2] = (float)cimag(b);
            }
    return TRK_OK;
}
