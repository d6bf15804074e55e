/* gpu/given/flight_order.h: puts a given track's hits in the order in which it passed them. */
#pragma once

#include "gpu/ckf/steps.h"

/* The path along a helix to a measurement, counted from the perigee's turn unless z tells of a later one. */
TRK_INLINE float path_to_measurement(const ckf_space *ckf, const trk_helix *given, uint32_t measurement)
{
    const float faces_beam = 0.5f;      /* z of a module's normal: within 60 degrees of the beam */
    const float before_perigee = 0.05f; /* radians: how far a hit may lie there, and not a whole turn on */
    const float least_pitch = 100;      /* mm in z: a turn that climbs less is hidden by a strip's length */
    const trk_geometry *g = &ckf->space.geometry;
    const trk_measurement *m = &ckf->measurements[measurement];
    const trk_sensor *sensor = &g->sensors[m->module];
    const vec3 point = sensor_point(sensor, m->local);
    const trk_orbit orbit = helix_orbit(given);
    const float whole_turn = 2 * TRK_PI / most(orbit.curvature, 1e-9f);
    float s = helix_path_to_point(given, point);
    trk_helix there = *given;
    helix_advance(&there, s);
    const float pitch = given->slope * whole_turn;
    const float turns = fabsf(pitch) > least_pitch ? rintf((point.z - there.position.z) / pitch)
                                                   : (float)(fmaf(orbit.curvature, s, orbit.phase) < -before_perigee);
    there.position.z = fmaf(turns, pitch, there.position.z);
    /* A strip's middle says little of where it was crossed, and an end cap's cells may be long; their planes are
     * exact. */
    if (!(sensor->measures[0] && sensor->measures[1]) || fabsf(sensor->normal.z) > faces_beam)
        s += match_measurement(g, &ckf->clustering, &there, m).ahead;
    return fmaf(turns, whole_turn, s);
}

/* Of the straight lines from the beam line through the hits. */
TRK_INLINE float length_through(const ckf_space *ckf, const uint32_t *hits, uint32_t count)
{
    float length = 0;
    vec3 from = on_beam_line(measurement_position(ckf, hits[0]).z);
    for (uint32_t k = 0; k < count; k++) {
        const vec3 to = measurement_position(ckf, hits[k]), step = vec3_sub(to, from);
        length += sqrtf(vec3_dot(step, step));
        from = to;
    }
    return length;
}

/* Adds one to `count` hits that are sorted by their keys. */
TRK_INLINE void insert_by_key(float *keys, uint32_t *hits, uint32_t count, float key, uint32_t hit)
{
    uint32_t place = count;
    for (; place > 0 && keys[place - 1] > key; place--) {
        keys[place] = keys[place - 1];
        hits[place] = hits[place - 1];
    }
    keys[place] = key;
    hits[place] = hit;
}

/* `paths` and `sorted` are scratch, as long as `hits`. */
TRK_INLINE void order_by_flight(const ckf_space *ckf, trk_helix given, uint32_t *hits, uint32_t count, float *paths,
                                uint32_t *sorted)
{
    bool disordered = false;
    const trk_orbit orbit = helix_orbit(&given);
    float previous = 0;
    for (uint32_t k = 0; k < count; k++) {
        const float path = path_to_measurement(ckf, &given, hits[k]);
        /* A step back is certain only between layers, and before the apex: beyond that, a spiral leaves the helix. */
        disordered |= k > 0 && path < previous && fmaf(orbit.curvature, previous, orbit.phase) < TRK_PI &&
                      measurement_layer(ckf, hits[k - 1]) != measurement_layer(ckf, hits[k]);
        previous = path;
        insert_by_key(paths, sorted, k, path, hits[k]);
    }
    /* One helix misjudges a track that kinks, whose order as given is then the shorter way. */
    if (!disordered || length_through(ckf, hits, count) < length_through(ckf, sorted, count))
        return;
    for (uint32_t k = 0; k < count; k++)
        hits[k] = sorted[k];
}
