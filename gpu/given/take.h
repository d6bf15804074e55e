/* gpu/given/take.h: checks the given tracks, and puts those of good events in the store as if the first pass had found
 * them. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/collect/store.h"
#include "gpu/given/flight_order.h"
#include "gpu/given/forms.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf; /* without a grid */
    given_input given;
    uint32_t events;
    const uint32_t *measurement_offset;
    trk_store store;      /* out: the hits */
    stored_track *tracks; /* out, by given track */
    trk_state *states;    /* likewise */
    float *paths;         /* scratch, as the store's hits */
    uint32_t *sorted;     /* likewise */
} take_given_args;

TRK_INLINE bool take_parameters(const take_given_args *a, size_t track, trk_state *state)
{
    const given_input *given = &a->given;
    const trk_geometry *g = &a->ckf.space.geometry;
    float parameters[PAR_COUNT], covariance[TRIANGLE_SIZE];
    memcpy(parameters, given->parameters + PAR_COUNT * track, sizeof parameters);
    memcpy(covariance, given->covariance + TRIANGLE_SIZE * track, sizeof covariance);
    if (!field_bends(g) && !given->alpha && !is_finite(parameters[4])) { /* as the fit leaves it without a field */
        parameters[4] = 1 / g->assumed_pt;
        for (int j = 0; j < PAR_COUNT; j++)
            covariance[TRIANGLE_LAST_ROW + j] = j == 4 ? 1 : 0;
    }
    memset(state, 0, sizeof *state);
    const bool sound = covariance_of_triangle(covariance, &state->covariance) &&
                       (given->alpha ? state_from_local(g, given->alpha[track], given->x[track], parameters, state)
                                     : state_from_perigee(g, parameters, state));
    state_take_momentum(state);
    const trk_helix *h = &state->helix;
    return sound && is_finite(vec3_dot(h->position, h->position) + square(h->slope) + square(h->q_over_pt));
}

/* An index alone may name another hit of the module, in a file whose rows differ. */
TRK_INLINE bool is_given_hit(const take_given_args *a, uint32_t hit, const trk_measurement *m)
{
    const float recalibration = 3; /* cells by which another Lorentz shift or gain may move a cluster */
    const trk_sensor *sensor = &a->ckf.space.geometry.sensors[m->module];
    bool same = m->module == a->given.hit_module[hit];
    for (int k = 0; k < 2 && a->given.hit_local; k++)
        same &= fabsf(a->given.hit_local[2 * (size_t)hit + k] - m->local[k]) <= recalibration * sensor->pitch[k];
    return same;
}

TRK_INLINE bool take_hits(const take_given_args *a, uint32_t index, uint32_t event, trk_helix helix,
                          stored_track *track)
{
    const given_input *given = &a->given;
    const uint64_t all = given->hit_offset[index + 1] - given->hit_offset[index];
    const uint64_t count = all - (given->later_hits ? given->later_hits[index] : 0); /* of the first leg */
    const uint32_t first = (uint32_t)(given->hit_offset[index] - given->hit_offset[0]);
    const uint32_t begin = a->measurement_offset[event], measurements = a->measurement_offset[event + 1] - begin;
    if (count < TRK_MIN_GIVEN_HITS || count > TRK_MAX_GIVEN_HITS)
        return false;
    for (uint32_t hit = first; hit < first + all; hit++) {
        const uint32_t measurement = given->hit_measurement[hit];
        if (measurement >= measurements || !is_given_hit(a, hit, &a->ckf.measurements[begin + measurement]))
            return false;
        (hit < first + count ? a->store.hits : a->store.later_hits)[hit] = begin + measurement;
    }
    if (!order_by_flight(&a->ckf, helix, a->store.hits + first, (uint32_t)count, a->paths + first, a->sorted + first))
        return false;
    track->first_hit = first;
    track->hit_count = (uint16_t)count;
    return true;
}

/* Of the circle through the first hit, the last within half a turn, and the one between that is farthest from both. */
TRK_INLINE float q_over_pt_of_hits(const ckf_space *ckf, const uint32_t *hits, uint32_t count, float otherwise)
{
    const float weakest = 1e-6f; /* bend, that of 3 mT: less tells no momentum */
    const vec3 first = measurement_position(ckf, hits[0]);
    vec3 last = first;
    uint32_t end = 0;
    for (uint32_t k = 1; k < count; k++) {
        const vec3 p = measurement_position(ckf, hits[k]);
        if (vec3_perp(vec3_sub(p, first)) > vec3_perp(vec3_sub(last, first))) {
            last = p;
            end = k;
        }
    }
    vec3 middle = first;
    float farthest = 0;
    for (uint32_t k = 1; k < end; k++) {
        const vec3 p = measurement_position(ckf, hits[k]);
        const float distance = least(vec3_perp(vec3_sub(p, first)), vec3_perp(vec3_sub(p, last)));
        middle = distance > farthest ? p : middle;
        farthest = most(distance, farthest);
    }
    const float bend = bend_at(&ckf->space.geometry, middle);
    return fabsf(bend) > weakest ? q_over_pt_of(curvature_through(first, middle, last), bend) : otherwise;
}

