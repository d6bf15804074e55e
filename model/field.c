/* model/field.c: the field at a point, for each kind of field. */
#include "model/field.h"

#include <math.h>
#include <stddef.h>

typedef struct {
    double radial, axial;
} rz_field;

/* Adds weight * s / hypot(s, radius) and its first three derivatives to f: the share of one end of a coil. */
static void add_coil_end(double s, double radius, double weight, double f[4])
{
    const double inverse2 = 1 / (s * s + radius * radius);
    const double inverse = sqrt(inverse2);
    const double slope = weight * radius * radius * inverse2 * inverse;
    f[0] += weight * s * inverse;
    f[1] += slope;
    f[2] -= 3 * slope * s * inverse2;
    f[3] += 3 * slope * (4 * s * s - radius * radius) * inverse2 * inverse2;
}

/* The field on the axis, expanded to third order in r. The series diverges outside the coil, so there the value at the
 * coil's radius holds. */
static rz_field solenoid_at(const trk_field *field, double r, double z)
{
    const double length = field->half_length, radius = field->radius;
    const double weight = field->value[2] * sqrt(length * length + radius * radius) / (2 * length);
    double f[4] = {0};
    add_coil_end(z + length, radius, weight, f);
    add_coil_end(z - length, radius, -weight, f);
    r = r < radius ? r : radius;
    return (rz_field){.radial = -r * f[1] / 2 + r * r * r * f[3] / 16, .axial = f[0] - r * r * f[2] / 4};
}

/* The two grid points around a coordinate, and their weights. */
typedef struct {
    size_t index[2];
    double weight[2];
} bracket;

static bracket bracket_on_axis(const trk_field *field, int axis, double x)
{
    if (field->points[axis] < 2)
        return (bracket){.weight = {1, 0}};
    const size_t last = field->points[axis] - 1;
    const double fraction = (x - field->min[axis]) / (field->max[axis] - field->min[axis]);
    const double place = fmin(fmax(fraction, 0), 1) * (double)last;
    const size_t below = (size_t)place < last ? (size_t)place : last - 1;
    const double beyond = place - (double)below;
    return (bracket){.index = {below, below + 1}, .weight = {1 - beyond, beyond}};
}

static rz_field rz_map_at(const trk_field *field, double r, double z)
{
    const bracket along_r = bracket_on_axis(field, 0, r), along_z = bracket_on_axis(field, 1, z);
    rz_field b = {0};
    for (int corner = 0; corner < 4; corner++) {
        const int i = corner >> 1, j = corner & 1;
        const float *value = &field->map[2 * (along_r.index[i] * field->points[1] + along_z.index[j])];
        const double weight = along_r.weight[i] * along_z.weight[j];
        b.radial += weight * value[0];
        b.axial += weight * value[1];
    }
    return b;
}

static void xyz_map_at(const trk_field *field, const double position[3], double b[3])
{
    bracket along[3];
    for (int axis = 0; axis < 3; axis++) {
        along[axis] = bracket_on_axis(field, axis, position[axis]);
        b[axis] = 0;
    }
    for (int corner = 0; corner < 8; corner++) {
        size_t point = 0;
        double weight = 1;
        for (int axis = 0; axis < 3; axis++) {
            const int side = (corner >> axis) & 1;
            point = point * field->points[axis] + along[axis].index[side];
            weight *= along[axis].weight[side];
        }
        for (int axis = 0; axis < 3; axis++)
            b[axis] += weight * field->map[3 * point + axis];
    }
}

static void axially_symmetric_at(const trk_field *field, const double position[3], double b[3])
{
    const double x = position[0] - field->center[0], y = position[1] - field->center[1];
    const double r = sqrt(x * x + y * y), z = position[2] - field->center[2];
    const rz_field rz = field->kind == TRK_FIELD_SOLENOID ? solenoid_at(field, r, z) : rz_map_at(field, r, z);
    const double radial_per_mm = r > 0 ? rz.radial / r : 0;
    b[0] = radial_per_mm * x;
    b[1] = radial_per_mm * y;
    b[2] = rz.axial;
}

size_t trk_field_map_size(const trk_field *field)
{
    const size_t plane = (size_t)field->points[0] * field->points[1];
    if (field->kind == TRK_FIELD_RZ_MAP)
        return 2 * plane;
    return field->kind == TRK_FIELD_XYZ_MAP ? 3 * plane * field->points[2] : 0;
}

const float *trk_field_strongest(const trk_field *field)
{
    const float *strongest = field->map, *end = field->map + trk_field_map_size(field);
    float most = 0;
    for (const float *b = field->map; b < end; b += 3) {
        const float squared = b[0] * b[0] + b[1] * b[1] + b[2] * b[2];
        strongest = squared > most ? b : strongest;
        most = fmaxf(most, squared);
    }
    return strongest;
}

void trk_field_at(const trk_field *field, const double position[3], double b[3])
{
    switch (field->kind) {
    case TRK_FIELD_CONSTANT:
        for (int axis = 0; axis < 3; axis++)
            b[axis] = field->value[axis];
        break;
    case TRK_FIELD_SOLENOID:
    case TRK_FIELD_RZ_MAP:
        axially_symmetric_at(field, position, b);
        break;
    case TRK_FIELD_XYZ_MAP:
        xyz_map_at(field, position, b);
        break;
    }
}
