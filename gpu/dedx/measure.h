/* gpu/dedx/measure.h: a track's dE/dx, which is the mean of the lowest of its clusters' charges, each over its path and
 * its module's gain. Gas and silicon are never mixed: a track uses the medium in which it has more clusters. */
#pragma once

#include "gpu/clustering/cloud.h"
#include "gpu/collect/store.h"
#include "gpu/dedx/ionisation.h"
#include "gpu/kalman/field.h"
#include "gpu/runtime/launch.h"

enum { FEWEST_CHARGES = 3 };

typedef struct {
    trk_geometry geometry;
    float outer_radius; /* of the outer layers, which a track reaches with less momentum */
    const trk_measurement *measurements;
    trk_store store;
    float *charges; /* scratch, as the store's hits */
    trk_ionisation *out;
} measure_dedx_args;

/* Where a module does not say that it reads charge, a cluster of ones is a binary readout's. */
TRK_INLINE bool has_charge(const trk_geometry *g, const trk_sensor *sensor, const trk_measurement *m, trk_medium medium)
{
    const bool counts_cells =
        m->activation == floorf(m->activation) && m->activation <= (float)m->size[0] * (float)m->size[1];
    const bool has_scale = sensor->gain > 0 || g->usual_gain[medium] == 0;
    return m->activation > 0 && sensor->thickness > 0 && has_scale && (sensor->spread > 0 || !counts_cells);
}

TRK_INLINE trk_medium medium_of(const trk_geometry *g, uint32_t module)
{
    return g->gas_count > 0 && is_gas(&g->clouds[module]) ? MEDIUM_GAS : MEDIUM_SOLID;
}

/* It ends at the outer layers, or where the track has curled well back. */
TRK_INLINE charge_span find_charges(const measure_dedx_args *a, const stored_track *track, trk_medium *medium)
{
    const float returned = 0.7f; /* of the largest radius so far; strips and overlaps do not differ so much */
    const trk_geometry *g = &a->geometry;
    charge_span solid = {0, 0, 0}, gas = {0, 0, 0};
    float farthest = 0;
    for (uint32_t hit = track->first_hit; hit < track->first_hit + track->hit_count; hit++) {
        TRK_WHOLE(trk_measurement, m, &a->measurements[a->store.hits[hit]]);
        const trk_sensor *sensor = &g->sensors[m->module];
        const trk_medium own = medium_of(g, m->module);
        const float radius = vec3_perp(sensor_point(sensor, m->local));
        if (radius >= a->outer_radius || radius < returned * farthest)
            break;
        farthest = most(radius, farthest);
        if (!has_charge(g, sensor, m, own))
            continue;
        const charge_span before = own == MEDIUM_GAS ? gas : solid;
        const charge_span after = {before.count > 0 ? before.first : hit, hit, before.count + 1};
        gas = own == MEDIUM_GAS ? after : gas;
        solid = own == MEDIUM_GAS ? solid : after;
    }
    *medium = gas.count > solid.count ? MEDIUM_GAS : MEDIUM_SOLID;
    return gas.count > solid.count ? gas : solid;
}

TRK_INLINE vec3 charge_position(const measure_dedx_args *a, uint32_t hit)
{
    const trk_measurement *m = &a->measurements[a->store.hits[hit]];
    return sensor_point(&a->geometry.sensors[m->module], m->local);
}

/* The helix through a span's ends and its middle, there. Without a field, it is straight. */
TRK_INLINE trk_helix helix_of_span(const measure_dedx_args *a, charge_span span)
{
    const vec3 first = charge_position(a, span.first), last = charge_position(a, span.last);
    const vec3 middle = charge_position(a, (span.first + span.last) / 2);
    const float curvature = curvature_through(first, middle, last);
    trk_helix h = helix_between(middle, last, curvature);
    h.bend = -TRK_GEV_PER_TESLA_MM * field_at(&a->geometry, middle).z;
    h.q_over_pt = h.bend != 0 ? q_over_pt_of(curvature, h.bend) : 0;
    h.slope =
        (last.z - first.z) / most(helix_path_to_point(&h, last) - helix_path_to_point(&h, first), TRK_TINY_LENGTH);
    return h;
}

/* The unit vector along a helix at one of its points. */
TRK_INLINE vec3 direction_at(const trk_helix *h, vec3 point)
{
    const vec3 d = vec3_sub(point, h->position);
    const float x = fmaf(-helix_curvature(h), d.y, h->cos_phi), y = fmaf(helix_curvature(h), d.x, h->sin_phi);
    const float z = h->slope * norm2(x, y), to_unit = 1 / most(norm2(norm2(x, y), z), 1e-6f);
    return vec3_of(x * to_unit, y * to_unit, z * to_unit);
}

/* Outside the ellipse at which it falls to the threshold, a Gaussian cloud has the charge of 2 pi sigma_u sigma_v cells
 * at that threshold, however high its peak. */
TRK_INLINE float charge_below_threshold(const trk_sensor *sensor, float threshold, float point, const float slant[2])
{
    float variances = 1;
    TRK_UNROLL
    for (int k = 0; k < 2; k++)
        variances *= (point + slant[k]) / square(sensor->pitch[k]) + 1.f / 12;
    return threshold * 2 * TRK_PI * sqrtf(variances);
}

/* Whether a cloud is wider than diffusion and the track's slant make it. The low charges that this also costs count for
 * less than the second tracks that it finds. */
