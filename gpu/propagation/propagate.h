/* gpu/propagation/propagate.h: takes each track from its perigee to its own point or plane. */
#pragma once

#include "gpu/fit/perigee.h"
#include "gpu/propagation/flight.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    trk_propagation tracks; /* its arrays are on the device */
} propagate_args;

/* False unless the row is a track. */
TRK_INLINE bool start_flight(const propagate_args *a, size_t row, track_flight *flight)
{
    const float exact = 1e-30f; /* stands for a variance of 0, which cannot be factored */
    const trk_geometry *g = &a->geometry;
    float parameters[PAR_COUNT], covariance[TRIANGLE_SIZE] = {0};
    memcpy(parameters, a->tracks.parameters + PAR_COUNT * row, sizeof parameters);
    if (a->tracks.covariance)
        memcpy(covariance, a->tracks.covariance + TRIANGLE_SIZE * row, sizeof covariance);
    memset(flight, 0, sizeof *flight);
    flight->mass = a->tracks.mass ? a->tracks.mass[row] : g->mass;
    flight->has_momentum = !may_lack_momentum(g) || is_finite(parameters[4]);
    if (!flight->has_momentum) {
        parameters[4] = 0;
        set_momentum_row(covariance, 0);
    }
    TRK_UNROLL
    for (int k = 0; k < PAR_COUNT; k++)
        covariance[k * (k + 3) / 2] += exact;

    trk_state *state = &flight->state;
    const trk_helix *h = &state->helix;
    const bound_surface reference = reference_surface(g);
    const bool sound =
        covariance_of_triangle(covariance, &state->covariance) && state_from_bound(g, &reference, parameters, state);
    state_take_momentum(state);
    if (!flight->has_momentum)
        state->inverse_momentum = 1 / (fabsf(g->assumed_pt) * norm2(1, h->slope));
    return sound && flight->mass > 0 &&
           is_finite(vec3_dot(h->position, h->position) + square(h->slope) + square(h->q_over_pt) + flight->mass);
}

TRK_INLINE bool all_finite(const float *values, int count)
{
    bool finite = true;
    TRK_UNROLL
    for (int i = 0; i < count; i++)
        finite &= is_finite(values[i]);
    return finite;
}

TRK_INLINE void write_row(float *column, size_t row, const float *values, int width, bool reached)
{
    TRK_UNROLL
    for (int i = 0; i < width; i++)
        if (column)
            column[row * width + i] = reached ? values[i] : not_a_number();
}

TRK_KERNEL void propagate(const propagate_args *a, uint32_t index)
{
    const trk_geometry *g = &a->geometry;
    const trk_propagation *tracks = &a->tracks;
    const size_t row = index;
    track_flight flight;
    const bool is_track = start_flight(a, row, &flight);
    const propagation_target target =
        tracks->planes ? plane_target(g, tracks->planes + TRK_PLANE_WIDTH * row, tracks->direction, &flight.state.helix)
                       : point_target(g, tracks->points + TRK_POINT_WIDTH * row);
    const bool has_target =
        is_finite(vec3_dot(target.at.center, target.at.center) + vec3_dot(target.at.normal, target.at.normal));
    trk_outcome outcome = is_track && has_target ? fly_to(g, &target, &flight) : TRK_INVALID;

    fitted_track there;
    express_bound(g, &target.at, &flight.state, flight.rise, there.parameters, there.covariance);
    if (outcome < TRK_MISSED &&
        !(all_finite(there.parameters, PAR_COUNT) && all_finite(there.covariance, TRIANGLE_SIZE)))
        outcome = TRK_MISSED; /* it only grazes the plane */
    if (!flight.has_momentum)
        forget_momentum(&there);
    write_row(tracks->new_parameters, row, there.parameters, PAR_COUNT, outcome < TRK_MISSED);
    write_row(tracks->new_covariance, row, there.covariance, TRIANGLE_SIZE, outcome < TRK_MISSED);
    write_row(tracks->path, row, &flight.path, 1, outcome < TRK_MISSED);
    tracks->outcome[row] = (uint8_t)outcome;
}
TRK_EACH(propagate, SHAPE_FILTER)
