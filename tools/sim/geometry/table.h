/* tools/sim/geometry/table.h: a detector as a JSON table of layers. docs/detectors.md describes its keys. */
#pragma once

#include "tools/sim/geometry/builder.h"

#include <jansson.h>

/* A field map is sought beside `path`, which is NULL for a built-in table. */
trk_status sim_describe_table(sim_builder *builder, const json_t *table, const char *path, trk_error *error);
