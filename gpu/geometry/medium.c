/* gpu/geometry/medium.c: what a track moves through: the material, sorted, and the field, as a constant or a map. */
#include "gpu/geometry/build.h"
#include "gpu/kalman/field.h"

#include <stdlib.h>

static const double SOLENOID_SPACING = 25; /* mm; interpolation then errs by about 1e-4 of the field */
enum { MAX_SOLENOID_POINTS = 1024 };

static int compare_surfaces(const void *left, const void *right)
{
    const trk_material_surface *a = left, *b = right;
    if (a->shape != b->shape)
        return shape_of_sheet(a) > shape_of_sheet(b) ? 1 : -1;
    if (a->position != b->position)
        return a->position > b->position ? 1 : -1;
    return (a->first_bin > b->first_bin) - (a->first_bin < b->first_bin);
}

trk_status draft_material(geometry_draft *draft, trk_error *error)
{
    const trk_detector *detector = draft->detector;
    if (!DRAFT_ARRAY(draft, material, detector->material_count) ||
        !DRAFT_ARRAY(draft, material_bins, detector->material_bin_count))
        return draft_out_of_memory(error);
    for (uint32_t i = 0; i < detector->material_bin_count; i++)
        draft->material_bins[i] = detector->material_bins[i];
    for (uint32_t i = 0; i < detector->material_count; i++) {
        draft->material[i] = detector->material[i];
        count_surface(&draft->geometry.material_counts, shape_of_sheet(&detector->material[i]));
    }
    qsort(draft->material, detector->material_count, sizeof *draft->material, compare_surfaces);
    return TRK_OK;
}

static void set_axis(field_layout *layout, int axis, double min, double max, uint32_t points)
{
    layout->min[axis] = (float)min;
    layout->points[axis] = points;
    layout->per_mm[axis] = points > 1 ? (float)((points - 1) / (max - min)) : 0;
}

static bool copy_map(geometry_draft *draft, int axes)
{
    const trk_field *field = &draft->detector->field;
    size_t values = (size_t)axes;
    for (int axis = 0; axis < axes; axis++) {
        set_axis(&draft->geometry.field, axis, field->min[axis], field->max[axis], field->points[axis]);
        values *= field->points[axis];
    }
    if (!DRAFT_ARRAY(draft, field_map, values))
        return false;
    memcpy(draft->field_map, field->map, values * sizeof(float));
    return true;
}

/* Makes the layout that of an r-z map, and returns how many values it has. */
static size_t lay_out_solenoid(field_layout *layout, double r_max, double z_max, double spacing)
{
    layout->kind = TRK_FIELD_RZ_MAP;
    set_axis(layout, 0, 0, r_max, (uint32_t)fmin(r_max / spacing + 2, MAX_SOLENOID_POINTS));
    set_axis(layout, 1, -z_max, z_max, (uint32_t)fmin(2 * z_max / spacing + 2, MAX_SOLENOID_POINTS));
    return (size_t)2 * layout->points[0] * layout->points[1];
}

static void sample_solenoid(const trk_field *field, const field_layout *layout, double r_max, double z_max,
                            float *value)
{
    const uint32_t radii = layout->points[0], planes = layout->points[1];
    for (uint32_t i = 0; i < radii; i++)
        for (uint32_t j = 0; j < planes; j++) {
            const double r = r_max * i / (radii - 1), z = z_max * (2.0 * j / (planes - 1) - 1);
            double b[3];
            trk_field_at(field, (double[]){field->center[0] + r, field->center[1], field->center[2] + z}, b);
            *value++ = (float)b[0];
            *value++ = (float)b[2];
        }
}