/* Where the fit starts. The given momentum may be that of another field, and then yields to that of the hits.
 * Many hits in a gas need nothing of the perigee, where a slow particle had quite another momentum. */
TRK_INLINE trk_helix helix_after_hits(const ckf_space *ckf, trk_helix given, const uint32_t *hits, uint32_t count)
{
    const float share = 0.1f, when_stiff = 0.1f; /* the error of the given q/pT, the second in 1/GeV */
    const float most_sigmas = 5;                 /* that the filter can mend */
    const uint32_t many_hits = 10;
    const float q_over_pt = q_over_pt_of_hits(ckf, hits, count, given.q_over_pt),
                sigma = fmaf(share, fabsf(given.q_over_pt), when_stiff);
    const bool in_gas = count >= many_hits && is_gas(&ckf->space.geometry.clouds[ckf->measurements[hits[0]].module]);
    given.q_over_pt = in_gas || fabsf(q_over_pt - given.q_over_pt) > most_sigmas * sigma ? q_over_pt : given.q_over_pt;
    trk_state state = in_gas ? state_at_first_hit(ckf, &given, hits, count, rough_q_over_pt_sigma(q_over_pt))
                             : state_near(given, FIT_LEFT_SIGMA, sigma);
    filter_through(ckf, &state, hits, count, TRK_HUGE);
    return state.helix;
}

TRK_KERNEL void take_given(const take_given_args *a, uint32_t index)
{
    const given_input *given = &a->given;
    const uint32_t event = owner_of(given->offset, a->events, index);
    stored_track track;
    memset(&track, 0, sizeof track);
    track.place.group = event * a->store.passes;
    track.place.rank = index - given->offset[event];
    track.holes = given->holes ? given->holes[index] : 0;
    trk_state state;
    if (a->ckf.space.faults[event] == TRK_EVENT_DAMAGED) { /* which is no fault of the track's */
        memset(&state, 0, sizeof state);
    } else if (!take_parameters(a, index, &state)) {
        atomic_min(&a->ckf.space.faults[event], TRK_EVENT_BAD_TRACK);
        memset(&state, 0, sizeof state);
    } else if (given->hit_offset && !take_hits(a, index, event, state.helix, &track)) {
        atomic_min(&a->ckf.space.faults[event], TRK_EVENT_BAD_HITS);
    }
    track.last = track.hit_count > 0
                     ? helix_after_hits(&a->ckf, state.helix, a->store.hits + track.first_hit, track.hit_count)
                     : state.helix;
    a->tracks[index] = track;
    a->states[index] = state;
}
TRK_EACH(take_given, SHAPE_FILTER)

typedef struct {
    take_given_args taken;
    uint32_t *kept_before; /* by event */
    trk_state *states;     /* out, by stored track, as is the next */
    uint8_t *pass;         /* NULL if none was given */
} store_given_args;

typedef store_given_args count_given_args;

TRK_KERNEL void count_given(const store_given_args *a, uint32_t event)
{
    const take_given_args *taken = &a->taken;
    const uint32_t *offset = taken->given.offset;
    const uint32_t kept = taken->ckf.space.faults[event] == TRK_NONE ? offset[event + 1] - offset[event] : 0;
    taken->store.track_index.group_count[event * taken->store.passes] = a->kept_before[event] = kept;
}
TRK_EACH(count_given, SHAPE_LIGHT)

TRK_KERNEL void store_given(const store_given_args *a, uint32_t index)
{
    const take_given_args *taken = &a->taken;
    for (uint32_t pass = 1; index == 0 && pass <= taken->store.passes; pass++)
        taken->store.track_index.pass_offset[pass] = a->kept_before[taken->events];
    const stored_track track = taken->tracks[index];
    const uint32_t event = owner_of(taken->given.offset, taken->events, index),
                   row = a->kept_before[event] + track.place.rank;
    if (taken->ckf.space.faults[event] != TRK_NONE)
        return;
    taken->store.tracks[row] = track;
    if (taken->store.later) {
        const later_legs later = {track.first_hit + track.hit_count, taken->given.later_hits[index]};
        taken->store.later[row] = later;
    }
    a->states[row] = taken->states[index];
    if (a->pass)
        a->pass[row] = taken->given.pass[index];
}
TRK_EACH(store_given, SHAPE_LIGHT)
