/* tools/import/layer_slab.h: where a layer's supports and services go, given its modules. */
#pragma once

#include "model/detector.h"

#include <stdbool.h>

typedef struct {
    double r_min, r_max, z_min, z_max;
} envelope;

/* Around those of the modules that have this label. */
envelope layer_envelope(const trk_module *modules, uint32_t count, uint32_t layer);

/* A sheet over the layer's whole extent, `gap` mm clear of its modules: farther from the origin if `outside`, or else
 * nearer. A layer is a cylinder if it is longer in z than it is deep in r. */
trk_material_surface layer_slab(const trk_detector *detector, uint32_t layer, bool outside, double gap);