/* The cylinder about the solenoid's centre that holds the layers. In a turned frame it holds a sphere around them. */
static vec3r extent_in_solenoid(const geometry_draft *draft)
{
    const trk_geometry *g = &draft->geometry;
    float z_max = 0;
    for (const trk_layer *layer = draft->layers; layer < draft->layers + draft->layers_count; layer++)
        z_max = most(z_max,
                     most(-layer_point(layer, layer->along_min, 1, 0).z, layer_point(layer, layer->along_max, 1, 0).z));
    if (!g->frame.is_turned)
        return vec3r_at(g->r_max + vec3_perp(g->field.center), z_max + fabsf(g->field.center.z));
    const vec3 start = vec3_sub(g->frame.offset, g->field.center);
    float radius = sqrtf(vec3_dot(start, start));
    for (const trk_sensor *sensor = draft->sensors; sensor < draft->sensors + draft->sensors_count; sensor++) {
        const vec3 way = vec3_sub(sensor->center, g->field.center);
        radius = most(radius, sqrtf(vec3_dot(way, way)) + norm2(sensor->corner[0], sensor->corner[1]));
    }
    return vec3r_at(radius, radius);
}

static bool tabulate_solenoid(geometry_draft *draft)
{
    field_layout *layout = &draft->geometry.field;
    const vec3r extent = extent_in_solenoid(draft);
    const double r_max = extent.r + SOLENOID_SPACING, z_max = extent.z + SOLENOID_SPACING;
    if (!DRAFT_ARRAY(draft, field_map, lay_out_solenoid(layout, r_max, z_max, SOLENOID_SPACING)))
        return false;
    sample_solenoid(&draft->detector->field, layout, r_max, z_max, draft->field_map);
    return true;
}

/* For tracks that are followed out of the tracker. */
static bool tabulate_wide_field(geometry_draft *draft)
{
    const double fringe = 10;        /* coil radii beyond its ends, where a few thousandths of the field are left */
    const double spacing = 1.0 / 32; /* likewise */
    const trk_field *field = &draft->detector->field;
    if (field->kind != TRK_FIELD_SOLENOID)
        return DRAFT_ARRAY(draft, wide_field_map, 0);
    field_layout *layout = &draft->geometry.wide_field;
    layout->center = draft->geometry.field.center;
    const double r_max = field->radius, z_max = field->half_length + fringe * field->radius;
    if (!DRAFT_ARRAY(draft, wide_field_map, lay_out_solenoid(layout, r_max, z_max, spacing * field->radius)))
        return false;
    sample_solenoid(field, layout, r_max, z_max, draft->wide_field_map);
    return true;
}

static bool store_field(geometry_draft *draft)
{
    switch (draft->detector->field.kind) {
    case TRK_FIELD_SOLENOID:
        return tabulate_solenoid(draft);
    case TRK_FIELD_RZ_MAP:
        return copy_map(draft, 2);
    case TRK_FIELD_XYZ_MAP:
        return copy_map(draft, 3);
    default:
        return DRAFT_ARRAY(draft, field_map, 0);
    }
}

trk_status draft_field(geometry_draft *draft, trk_error *error)
{
    const trk_field *field = &draft->detector->field;
    trk_geometry *g = &draft->geometry;
    const bool centred = field->kind != TRK_FIELD_XYZ_MAP;
    const vec3 center = vec3_of((float)field->center[0], (float)field->center[1], (float)field->center[2]);
    g->field = (field_layout){
        .kind = field->kind,
        .value = into_frame(&g->frame, vec3_of((float)field->value[0], (float)field->value[1], (float)field->value[2])),
        .center = to_tracker_frame(&g->frame, centred ? center : vec3_of(0, 0, 0)),
    };
    g->central_bend = -TRK_GEV_PER_TESLA_MM * into_frame(&g->frame, detector_field_at(draft->detector, g->beam.spot)).z;
    g->bending_length = g->r_max;
    const float longest_piece = 600; /* mm: accuracy against time. Among planes it may become shorter */
    g->pieces_a_mm = 1 / longest_piece;
    g->most_pieces = 8;
    return store_field(draft) && tabulate_wide_field(draft) ? TRK_OK : draft_out_of_memory(error);
}
