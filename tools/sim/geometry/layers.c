#include "tools/sim/geometry/layers.h"

#include <math.h>

static const double phi_overlap = 0.1; /* of a module's width */
static const double end_overlap = 1;   /* mm, beyond what parallax needs */
static const double stave_tilt = 0.14;
static const double incline = 0.6;
static const double pair_gap = 2;     /* mm between the sensors of a stereo pair */
static const double usual_size = 100; /* mm: a sensor from a six-inch wafer */

/* Tracks from as far along the beam as this find no gap. */
static double vertex_reach(const sim_builder *builder)
{
    const trk_beam_spot *beam = &builder->geometry.detector.beam;
    return fabsf(beam->position[2]) + 3 * beam->sigma[2];
}

/* Sets the ring's count and the sensor's taper so that the ring closes. */
static trk_status add_closed_ring(sim_builder *builder, const sim_layer *layer, sim_ring ring, trk_error *error)
{
    trk_module sensor = layer->sensor;
    const double rise = sensor.half_v * sin(ring.incline); /* in r, from the centre to the end at -v */
    const double r_max = ring.r + fabs(rise);
    const double half_cover = sensor.half_u[0] * cos(ring.tilt) * (1 - phi_overlap);
    ring.count = 2 * (uint32_t)fmin(ceil(M_PI_2 / atan(half_cover / r_max)), TRK_MAX_MODULES);
    sensor.half_u[0] *= (float)((ring.r + rise) / r_max);
    sensor.half_u[1] *= (float)((ring.r - rise) / r_max);
    if (layer->fanned && ring.incline != 0)
        sensor.fan_radius = (float)(-ring.r / sin(ring.incline));
    if (layer->stereo == 0)
        return sim_add_ring(builder, &sensor, ring, error);
    for (int side = -1; side <= 1; side += 2) {
        sim_ring face = ring;
        face.stereo = side * layer->stereo;
        face.lift += side * pair_gap / 2;
        sensor.readout_side = (float)side;
        TRK_TRY(sim_add_ring(builder, &sensor, face, error));
    }
    return TRK_OK;
}

/* How far a track can move along the layer between two modules that overlap. */
static double parallax(const sim_builder *builder, const sim_layer *flat)
{
    const double reach = vertex_reach(builder), distance = fabs(flat->position);
    if (flat->shape == TRK_CYLINDER)
        return flat->clearance * (fmax(-flat->min, flat->max) + reach) / distance;
    /* A disc within the beam spot's reach cannot be closed to all of it. */
    return 3 * flat->clearance * flat->max / fmax(distance - reach, distance / 2);
}

static double stereo_loss(const sim_layer *layer)
{
    return 2 * layer->sensor.half_u[0] * fabs(layer->stereo);
}

/* Whole cells, and a length with which the rings overlap no more than they must. A stereo sensor is one strip long. */
static void choose_size(sim_layer *flat, double lost_to_parallax)
{
    trk_module *sensor = &flat->sensor;
    const double inner_radius = flat->shape == TRK_DISC ? fmin(flat->max, flat->min + usual_size) : flat->position;
    const double width = fmin(usual_size, inner_radius / 2);
    sensor->half_u[0] = sensor->half_u[1] = (float)(ceil(width / sensor->pitch[0]) * sensor->pitch[0] / 2);
    const double extent = flat->max - flat->min, overlap = lost_to_parallax + stereo_loss(flat) + end_overlap;
    const double rings = ceil(extent / fmax(usual_size, 4 * overlap));
    const double length = (extent + (rings - 1) * (overlap + end_overlap)) / rings;
    const double cells = flat->stereo != 0 ? 1 : ceil(length / sensor->pitch[1]);
    sensor->half_v = (float)(cells * sensor->pitch[1] / 2);
}

/* Rings whose centres are evenly spaced along a layer. */
typedef struct {
    int count;
    double first, spacing;
} tiling;

