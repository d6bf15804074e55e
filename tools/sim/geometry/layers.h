/* tools/sim/geometry/layers.h: silicon layers, tiled so that no stiff track from the beam spot slips between
 * modules. */
#pragma once

#include "tools/sim/geometry/builder.h"

typedef struct {
    trk_shape shape;
    double position, min, max; /* as in trk_material_surface */
    double inclined_beyond;    /* the |z| from which a barrel's modules lean towards the beam spot; 0 if none do */
    /* A rectangle; where its ends lie at different radii, the inner one is narrowed. If it has no size, it gets one
     * that suits the layer. */
    trk_module sensor;
    double stereo;    /* if not 0, each module is a pair of sensors, turned by plus and minus this angle */
    bool fanned;      /* a narrowed sensor's strips point to where its sides meet */
    double clearance; /* between modules that overlap */
} sim_layer;

trk_status sim_add_layer(sim_builder *builder, sim_layer layer, trk_error *error);
