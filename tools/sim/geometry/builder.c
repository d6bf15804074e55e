#include "tools/sim/geometry/builder.h"

#include "tools/sim/geometry/resolution.h"
#include "tools/sim/vector.h"

void sim_begin_layer(sim_builder *builder)
{
    builder->layer++;
    builder->layer_modules = 0;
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

void sim_add_ring(sim_builder *builder, const trk_module *sensor, sim_ring ring)
{
    trk_module module = *sensor;
    module.layer = builder->layer;
    place(&module, &ring, 0);
    if (!sim_measure_resolution(&module, &builder->beam, builder->modules.count))
        builder->modules.failed = true;
    for (uint32_t i = 0; i < ring.count; i++) {
        place(&module, &ring, i);
        module.geometry_id =
            (uint64_t)1 << 56 | (uint64_t)builder->layer << 36 | (uint64_t)++builder->layer_modules << 8;
        SIM_APPEND(&builder->modules, module);
    }
}

/* The radiation length is in mm, and the density in g/cm3. */
static trk_material_bin slab(double thickness, double radiation_length, double density)
{
    return (trk_material_bin){(float)(thickness / radiation_length), (float)(thickness / 10 * density)};
}

trk_material_bin sim_silicon(double thickness)
{
    return slab(thickness, 93.7, 2.329);
}

trk_material_bin sim_beryllium(double thickness)
{
    return slab(thickness, 352.8, 1.848);
}

trk_module sim_silicon_sensor(double half_u, double half_v, double pitch_u, double pitch_v, double thickness)
{
    trk_module sensor = trk_module_default();
    sensor.half_u[0] = sensor.half_u[1] = (float)half_u;
    sensor.half_v = (float)half_v;
    sensor.pitch[0] = (float)pitch_u;
    sensor.pitch[1] = (float)pitch_v;
    sensor.thickness = (float)thickness;
    sensor.x_over_x0 = sim_silicon(thickness).x_over_x0;
    sensor.areal_density = sim_silicon(thickness).areal_density;
    return sensor;
}

void sim_add_sheet(sim_builder *builder, sim_sheet sheet)
{
    const trk_material_surface surface = {
        .shape = sheet.shape,
        .position = (float)sheet.position,
        .min = (float)sheet.min,
        .max = (float)sheet.max,
        .first_bin = (uint32_t)builder->bins.count,
        .bins = sheet.services > 0 ? 9 : 1,
    };
    SIM_APPEND(&builder->surfaces, surface);
    for (uint32_t i = 0; i < surface.bins; i++) {
        const double from_middle = (2.0 * i + 1) / surface.bins - 1;
        const float factor = (float)(1 + sheet.services * from_middle * from_middle);
        const trk_material_bin bin = {factor * sheet.material.x_over_x0, factor * sheet.material.areal_density};
        SIM_APPEND(&builder->bins, bin);
    }
}

trk_status sim_builder_finish(sim_builder *builder, trk_detector *detector, trk_error *error)
{
    *detector = (trk_detector){
        .modules = builder->modules.items,
        .module_count = (uint32_t)builder->modules.count,
        .material = builder->surfaces.items,
        .material_count = (uint32_t)builder->surfaces.count,
        .material_bins = builder->bins.items,
        .material_bin_count = (uint32_t)builder->bins.count,
        .field = builder->field,
        .beam = builder->beam,
    };
    if (builder->modules.failed || builder->surfaces.failed || builder->bins.failed) {
        trk_detector_free(detector);
        return trk_fail(error, "out of memory for the detector");
    }
    return TRK_OK;
}
