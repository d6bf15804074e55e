/* model/field.h: the magnetic field, as data. Tesla and mm. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum { TRK_FIELD_CONSTANT, TRK_FIELD_SOLENOID, TRK_FIELD_RZ_MAP, TRK_FIELD_XYZ_MAP } trk_field_kind;

typedef struct {
    trk_field_kind kind;
    double value[3];            /* constant: (Bx, By, Bz); solenoid: value[2] is Bz at its centre */
    double center[3];           /* solenoid and r-z map: where r = z = 0 */
    double half_length, radius; /* solenoid */
    uint32_t points[3];         /* maps: grid points along (r, z, 1) or (x, y, z), evenly spaced, ends included */
    double min[3], max[3];      /* maps: the first and the last point of each axis */
    float *map;                 /* [r][z](Br, Bz) or [x][y][z](Bx, By, Bz); beyond the grid its edge value holds */
} trk_field;

/* The floats in `map`; 0 for a field that is no map. */
size_t trk_field_map_size(const trk_field *field);

/* The values of an xyz map's point with the largest field. */
const float *trk_field_strongest(const trk_field *field);

void trk_field_at(const trk_field *field, const double position[3], double b[3]);
