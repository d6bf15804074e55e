/* gpu/given/take.h: checks the given tracks, and puts those of good events in the store as if the first pass had found
 * them. */
#pragma once

#include "gpu/ckf/steps.h"
#include "gpu/collect/store.h"
#include "gpu/given/strays.h"
#include "gpu/runtime/launch.h"

typedef struct {
    ckf_space ckf; /* without a grid */
    given_input given;
    bool are_seeds;
    uint32_t max_strays;
    uint32_t events;
    const uint32_t *measurement_offset;
    trk_store store;      /* out: the hits */
    stored_track *tracks; /* out, by given track */
    trk_state *states;    /* likewise */
    uint8_t *strays;      /* likewise, zeroed: hits that were taken out of its first leg */
    float *paths;         /* scratch, as the store's hits */
    uint32_t *sorted;     /* likewise */
} take_given_args;

/* A failed fit leaves them all NaN. */
TRK_INLINE bool has_parameters(const take_given_args *a, size_t track)
{
    bool any = false;
    for (int k = 0; k < PAR_COUNT && a->given.parameters && !a->are_seeds; k++)
        any |= !isnan(a->given.parameters[PAR_COUNT * track + k]);
    return any;
}

TRK_INLINE bool take_parameters(const take_given_args *a, size_t track, trk_state *state)
{
    const given_input *given = &a->given;
    const trk_geometry *g = &a->ckf.space.geometry;
    float parameters[PAR_COUNT], covariance[TRIANGLE_SIZE];
    memcpy(parameters, given->parameters + PAR_COUNT * track, sizeof parameters);
    memcpy(covariance, given->covariance + TRIANGLE_SIZE * track, sizeof covariance);
    if (may_lack_momentum(g) && !given->alpha && !is_finite(parameters[4])) { /* as the fit leaves it */
        parameters[4] = 1 / g->assumed_pt;
        set_momentum_row(covariance, 1);
    }
    const bound_surface reference = reference_surface(g);
    memset(state, 0, sizeof *state);
    const bool sound = covariance_of_triangle(covariance, &state->covariance) &&
                       (given->alpha ? state_from_local(g, given->alpha[track], given->x[track], parameters, state)
                                     : state_from_bound(g, &reference, parameters, state));
    state_take_momentum(state);
    const trk_helix *h = &state->helix;
    return sound && is_finite(vec3_dot(h->position, h->position) + square(h->slope) + square(h->q_over_pt));
}

/* An index alone may name another hit of the module, in a file whose rows differ. */
TRK_INLINE bool is_given_hit(const take_given_args *a, uint32_t hit, const trk_measurement *m)
{
    const float recalibration = 3; /* cells by which another Lorentz shift or gain may move a cluster */
    const trk_sensor *sensor = &a->ckf.space.geometry.sensors[m->module];
    bool same = !a->given.hit_module || m->module == a->given.hit_module[hit];
    for (int k = 0; k < 2 && a->given.hit_local; k++)
        same &= fabsf(a->given.hit_local[2 * (size_t)hit + k] - m->local[k]) <= recalibration * sensor->pitch[k];
    return same;
}

TRK_INLINE uint32_t given_hit_count(const given_input *given, uint32_t index)
{
    return (uint32_t)(given->hit_offset[index + 1] - given->hit_offset[index]);
}

/* A track that cannot be fitted is left out, and all its hits are handed on as later ones. */
TRK_INLINE bool take_hits(const take_given_args *a, uint32_t index, uint32_t event, stored_track *track)
{
    const given_input *given = &a->given;
    const uint32_t all = given_hit_count(given, index), later = given->later_hits ? given->later_hits[index] : 0;
    const uint32_t first = (uint32_t)(given->hit_offset[index] - given->hit_offset[0]), count = all - later;
    const uint32_t begin = a->measurement_offset[event], measurements = a->measurement_offset[event + 1] - begin;
    uint32_t coordinates = 0;
    for (uint32_t hit = first; hit < first + all; hit++) {
        const uint32_t measurement = given->hit_measurement[hit];
        if (measurement >= measurements || !is_given_hit(a, hit, &a->ckf.measurements[begin + measurement]))
            return false;
        a->store.hits[hit] = begin + measurement;
        if (a->store.later_hits)
            a->store.later_hits[hit] = begin + measurement;
        coordinates += hit - first < count ? 1 + is_space_point(&a->ckf, begin + measurement) : 0;
    }
    const bool is_enough = a->are_seeds ? count >= 2 : coordinates >= PAR_COUNT;
    track->first_hit = first;
    track->hit_count = (uint16_t)(is_enough && count <= MAX_TRACK_HITS ? count : 0);
    track->is_left_out = track->hit_count == 0 || a->are_seeds;
    return later <= all && all - track->hit_count <= TRK_MAX_LATER_HITS;
}

