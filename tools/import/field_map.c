#include "tools/import/field_map.h"

#include "tools/import/containers.h"
#include "tools/import/csv.h"

#include <math.h>
#include <stdlib.h>

enum { X, Y, Z, BX, BY, BZ, R, BR };

#define NO_GRID "its %u points do not fill a grid: some are missing or repeated"
#define GRID_TOLERANCE 0.02 /* of a step: coordinates are printed with few digits */

typedef struct {
    float position[3], value[3]; /* (r, z) and (Br, Bz) fill two */
} map_point;

typedef struct {
    map_point *points;
    uint32_t count;
    int axes;
    double length_unit, field_unit;
} point_list;

static trk_status take_point(void *context, const csv_row *row, trk_error *error)
{
    static const int cartesian[] = {X, Y, Z, BX, BY, BZ}, cylindrical[] = {R, Z, BR, BZ};
    point_list *list = context;
    list->axes = row->has[X] && row->has[Y] && row->has[BX] && row->has[BY] ? 3 : 2;
    if (list->axes == 2 && !(row->has[R] && row->has[BR]))
        return trk_fail(error, "the columns should be r, z, Br, Bz or x, y, z, Bx, By, Bz");
    const int *columns = list->axes == 3 ? cartesian : cylindrical;
    map_point point = {0};
    for (int axis = 0; axis < list->axes; axis++) {
        point.position[axis] = (float)(row->real[columns[axis]] * list->length_unit);
        point.value[axis] = (float)(row->real[columns[list->axes + axis]] * list->field_unit);
    }
    return APPEND(list->points, list->count, &point, TRK_MAX_FIELD_POINTS, "points", error);
}

/* On a full grid, one point in n has the lowest of an axis's n coordinates. */
static trk_status measure_axis(const point_list *list, int axis, trk_field *field, trk_error *error)
{
    const char name = (list->axes == 3 ? "xyz" : "rz")[axis];
    double min = INFINITY, max = -INFINITY;
    for (uint32_t i = 0; i < list->count; i++) {
        min = fmin(min, list->points[i].position[axis]);
        max = fmax(max, list->points[i].position[axis]);
    }
    const double rounding = 1e-5 * (max - min);
    uint32_t at_min = 0;
    for (uint32_t i = 0; i < list->count; i++)
        at_min += list->points[i].position[axis] <= min + rounding;
    if (at_min == 0 || at_min == list->count)
        return trk_fail(error, "needs two or more values of %c", name);
    if (name != 'r' && (min >= 0 || max <= 0))
        return trk_fail(error, "%c runs from %g to %g mm; write out both sides of 0, as maps are not mirrored", name,
                        min, max);
    if (list->count % at_min != 0)
        return trk_fail(error, NO_GRID, list->count);
    field->min[axis] = min;
    field->max[axis] = max;
    field->points[axis] = list->count / at_min;
    return TRK_OK;
}

static trk_status place_point(const map_point *point, int axes, trk_field *field, trk_error *error)
{
    size_t index = 0;
    for (int axis = 0; axis < axes; axis++) {
        const double fraction = (point->position[axis] - field->min[axis]) / (field->max[axis] - field->min[axis]);
        const double steps = fraction * (field->points[axis] - 1);
        if (!(fabs(steps - round(steps)) <= GRID_TOLERANCE))
            return trk_fail(error, "the grid is not evenly spaced: it has a point at %g mm", point->position[axis]);
        index = index * field->points[axis] + (size_t)round(steps);
    }
    if (!isnan(field->map[index * axes]))
        return trk_fail(error, "a point of the grid appears twice");
    for (int axis = 0; axis < axes; axis++)
        field->map[index * axes + axis] = point->value[axis];
    return TRK_OK;
}

static trk_status fill_grid(const point_list *list, trk_field *field, trk_error *error)
{
    if (list->count == 0)
        return trk_fail(error, "has no points");
    field->kind = list->axes == 3 ? TRK_FIELD_XYZ_MAP : TRK_FIELD_RZ_MAP;
    field->points[2] = 1;
    for (int axis = 0; axis < list->axes; axis++)
        TRK_TRY(measure_axis(list, axis, field, error));
    if ((double)field->points[0] * field->points[1] * field->points[2] != list->count)
        return trk_fail(error, NO_GRID, list->count);
    const size_t values = (size_t)list->count * list->axes;
    field->map = malloc(values * sizeof *field->map);
    if (!field->map)
        return trk_fail(error, "out of memory");
    for (size_t i = 0; i < values; i++)
        field->map[i] = NAN;
    for (uint32_t i = 0; i < list->count; i++)
        TRK_TRY(place_point(&list->points[i], list->axes, field, error));
    return TRK_OK;
}

trk_status field_map_read(const char *path, double length_unit, double field_unit, trk_field *field, trk_error *error)
{
    static const csv_column columns[] = {
        [X] = CSV_MAY_HAVE("x", REAL),   [Y] = CSV_MAY_HAVE("y", REAL),   [Z] = CSV_NEEDS("z", REAL),
        [BX] = CSV_MAY_HAVE("Bx", REAL), [BY] = CSV_MAY_HAVE("By", REAL), [BZ] = CSV_NEEDS("Bz", REAL),
        [R] = CSV_MAY_HAVE("r", REAL),   [BR] = CSV_MAY_HAVE("Br", REAL), {0},
    };
    static const char *const implied_headers[] = {"r,z,Br,Bz", "x,y,z,Bx,By,Bz", NULL};
    point_list list = {.length_unit = length_unit, .field_unit = field_unit};
    free(field->map);
    *field = (trk_field){0};
    trk_status status = csv_read(path, &(csv_table){columns, take_point, implied_headers}, &list, error);
    if (status == TRK_OK && (status = fill_grid(&list, field, error)) != TRK_OK)
        trk_error_prefix(error, "%s", path);
    free(list.points);
    return status;
}
