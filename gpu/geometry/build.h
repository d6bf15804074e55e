/* gpu/geometry/build.h: the steps that derive a trk_geometry on the host. Each fills some arrays of a draft. */
#pragma once

#include "gpu/geometry/geometry.h"

typedef struct {
    const trk_detector *detector;
    const trk_config *config;
    bool has_planes;       /* the frame is that of a stack of planes */
    trk_geometry geometry; /* its pointers are the arrays below */
#define X(name, type) \
    type *name;       \
    size_t name##_count;
    GEOMETRY_ARRAYS(X)
#undef X
} geometry_draft;

/* Allocates one of the draft's arrays, zeroed; false when memory runs out. */
#define DRAFT_ARRAY(draft, name, count) \
    ((draft)->name##_count = (count),   \
     ((draft)->geometry.name = (draft)->name = draft_alloc((draft)->name##_count * sizeof *(draft)->name)) != NULL)

void *draft_alloc(size_t bytes);
#define draft_out_of_memory(error) trk_fail(error, "out of host memory for the detector's tables")

/* In this order. */
trk_status draft_frame(geometry_draft *draft, trk_error *error);
trk_status draft_sensors(geometry_draft *draft, trk_error *error);
trk_status draft_material(geometry_draft *draft, trk_error *error);
trk_status draft_layers(geometry_draft *draft, trk_error *error);
trk_status draft_coverage(geometry_draft *draft, trk_error *error);
trk_status draft_row_material(geometry_draft *draft, trk_error *error);
trk_status draft_field(geometry_draft *draft, trk_error *error);
trk_status draft_plane_fields(geometry_draft *draft, trk_error *error);
trk_status draft_stereo(geometry_draft *draft, trk_error *error);
trk_status draft_partners(geometry_draft *draft, trk_error *error);

static inline vec3 vec3_at(const float *values)
{
    return vec3_of(values[0], values[1], values[2]);
}

/* In the detector's coordinates. */
vec3 detector_field_at(const trk_detector *detector, vec3 p);

enum { OUTLINE_POINTS = 16 };

/* Points around a module's edge. */
void module_outline(const trk_module *module, const trk_sensor *sensor, vec3 outline[OUTLINE_POINTS]);

/* The point of a module that is nearest to the z axis, if it faces along that. */
vec3 nearest_to_axis(const trk_module *module, const trk_sensor *sensor);

/* The geometry of a block of tables that starts with `header` and stands at `block`, on the host or on a device. */
trk_geometry tables_geometry(const tables_header *header, const void *block);
