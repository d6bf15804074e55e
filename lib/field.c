#include "lib/internal.h"

#include <stdlib.h>
#include <string.h>

static trkmpi_status replace_field(trkmpi_detector *detector, const trk_field *field)
{
    free(detector->inner.field.map);
    detector->inner.field = *field;
    return TRKMPI_OK;
}

trkmpi_status trkmpi_detector_set_constant_field(trkmpi_detector *detector, const double b[3])
{
    LIB_REQUIRE(detector && b);
    return replace_field(detector, &(trk_field){.kind = TRK_FIELD_CONSTANT, .value = {b[0], b[1], b[2]}});
}

trkmpi_status trkmpi_detector_set_solenoid(trkmpi_detector *detector, const double center[3], double strength,
                                           double half_length, double radius)
{
    LIB_REQUIRE(detector && center);
    const trk_field field = {.kind = TRK_FIELD_SOLENOID,
                             .value = {0, 0, strength},
                             .center = {center[0], center[1], center[2]},
                             .half_length = half_length,
                             .radius = radius};
    return replace_field(detector, &field);
}

/* A map has as many components as it has axes. */
static trkmpi_status set_map(trkmpi_detector *detector, trk_field field, int axes, const uint32_t *points,
                             const double *min, const double *max, const float *values)
{
    size_t total = 1;
    for (int axis = 0; axis < axes; axis++) {
        total *= points[axis];
        if (total < 1 || total > TRK_MAX_FIELD_POINTS)
            return lib_misuse("a field map has 1 to %d points", TRK_MAX_FIELD_POINTS);
        field.points[axis] = points[axis];
        field.min[axis] = min[axis];
        field.max[axis] = max[axis];
    }
    const size_t bytes = total * axes * sizeof *values;
    field.map = malloc(bytes);
    if (!field.map)
        return lib_no_memory();
    memcpy(field.map, values, bytes);
    return replace_field(detector, &field);
}

trkmpi_status trkmpi_detector_set_rz_field(trkmpi_detector *detector, const double center[3], const uint32_t points[2],
                                           const double min[2], const double max[2], const float *values)
{
    LIB_REQUIRE(detector && center && points && min && max && values);
    const trk_field field = {.kind = TRK_FIELD_RZ_MAP, .center = {center[0], center[1], center[2]}, .points[2] = 1};
    return set_map(detector, field, 2, points, min, max, values);
}

trkmpi_status trkmpi_detector_set_xyz_field(trkmpi_detector *detector, const uint32_t points[3], const double min[3],
                                            const double max[3], const float *values)
{
    LIB_REQUIRE(detector && points && min && max && values);
    return set_map(detector, (trk_field){.kind = TRK_FIELD_XYZ_MAP}, 3, points, min, max, values);
}
