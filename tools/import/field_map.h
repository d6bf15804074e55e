/* tools/import/field_map.h: a field map from a table of r, z, Br, Bz or of x, y, z, Bx, By, Bz, with or without a
 * header. */
#pragma once

#include "model/error.h"
#include "model/field.h"

/* The points, in any order, must fill an evenly spaced grid. The units are the file's, in mm and in tesla. */
trk_status field_map_read(const char *path, double length_unit, double field_unit, trk_field *field, trk_error *error);