static trk_status tile(const sim_layer *flat, double lost_to_parallax, tiling *rings, trk_error *error)
{
    const double length = 2 * flat->sensor.half_v, extent = flat->max - flat->min;
    const double advance = length - lost_to_parallax - stereo_loss(flat) - end_overlap;
    if (length > 2 * extent)
        return trk_fail(error, "sensors %g mm long do not fit an extent of %g mm; see \"size\" and \"pitch\"", length,
                        extent);
    if (length > extent - end_overlap) {
        const double middle = (flat->min + flat->max) / 2;
        *rings = (tiling){1, flat->shape == TRK_DISC ? flat->min + length / 2 : middle, 0};
        return TRK_OK;
    }
    if (advance < length / 2)
        return trk_fail(error,
                        "sensors %g mm long would have to overlap by %.3g mm to leave no gap; give a longer \"size\" "
                        "or a smaller \"clearance\"",
                        length, length - advance);
    const int steps = (int)ceil((extent - length) / advance);
    *rings = (tiling){steps + 1, flat->min + length / 2, (extent - length) / steps};
    return TRK_OK;
}

static sim_ring flat_ring(const sim_layer *layer, double along, bool is_raised)
{
    const double step = (is_raised ? 1 : -1) * layer->clearance, side = copysign(1, layer->position);
    if (layer->shape == TRK_CYLINDER)
        return (sim_ring){.r = layer->position, .z = along, .tilt = stave_tilt, .lift = step / 2};
    return (sim_ring){
        .r = along, .z = layer->position + side * step, .incline = side * M_PI_2, .stagger = layer->clearance / 2};
}

/* Each ring begins where the shadow of the one before ends, as cast from the nearest vertex. */
static trk_status add_inclined_rings(sim_builder *builder, const sim_layer *barrel, int side, trk_error *error)
{
    const trk_module *sensor = &barrel->sensor;
    const double half_dr = sensor->half_v * sin(incline), half_dz = sensor->half_v * cos(incline);
    const double r = barrel->position, vertex = vertex_reach(builder);
    if (barrel->inclined_beyond <= vertex || half_dr > r / 2 || half_dr < barrel->clearance || half_dz < end_overlap)
        return trk_fail(error,
                        "inclined modules must begin beyond |z| = %g, which the beam spot reaches, and be shorter than "
                        "the radius but much longer than the clearance",
                        vertex);
    double shadow_slope = (barrel->inclined_beyond - vertex) / (r + sensor->half_u[0] * stave_tilt);
    for (;;) {
        const double z = vertex + shadow_slope * (r + half_dr) + half_dz - end_overlap;
        if (z > (side < 0 ? -barrel->min : barrel->max))
            return TRK_OK;
        const sim_ring ring = {.r = r, .z = side * z, .incline = side * incline, .stagger = barrel->clearance / 2};
        TRK_TRY(add_closed_ring(builder, barrel, ring, error));
        shadow_slope = (z + half_dz - vertex) / (r - half_dr + barrel->clearance);
    }
}

trk_status sim_add_layer(sim_builder *builder, sim_layer layer, trk_error *error)
{
    sim_layer flat = layer;
    if (layer.inclined_beyond > 0) {
        flat.min = fmax(layer.min, -layer.inclined_beyond);
        flat.max = fmin(layer.max, layer.inclined_beyond);
    }
    const double lost_to_parallax = parallax(builder, &flat);
    if (flat.sensor.half_v == 0)
        choose_size(&flat, lost_to_parallax);
    layer.sensor = flat.sensor;

    tiling rings;
    TRK_TRY(tile(&flat, lost_to_parallax, &rings, error));
    TRK_TRY(sim_begin_layer(builder, error));
    for (int i = 0; i < rings.count; i++)
        TRK_TRY(add_closed_ring(builder, &flat, flat_ring(&flat, rings.first + i * rings.spacing, i % 2), error));
    for (int side = -1; side <= 1 && layer.inclined_beyond > 0; side += 2)
        TRK_TRY(add_inclined_rings(builder, &layer, side, error));
    return TRK_OK;
}
