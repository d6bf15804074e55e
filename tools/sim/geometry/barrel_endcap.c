/* tools/sim/geometry/barrel_endcap.c: a silicon tracker with the layers, cells and material of the TrackML
 * challenge's. */
#include "tools/sim/geometry/layers.h"

static void add_pixels(sim_builder *builder)
{
    sim_layer_style style = {.sensor = sim_silicon_sensor(8.4, 36, 0.05, 0.05625, 0.15), .slab = 1.5};
    style.sensor.charge_spread = 0.15F;
    style.sensor.gain = 1;

    sim_layer_style barrel = style;
    barrel.sensor.shift[0] = 0.009F;
    barrel.clearance = 0.3;
    barrel.slab_offset = 4;
    barrel.services = 0.5;
    const double radii[] = {32, 72, 116, 172};
    for (size_t i = 0; i < sizeof radii / sizeof *radii; i++)
        sim_add_barrel(builder, &barrel, (sim_barrel){.r = radii[i], .half_length = 490});

    style.clearance = 1.5;
    style.slab_offset = 5;
    const double discs[] = {600, 700, 820, 960, 1100, 1300, 1500};
    for (size_t i = 0; i < sizeof discs / sizeof *discs; i++)
        sim_add_discs(builder, &style, discs[i], 30, 170);
}

static void add_strip_barrel(sim_builder *builder, trk_module sensor, double r, double slab)
{
    sensor.shift[0] = -0.015F;
    sensor.readout_side = -1;
    const sim_layer_style style = {.sensor = sensor, .clearance = 2, .slab = slab, .slab_offset = -8, .services = 0.3};
    sim_add_barrel(builder, &style, (sim_barrel){.r = r, .half_length = 1080});
}

static void add_strip_discs(sim_builder *builder, trk_module sensor, double r_min, double r_max, double slab)
{
    const sim_layer_style style = {.sensor = sensor, .clearance = 3, .slab = slab, .slab_offset = 8};
    const double discs[] = {1220, 1500, 1800, 2150, 2550, 2950};
    for (size_t i = 0; i < sizeof discs / sizeof *discs; i++)
        sim_add_discs(builder, &style, discs[i], r_min, r_max);
}

static void add_short_strips(sim_builder *builder)
{
    const double radii[] = {260, 360, 500, 660};
    for (size_t i = 0; i < sizeof radii / sizeof *radii; i++)
        add_strip_barrel(builder, sim_silicon_sensor(24, 54, 0.08, 1.2, 0.25), radii[i], 2);
    add_strip_discs(builder, sim_silicon_sensor(40, 81, 0.08, 1.2, 0.25), 240, 700, 2.5);
}

static void add_long_strips(sim_builder *builder)
{
    const double radii[] = {820, 1020};
    for (size_t i = 0; i < sizeof radii / sizeof *radii; i++)
        add_strip_barrel(builder, sim_silicon_sensor(24, 54, 0.12, 10.8, 0.35), radii[i], 2.5);
    add_strip_discs(builder, sim_silicon_sensor(72, 78, 0.12, 10.4, 0.35), 725, 1020, 3.5);
}

void sim_describe_barrel_endcap(sim_builder *builder)
{
    builder->field = (trk_field){.kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .half_length = 2620, .radius = 1210};
    builder->beam = (trk_beam_spot){.sigma = {0.015F, 0.015F, 50}};
    sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, 19, -3000, 3000, sim_beryllium(0.8), 0});
    add_pixels(builder);
    sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, 200, -3000, 3000, sim_beryllium(1.8), 0});
    add_short_strips(builder);
    add_long_strips(builder);
}
