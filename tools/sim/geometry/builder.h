/* tools/sim/geometry/builder.h: collects a detector from rings of equal modules around the z axis, and sheets of
 * material. */
#pragma once

#include "model/detector.h"
#include "tools/sim/list.h"

typedef struct {
    trk_field field;
    trk_beam_spot beam; /* set it first: resolutions are measured with tracks from there */
    sim_list modules, surfaces, bins;
    uint32_t layer;         /* the label of the layer that is being built; the first is 1 */
    uint32_t layer_modules; /* so far */
} sim_builder;

/* Before `tilt` and `stereo` turn them, u is along phi; and at incline 0, v is along z and w points outwards. */
typedef struct {
    double r, z;    /* of the modules' centres */
    uint32_t count; /* modules, the first at phi = pi / count */
    double incline; /* turns w towards +z, about u */
    double tilt;    /* turns the modules about v, so that each lies over its neighbour */
    double stereo;  /* turns them about w */
    double lift;    /* moves them along w */
    double stagger; /* moves them along w, by plus and minus this in turn */
} sim_ring;

void sim_begin_layer(sim_builder *builder);

/* Places copies of `sensor`, and measures their resolution. */
void sim_add_ring(sim_builder *builder, const trk_module *sensor, sim_ring ring);

trk_material_bin sim_silicon(double thickness);
trk_material_bin sim_beryllium(double thickness);

/* A module of silicon with these sizes, and all else at its default. */
trk_module sim_silicon_sensor(double half_u, double half_v, double pitch_u, double pitch_v, double thickness);

typedef struct {
    trk_shape shape;
    double position, min, max; /* as in trk_material_surface */
    trk_material_bin material; /* in the middle */
    double services;           /* at both ends there is 1 + this times as much; 0 makes a single bin */
} sim_sheet;

void sim_add_sheet(sim_builder *builder, sim_sheet sheet);

/* Hands the builder's arrays to the detector, or frees them. */
trk_status sim_builder_finish(sim_builder *builder, trk_detector *detector, trk_error *error);

void sim_describe_barrel_endcap(sim_builder *builder);
void sim_describe_stereo(sim_builder *builder);
void sim_describe_tpc(sim_builder *builder);
