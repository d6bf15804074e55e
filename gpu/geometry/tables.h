/* gpu/geometry/tables.h: the detector and the configuration, ready for a device. */
#pragma once

#include "model/config.h"
#include "model/detector.h"

#include <stddef.h>

/* Everything that kernels read of the detector and the configuration, as one block without pointers. */
typedef struct {
    void *data; /* from malloc */
    size_t bytes;
} trk_tables;

/* The detector must have passed trk_detector_check. */
trk_status tables_derive(const trk_detector *detector, const trk_config *config, trk_tables *tables, trk_error *error);
