/* tools/import/detector_file.h: takes the detector of an events file, to add to it or to import events onto it. */
#pragma once

#include "tools/import/geometry.h"

/* `g` must be empty. Rules select a module by the volume and the layer of its label, 10000 volume + layer. */
trk_status detector_file_read(const char *path, geometry *g, trk_error *error);