TRK_INLINE bool is_two_clouds(const trk_measurement *m, float point, const float slant[2])
{
    const float per_point = 0.75f, per_slant = 1.1f; /* the broadening that is allowed, over these variances */
    return m->is_cloud && most(fmaf(-per_slant, slant[0], m->broadening[0]),
                               fmaf(-per_slant, slant[1], m->broadening[1])) > per_point * point;
}

/* Many clouds touch an edge with their tail alone, so there the centre decides. */
TRK_INLINE bool is_cut_short(const trk_sensor *sensor, const trk_measurement *m, int k, trk_medium medium)
{
    const float nearest = 0.75f; /* cells; a cloud that has lost half is seen at about 0.55 */
    const float to_edge = -sensor->corner[k] - fabsf(m->local[k] - sensor->shift[k]);
    return m->at_edge[k] && sensor->measures[k] && (medium == MEDIUM_SOLID || to_edge < nearest * sensor->pitch[k]);
}

#define CHARGE_UNFIT 0.f
#define CHARGE_SHARED (-1.f)

/* For each mm of path and at the usual gain, or one of the two values above. */
TRK_INLINE float charge_a_mm(const trk_geometry *g, const trk_helix *h, const trk_measurement *m, trk_medium medium)
{
    const float flattest_in_gas = 0.25f;   /* cosine of incidence: a longer cloud falls apart */
    const float flattest_in_solid = 0.05f; /* beyond, the path is too uncertain */
    TRK_WHOLE(trk_sensor, sensor, &g->sensors[m->module]);
    const vec3 direction = direction_at(h, sensor_point(sensor, m->local));
    const float cosine = fabsf(vec3_dot(direction, sensor->normal));
    if (medium_of(g, m->module) != medium || !has_charge(g, sensor, m, medium) || is_cut_short(sensor, m, 0, medium) ||
        is_cut_short(sensor, m, 1, medium) || !(cosine > (medium == MEDIUM_GAS ? flattest_in_gas : flattest_in_solid)))
        return CHARGE_UNFIT;
    const float path = sensor->thickness / cosine;
    float charge = m->activation;
    if (medium == MEDIUM_GAS) {
        const float point = point_variance(g, m->module, (m->local[1] - sensor->corner[1]) / sensor->pitch[1]);
        const float slant[2] = {square(path * vec3_dot(direction, sensor->axis[0])) * (1.f / 12),
                                square(path * vec3_dot(direction, sensor->axis[1])) * (1.f / 12)};
        if (is_two_clouds(m, point, slant))
            return CHARGE_SHARED;
        charge += charge_below_threshold(sensor, g->conditions[m->module].threshold, point, slant);
    }
    charge *= (sensor->gain > 0 ? g->usual_gain[medium] / sensor->gain : 1) / path;
    return clamp(charge, 1 / TRK_HUGE, TRK_HUGE);
}

/* Of positive values. The cut is found by halving the range of their bits, which takes about log2(count) + 3 rounds and
 * no room for sorting. Values that tie at the cut fill what is left of the share. */
TRK_INLINE float mean_of_lowest(const float *values, uint32_t count, uint32_t wanted, interval range)
{
    uint32_t low = float_bits(range.low), high = float_bits(range.high), taken = 0;
    float sum = 0; /* of the values below `low` */
    while (low < high && taken < wanted) {
        const uint32_t middle = low + (high - low) / 2;
        const float cut = bits_float(middle);
        uint32_t within = 0;
        float sum_within = 0;
        for (uint32_t i = 0; i < count; i++) {
            within += values[i] <= cut;
            sum_within += values[i] <= cut ? values[i] : 0;
        }
        if (within > wanted) {
            high = middle;
            continue;
        }
        low = middle + 1;
        taken = within;
        sum = sum_within;
    }
    return fmaf((float)(wanted - taken), bits_float(low), sum) / (float)wanted;
}

TRK_KERNEL void measure_dedx(const measure_dedx_args *a, uint32_t index)
{
    const float kept_share = 0.6f;
    const float most_shared = 0.45f; /* of its clouds: beyond, another track runs beside it, and is in the rest too */
    const trk_geometry *g = &a->geometry;
    const stored_track track = a->store.tracks[index];
    trk_ionisation *out = &a->out[final_place(&a->store.track_index, track.place)];
    const trk_ionisation unmeasured = {not_a_number(), g->mass, 0, 0, {0, 0, 0}, 0, MEDIA};
    *out = unmeasured;
    trk_medium medium;
    const charge_span span = find_charges(a, &track, &medium);
    if (track.is_left_out || span.count < FEWEST_CHARGES)
        return;

    const trk_helix helix = helix_of_span(a, span);
    float *charges = a->charges + track.first_hit;
    interval range = {TRK_HUGE, 0};
    uint32_t count = 0, shared = 0;
    for (uint32_t hit = span.first; hit <= span.last; hit++) {
        TRK_WHOLE(trk_measurement, m, &a->measurements[a->store.hits[hit]]);
        const float charge = charge_a_mm(g, &helix, m, medium);
        shared += charge == CHARGE_SHARED;
        if (!(charge > 0))
            continue;
        charges[count++] = charge;
        range.low = least(charge, range.low);
        range.high = most(charge, range.high);
    }
    if (count < FEWEST_CHARGES || (float)shared > most_shared * (float)(count + shared))
        return;

    out->dedx = mean_of_lowest(charges, count, (uint32_t)fmaf(kept_share, (float)count, 0.5f), range);
    out->inverse_momentum = fabsf(helix.q_over_pt) / norm2(1, helix.slope);
    out->span = span;
    out->clusters = (uint16_t)count;
    out->medium = (uint8_t)medium;
}
TRK_EACH(measure_dedx, SHAPE_SEARCH)
