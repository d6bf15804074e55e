#include "tools/sim/geometry/layers.h"

#include <math.h>

static const double phi_overlap = 0.1; /* of a module's width */
static const double end_overlap = 1;   /* mm, beyond what parallax needs */
static const double stave_tilt = 0.14;
static const double incline = 0.6;
static const double pair_gap = 2; /* mm between the sensors of a stereo pair */

/* Tracks from as far along the beam as this find no gap. */
static double vertex_reach(const sim_builder *builder)
{
    return 3 * builder->beam.sigma[2];
}

/* Sets the ring's count and the sensor's taper so that the ring closes. */
static void add_closed_ring(sim_builder *builder, const sim_layer_style *style, sim_ring ring)
{
    trk_module sensor = style->sensor;
    const double rise = sensor.half_v * sin(ring.incline); /* in r, from the centre to the end at -v */
    const double r_max = ring.r + fabs(rise);
    const double half_cover = sensor.half_u[0] * cos(ring.tilt) * (1 - phi_overlap);
    ring.count = 2 * (uint32_t)ceil(M_PI_2 / atan(half_cover / r_max));
    sensor.half_u[0] *= (float)((ring.r + rise) / r_max);
    sensor.half_u[1] *= (float)((ring.r - rise) / r_max);
    if (style->stereo == 0) {
        sim_add_ring(builder, &sensor, ring);
        return;
    }
    for (int side = -1; side <= 1; side += 2) {
        sim_ring face = ring;
        face.stereo = side * style->stereo;
        face.lift += side * pair_gap / 2;
        sensor.readout_side = (float)side;
        sim_add_ring(builder, &sensor, face);
    }
}

/* Rings whose centres are evenly spaced along a layer. */
typedef struct {
    int count;
    double first, spacing;
} tiling;

/* `parallax` is how far a track can move along the layer between two modules that overlap. */
static tiling tile(const sim_layer_style *style, double min, double max, double parallax)
{
    const double length = 2 * style->sensor.half_v;
    const double stereo_loss = 2 * style->sensor.half_u[0] * style->stereo;
    const int steps = (int)ceil((max - min - length) / (length - parallax - stereo_loss - end_overlap));
    return (tiling){steps + 1, min + length / 2, (max - min - length) / steps};
}

static void add_flat_rings(sim_builder *builder, const sim_layer_style *style, double r, double half_length)
{
    const double parallax = style->clearance * (half_length + vertex_reach(builder)) / r;
    const tiling rings = tile(style, -half_length, half_length, parallax);
    for (int i = 0; i < rings.count; i++) {
        const double z = rings.first + i * rings.spacing, lift = (i % 2 ? 0.5 : -0.5) * style->clearance;
        add_closed_ring(builder, style, (sim_ring){.r = r, .z = z, .tilt = stave_tilt, .lift = lift});
    }
}

/* Each ring begins where the shadow of the one before ends, as cast from the nearest vertex. */
static void add_inclined_rings(sim_builder *builder, const sim_layer_style *style, sim_barrel barrel, int side)
{
    const double half_dr = style->sensor.half_v * sin(incline), half_dz = style->sensor.half_v * cos(incline);
    const double vertex = vertex_reach(builder);
    double shadow_slope = (barrel.flat_half_length - vertex) / (barrel.r + style->sensor.half_u[0] * stave_tilt);
    for (;;) {
        const double z = vertex + shadow_slope * (barrel.r + half_dr) + half_dz - end_overlap;
        if (z > barrel.half_length)
            return;
        const sim_ring ring = {
            .r = barrel.r, .z = side * z, .incline = side * incline, .stagger = style->clearance / 2};
        add_closed_ring(builder, style, ring);
        shadow_slope = (z + half_dz - vertex) / (barrel.r - half_dr + style->clearance);
    }
}

void sim_add_barrel(sim_builder *builder, const sim_layer_style *style, sim_barrel barrel)
{
    sim_begin_layer(builder);
    if (barrel.flat_half_length > 0) {
        add_flat_rings(builder, style, barrel.r, barrel.flat_half_length);
        add_inclined_rings(builder, style, barrel, -1);
        add_inclined_rings(builder, style, barrel, 1);
    } else {
        add_flat_rings(builder, style, barrel.r, barrel.half_length);
    }
    sim_add_sheet(builder, (sim_sheet){TRK_CYLINDER, barrel.r + style->slab_offset, -barrel.half_length,
                                       barrel.half_length, sim_silicon(style->slab), style->services});
}

void sim_add_discs(sim_builder *builder, const sim_layer_style *style, double z, double r_min, double r_max)
{
    const double parallax = 3 * style->clearance * r_max / (z - vertex_reach(builder));
    const tiling rings = tile(style, r_min, r_max, parallax);
    for (int side = -1; side <= 1; side += 2) {
        sim_begin_layer(builder);
        for (int i = 0; i < rings.count; i++) {
            const double ring_z = z + (i % 2 ? 1 : -1) * style->clearance;
            add_closed_ring(builder, style,
                            (sim_ring){.r = rings.first + i * rings.spacing,
                                       .z = side * ring_z,
                                       .incline = side * M_PI_2,
                                       .stagger = style->clearance / 2});
        }
        sim_add_sheet(builder, (sim_sheet){TRK_DISC, side * (z + style->slab_offset), r_min, r_max,
                                           sim_silicon(style->slab), style->services});
    }
}
