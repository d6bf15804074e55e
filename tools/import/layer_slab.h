/* tools/import/layer_slab.h: where a layer's supports and services go, given its modules. */
#pragma once

#include "model/detector.h"

#include <stdbool.h>

/* A sheet over the layer's whole extent, `gap` mm clear of its modules: farther from the origin if `outside`, or else
 * nearer. A layer is a cylinder if it is longer in z than it is deep in r. */
trk_material_surface layer_slab(const trk_detector *detector, uint32_t layer, bool outside, double gap);
