/* tools/sim/geometry/layers.h: silicon layers, tiled so that no stiff track from the beam spot slips between
 * modules. */
#pragma once

#include "tools/sim/geometry/builder.h"

typedef struct {
    trk_module sensor;  /* a rectangle; where its ends lie at different radii, the inner one is narrowed */
    double stereo;      /* if not 0, each module is a pair of sensors, turned by plus and minus this angle */
    double clearance;   /* between modules that overlap */
    double slab;        /* mm of silicon that stand for the supports */
    double slab_offset; /* from the layer's radius or |z| */
    double services;    /* as in sim_sheet */
} sim_layer_style;

typedef struct {
    double r, half_length;
    double flat_half_length; /* beyond it the modules lean towards the beam spot; 0 if none do */
} sim_barrel;

void sim_add_barrel(sim_builder *builder, const sim_layer_style *style, sim_barrel barrel);

/* Two layers, at -z and at +z. */
void sim_add_discs(sim_builder *builder, const sim_layer_style *style, double z, double r_min, double r_max);
