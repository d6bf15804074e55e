/* gpu/ckf/steps.h: single steps of the filter, for the finders that go from cylinder to cylinder: the automaton and the
 * extension. */
#pragma once

#include "gpu/ckf/layer.h"
#include "gpu/geometry/cylinders.h"

/* Takes the track to a measurement and updates it, unless that would add more than `chi2_max`. Returns what it adds. */
TRK_INLINE float take_measurement_at(const ckf_space *ckf, trk_state *state, uint32_t measurement, float direction,
                                     float chi2_max)
{
    const trk_geometry *g = &ckf->space.geometry;
    const trk_measurement *m = &ckf->measurements[measurement];
    transport(g, state, helix_path_to_point(&state->helix, sensor_point(&g->sensors[m->module], m->local)), direction);
    const trk_match match = match_measurement(g, &ckf->clustering, &state->helix, m);
    const float chi2 = match_agreement(&state->covariance, &match).chi2;
    trk_update update;
    if (chi2 < chi2_max)
        update_state(state, &match, &update);
    return chi2;
}

/* False if the track turns back or leaves before it crosses the layer, or only grazes it. */
TRK_INLINE bool reach_cylinder(const trk_geometry *g, trk_state *state, const trk_layer *layer, float direction)
{
    const float flattest = 0.25f; /* cosine of the angle to the radius, which is then 75 degrees */
    const float s = helix_path_to_cylinder(&state->helix, layer->position);
    if (!(fabsf(s) < longest_path(g)))
        return false;
    transport(g, state, s, direction);
    const trk_helix *h = &state->helix;
    return helix_ahead(h, h->position) > flattest * layer->position &&
           layer_depth(layer, h->position.z) > -layer->reach_z;
}

/* Updates a track that has reached a layer with a point of that layer. Returns the chi-square that it adds. */
TRK_INLINE float take_point(const ckf_space *ckf, trk_state *state, uint32_t point, float *ahead)
{
    const trk_point *p = &ckf->space.grid.points[point];
    const trk_measurement *m = &ckf->measurements[p->measurement];
    const trk_match match = match_in_layer(ckf, state, &ckf->space.geometry.layers[p->layer], m);
    trk_update update;
    *ahead = match.ahead;
    return update_state(state, &match, &update);
}

TRK_INLINE vec3 measurement_position(const ckf_space *ckf, uint32_t measurement)
{
    const trk_measurement *m = &ckf->measurements[measurement];
    return sensor_point(&ckf->space.geometry.sensors[m->module], m->local);
}

TRK_INLINE int32_t measurement_layer(const ckf_space *ckf, uint32_t measurement)
{
    return ckf->space.geometry.sensors[ckf->measurements[measurement].module].layer;
}

/* The other end of a chord from hits[0], going by `step` through `count` hits: far enough to give the direction, and
 * too near to feel the momentum. */
TRK_INLINE vec3 chord_end(const ckf_space *ckf, const uint32_t *hits, int32_t step, uint32_t count)
{
    const float length = 170; /* mm */
    const vec3 start = measurement_position(ckf, *hits);
    vec3 end = start;
    for (uint32_t k = 1; k < count && vec3_perp(vec3_sub(end, start)) < length; k++)
        end = measurement_position(ckf, *(hits += step));
    return end;
}

/* Filters outwards through hits, passing over those beyond `chi2_max`. Returns their mean chi-square, in which such a
 * hit counts as the cut. */
TRK_INLINE float filter_through(const ckf_space *ckf, trk_state *state, const uint32_t *hits, uint32_t count,
                                float chi2_max)
{
    float sum = 0;
    for (uint32_t k = 0; k < count; k++)
        sum += least(take_measurement_at(ckf, state, hits[k], 1, chi2_max), chi2_max);
    return sum / (float)count;
}

/* Where a filter through these hits starts, with the momentum of `like`. */
TRK_INLINE trk_state state_at_first_hit(const ckf_space *ckf, const trk_helix *like, const uint32_t *hits,
                                        uint32_t count, float q_over_pt_sigma)
{
    const trk_helix h = helix_leaving(measurement_position(ckf, hits[0]), chord_end(ckf, hits, 1, count), like);
    return state_near(h, FIT_LEFT_SIGMA, q_over_pt_sigma);
}