TRK_INLINE bool guides_to(const ckf_space *ckf, trk_helix given, hit_list list)
{
    const trk_helix own =
        helix_of_hits(ckf, order_by_length(ckf, list.hits, list.count, list.keys, list.sorted), list.count);
    return leads_to_hits(given, &own);
}

/* Puts the hits in a first order, less any strays. Returns their helix. */
TRK_INLINE trk_helix trace_bare_list(const take_given_args *a, hit_list *list, uint8_t *strays)
{
    *strays = (uint8_t)set_strays_aside(&a->ckf, *list, a->max_strays);
    list->count -= *strays;
    const uint32_t *outwards = order_by_length(&a->ckf, list->hits, list->count, list->keys, list->sorted);
    for (uint32_t k = 0; k < list->count; k++)
        list->hits[k] = outwards[k];
    return helix_of_hits(&a->ckf, list->hits, list->count);
}

/* Orders the hits, and finds where the fit starts. Parameters that do not lead to the hits are no help, and then the
 * state becomes that after the last hit. False if a hit comes twice. */
TRK_INLINE bool trace_hits(const take_given_args *a, uint32_t index, bool has_state, trk_state *state,
                           stored_track *track)
{
    const uint32_t first = track->first_hit;
    hit_list list = {a->store.hits + first, track->hit_count, a->paths + first, a->sorted + first};
    for (uint32_t k = 1; k < list.count; k++)
        if (is_among(list.hits, k, list.hits[k]))
            return false;
    const bool is_guide = has_state && guides_to(&a->ckf, state->helix, list);
    const trk_helix guide = is_guide ? state->helix : trace_bare_list(a, &list, &a->strays[index]);
    track->hit_count = (uint16_t)list.count;
    order_by_flight(&a->ckf, guide, list.hits, list.count, list.keys, list.sorted);
    if (a->are_seeds)
        return true;
    const trk_state after = state_after_hits(&a->ckf, guide, list.hits, list.count);
    track->last = after.helix;
    if (!is_guide)
        *state = after;
    return true;
}

/* Returns what is wrong with the event, or TRK_NONE. */
TRK_INLINE uint32_t take_track(const take_given_args *a, uint32_t index, uint32_t event, trk_state *state,
                               stored_track *track)
{
    const bool has_state = has_parameters(a, index);
    if (has_state ? !take_parameters(a, index, state) : !a->given.hit_offset)
        return TRK_EVENT_BAD_TRACK;
    track->last = state->helix;
    if (!a->given.hit_offset)
        return TRK_NONE;
    const bool sound =
        take_hits(a, index, event, track) && (track->hit_count == 0 || trace_hits(a, index, has_state, state, track));
    return sound ? TRK_NONE : (uint32_t)TRK_EVENT_BAD_HITS;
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
    memset(&state, 0, sizeof state);
    if (a->ckf.space.faults[event] != TRK_EVENT_DAMAGED) { /* which is no fault of the track's */
        const uint32_t fault = take_track(a, index, event, &state, &track);
        if (fault != TRK_NONE)
            atomic_min(&a->ckf.space.faults[event], fault);
    }
    a->tracks[index] = track;
    a->states[index] = state;
}
TRK_EACH(take_given, SHAPE_FILTER)

typedef struct {
    take_given_args taken;
    uint32_t *kept_before; /* by event */
    trk_state *states;     /* out, by stored track, as are the next */
    uint8_t *pass, *strays;
} store_given_args;

typedef store_given_args count_given_args;

TRK_KERNEL void count_given(const store_given_args *a, uint32_t event)
{
    const take_given_args *taken = &a->taken;
    const uint32_t *offset = taken->given.offset;
    const uint32_t kept = taken->ckf.space.faults[event] == TRK_NONE ? offset[event + 1] - offset[event] : 0;
    taken->store.track_index.group_count[event * taken->store.passes] = a->kept_before[event] = kept;
    const uint64_t *hits = taken->given.hit_offset;
    if (event == 0 && taken->are_seeds) /* the passes' hits come after theirs */
        taken->store.hit_pass_offset[0] = (uint32_t)(hits[offset[taken->events]] - hits[0]);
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
        const uint32_t first_leg = track.hit_count + taken->strays[index];
        const later_legs later = {track.first_hit + first_leg, given_hit_count(&taken->given, index) - first_leg};
        taken->store.later[row] = later;
    }
    a->states[row] = taken->states[index];
    a->strays[row] = taken->are_seeds ? 0 : taken->strays[index];
    a->pass[row] = taken->given.pass && !taken->are_seeds ? taken->given.pass[index] : 0;
}
TRK_EACH(store_given, SHAPE_LIGHT)
