/* tools/sim/geometry/stereo.c: a compact 4 T tracker, with inclined pixel modules inside pairs of one-dimensional
 * strips. */
#include "tools/sim/geometry/layers.h"

static void add_pixels(sim_builder *builder)
{
    sim_layer_style disc = {.sensor = sim_silicon_sensor(10, 20, 0.04, 0.08, 0.12), .slab = 1};
    disc.sensor.charge_spread = 0.1F;
    disc.sensor.gain = 1;
    disc.clearance = 1;
    disc.slab_offset = 4;
    disc.services = 0.4;

    sim_layer_style barrel = disc;
    barrel.sensor.shift[0] = -0.014F;
    barrel.clearance = 0.25;
    sim_add_barrel(builder, &barrel, (sim_barrel){.r = 38, .half_length = 440});
    barrel.slab_offset = 14;
    const double radii[] = {82, 132, 188, 248};
    for (size_t i = 0; i < sizeof radii / sizeof *radii; i++)
        sim_add_barrel(builder, &barrel, (sim_barrel){.r = radii[i], .half_length = 640, .flat_half_length = 260});

    const double discs[] = {730, 870, 1040, 1250, 1500, 1800, 2150, 2550};
    for (size_t i = 0; i < sizeof discs / sizeof *discs; i++)
        sim_add_discs(builder, &disc, discs[i], 33, 255);
}

static void add_strips(sim_builder *builder)
{
    sim_layer_style barrel = {.sensor = sim_silicon_sensor(48, 32, 0.08, 64, 0.3), .stereo = 0.026, .slab = 1.5};
    barrel.sensor.shift[0] = 0.02F;
    barrel.clearance = 3;
    barrel.slab_offset = 14;
    barrel.services = 0.4;
    const double radii[] = {380, 520, 660, 800};
    for (size_t i = 0; i < sizeof radii / sizeof *radii; i++)
        sim_add_barrel(builder, &barrel, (sim_barrel){.r = radii[i], .half_length = 1150});

    sim_layer_style disc = {.sensor = sim_silicon_sensor(48, 45, 0.08, 90, 0.3), .stereo = 0.026, .slab = 2};
    disc.clearance = 3;
    disc.slab_offset = 9;
    const double discs[] = {1320, 1620, 1960, 2340, 2750};
    for (size_t i = 0; i < sizeof discs / sizeof *discs; i++)
        sim_add_discs(builder, &disc, discs[i], 330, 810);
}

void sim_describe_stereo(sim_builder *builder)
{
    builder->field = (trk_field){.kind = TRK_FIELD_SOLENOID, .value = {0, 0, 4}, .half_length = 3500, .radius = 1600};
    builder->beam = (trk_beam_spot){.sigma = {0.01F, 0.01F, 35}};
    sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, 24, -2800, 2800, sim_beryllium(0.8), 0});
    add_pixels(builder);
    add_strips(builder);
}
