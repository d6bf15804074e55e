/* tools/sim/geometry/builder.h: collects a detector from rings of equal modules around the z axis, planes of them,
 * and sheets of material. */
#pragma once

#include "tools/import/geometry.h"
#include "tools/sim/vector.h"

/* Equal modules, which share a resolution. */
typedef struct {
    uint32_t first;
    dvec beam_axis; /* for a plane; 0 for a ring */
} sim_group;

/* Zeroed, it is empty. */
typedef struct {
    geometry geometry;
    sim_group *groups;
    uint32_t group_count;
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

trk_status sim_begin_layer(sim_builder *builder, trk_error *error);

/* Places copies of `sensor`. */
trk_status sim_add_ring(sim_builder *builder, const trk_module *sensor, sim_ring ring, trk_error *error);

/* Before `angles` turn it, w is along the axis, and u and v are along the two that follow it in x, y, z, x, y. */
typedef struct {
    int axis;          /* 0 to 2 */
    double position;   /* along it */
    double offset[2];  /* of the centre, along the other two */
    double angles[3];  /* turn it about its centre: about u, then the new v, then the new w */
    uint32_t tiles[2]; /* sensors along u and v, edge to edge */
} sim_plane;

trk_status sim_add_plane(sim_builder *builder, const trk_module *sensor, sim_plane plane, trk_error *error);

typedef struct {
    trk_shape shape;
    double position, min, max; /* as in trk_material_surface */
    trk_material_bin material; /* in the middle */
    double services;           /* at both ends there is 1 + this times as much; 0 makes a single bin */
} sim_sheet;

trk_status sim_add_sheet(sim_builder *builder, sim_sheet sheet, trk_error *error);

/* Checks the detector, measures each group's resolution where it has none, and hands the detector over. */
trk_status sim_builder_finish(sim_builder *builder, trk_detector *detector, trk_error *error);

void sim_builder_free(sim_builder *builder);

trk_status sim_describe_tpc(sim_builder *builder, trk_error *error);
