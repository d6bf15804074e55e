#include "tools/sim/geometry/builder.h"

#include "model/plausibility.h"
#include "tools/sim/geometry/resolution.h"

#include <stdlib.h>

trk_status sim_begin_layer(sim_builder *builder, trk_error *error)
{
    builder->layer_modules = 0;
    return ++builder->layer <= TRK_MAX_LAYERS ? TRK_OK
                                              : trk_fail(error, "more layers than the limit of %d", TRK_MAX_LAYERS);
}

/* Turns two perpendicular axes in their plane, `from` towards `to`. */
static void turn(dvec *from, dvec *to, double angle)
{
    const dvec old_from = *from;
    *from = dvec_step(dvec_scale(cos(angle), old_from), sin(angle), *to);
    *to = dvec_step(dvec_scale(cos(angle), *to), -sin(angle), old_from);
}

static void store(dvec vector, float out[3])
{
    out[0] = (float)vector.x;
    out[1] = (float)vector.y;
    out[2] = (float)vector.z;
}

static void place(trk_module *module, const sim_ring *ring, uint32_t index)
{
    const double phi = M_PI * (2 * index + 1) / ring->count;
    dvec u = {-sin(phi), cos(phi), 0}, v = {0, 0, 1}, w = {cos(phi), sin(phi), 0};
    const dvec on_ring = dvec_step((dvec){0, 0, ring->z}, ring->r, w);
    turn(&w, &v, ring->incline);
    turn(&w, &u, ring->tilt);
    turn(&u, &v, ring->stereo);
    store(dvec_step(on_ring, ring->lift + (index % 2 ? ring->stagger : -ring->stagger), w), module->center);
    store(u, &module->rotation[0]);
    store(v, &module->rotation[3]);
    store(w, &module->rotation[6]);
}

static trk_status begin_group(sim_builder *builder, dvec beam_axis, trk_error *error)
{
    const sim_group group = {builder->geometry.detector.module_count, beam_axis};
    return APPEND(builder->groups, builder->group_count, &group, TRK_MAX_MODULES, "rings", error);
}

static trk_status add_module(sim_builder *builder, trk_module module, trk_error *error)
{
    trk_detector *detector = &builder->geometry.detector;
    module.layer = builder->layer;
    module.geometry_id = (uint64_t)1 << 56 | (uint64_t)builder->layer << 36 | (uint64_t)++builder->layer_modules << 8;
    return APPEND(detector->modules, detector->module_count, &module, TRK_MAX_MODULES, "modules", error);
}

trk_status sim_add_ring(sim_builder *builder, const trk_module *sensor, sim_ring ring, trk_error *error)
{
    TRK_TRY(begin_group(builder, (dvec){0}, error));
    trk_module module = *sensor;
    for (uint32_t i = 0; i < ring.count; i++) {
        place(&module, &ring, i);
        TRK_TRY(add_module(builder, module, error));
    }
    return TRK_OK;
}

trk_status sim_add_plane(sim_builder *builder, const trk_module *sensor, sim_plane plane, trk_error *error)
{
    static const dvec axes[] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    dvec w = axes[plane.axis], u = axes[(plane.axis + 1) % 3], v = axes[(plane.axis + 2) % 3];
    const dvec center = dvec_step(dvec_step(dvec_scale(plane.position, w), plane.offset[0], u), plane.offset[1], v);
    turn(&v, &w, plane.angles[0]);
    turn(&w, &u, plane.angles[1]);
    turn(&u, &v, plane.angles[2]);
    trk_module module = *sensor;
    store(u, &module.rotation[0]);
    store(v, &module.rotation[3]);
    store(w, &module.rotation[6]);
    TRK_TRY(begin_group(builder, axes[plane.axis], error));
    for (uint32_t row = 0; row < plane.tiles[1]; row++) {
        const dvec middle = dvec_step(center, (2.0 * row + 1 - plane.tiles[1]) * sensor->half_v, v);
        for (uint32_t column = 0; column < plane.tiles[0]; column++) {
            store(dvec_step(middle, (2.0 * column + 1 - plane.tiles[0]) * sensor->half_u[0], u), module.center);
            TRK_TRY(add_module(builder, module, error));
        }
    }
    return TRK_OK;
}

trk_status sim_add_sheet(sim_builder *builder, sim_sheet sheet, trk_error *error)
{
    const trk_material_surface surface = {
        .shape = sheet.shape, .position = (float)sheet.position, .min = (float)sheet.min, .max = (float)sheet.max};
    TRK_TRY(geometry_add_surface(&builder->geometry, surface, error));
    const int bins = sheet.services > 0 ? 9 : 1;
    for (int i = 0; i < bins; i++) {
        const double from_middle = (2.0 * i + 1) / bins - 1;
        const float factor = (float)(1 + sheet.services * from_middle * from_middle);
        const trk_material_bin bin = {factor * sheet.material.x_over_x0, factor * sheet.material.areal_density};
        TRK_TRY(geometry_add_bin(&builder->geometry, bin, error));
    }
    return TRK_OK;
}

static trk_status measure_group(trk_detector *detector, sim_group group, uint32_t end, trk_error *error)
{
    trk_module measured = detector->modules[group.first];
    if (!sim_measure_resolution(&measured, &detector->beam, group.beam_axis, group.first))
        return trk_fail(error, "out of memory for the detector");
    for (trk_module *module = detector->modules + group.first; module < detector->modules + end; module++)
        for (int axis = 0; axis < 2; axis++)
            if (module->resolution[axis] == 0)
                module->resolution[axis] = measured.resolution[axis];
    return TRK_OK;
}

trk_status sim_builder_finish(sim_builder *builder, trk_detector *detector, trk_error *error)
{
    trk_detector *built = &builder->geometry.detector;
    TRK_TRY(trk_detector_check(built, error));
    TRK_TRY(trk_detector_vet(built, error));
    for (uint32_t i = 0; i < builder->group_count; i++) {
        const uint32_t end = i + 1 < builder->group_count ? builder->groups[i + 1].first : built->module_count;
        TRK_TRY(measure_group(built, builder->groups[i], end, error));
    }
    *detector = *built;
    *built = (trk_detector){0};
    return TRK_OK;
}

void sim_builder_free(sim_builder *builder)
{
    geometry_free(&builder->geometry);
    free(builder->groups);
}
