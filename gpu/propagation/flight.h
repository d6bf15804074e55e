/* gpu/propagation/flight.h: follows a track to a target that may be anywhere, in steps whose number is bounded. */
#pragma once

#include "gpu/propagation/one_step.h"
#include "gpu/propagation/request.h"
#include "gpu/propagation/target.h"

/* By more than half a cell, since a map's points may be the middles of bins. */
TRK_INLINE bool is_beyond_field(const trk_geometry *g, vec3 point)
{
    const field_layout *field = &g->field;
    const vec3 p = place_in_map(g, point);
    const bool is_rz = field->kind == TRK_FIELD_RZ_MAP;
    const float coordinates[3] = {is_rz ? vec3_perp(p) : p.x, is_rz ? p.z : p.y, p.z};
    bool beyond = false;
    TRK_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const float place = fmaf(coordinates[axis] - field->min[axis], field->per_mm[axis], 0.5f);
        beyond |= field->points[axis] > 1 && (place < 0 || place > (float)(int32_t)field->points[axis]);
    }
    return beyond;
}

TRK_INLINE void sense_field(const trk_geometry *g, track_flight *flight)
{
    trk_helix *h = &flight->state.helix;
    const field_pull pull = pull_at(g, h, 0);
    h->bend = pull.bend;
    flight->rise = pull.lift * h->q_over_pt;
    flight->left_field |= flight->has_momentum && is_beyond_field(g, h->position);
}

/* The next step's transverse path, given how much seems to be left. Neither has a sign. */
TRK_INLINE float next_step(const track_flight *flight, float rest)
{
    const float longest = 100;                             /* mm of flight */
    const float widest_turn = 0.15f, widest_rise = 0.004f; /* radians of phi, and about the change of log(pT) */
    const float of_radius = 0.25f, near_beam = 4; /* material is found on a chord in r-z; the second is in mm */
    const float short_by = 0.02f;                 /* of the rest: to come back would cross material again */
    const trk_helix *h = &flight->state.helix;
    const float sin_theta = 1 / norm2(1, h->slope);
    const float steps_a_mm =
        most(fabsf(helix_curvature(h)) / widest_turn, fabsf(flight->rise) * sin_theta / widest_rise);
    const float allowed =
        least(1 / most(steps_a_mm, 1 / (longest * sin_theta)), most(of_radius * vec3_perp(h->position), near_beam));
    return least(rest - most(short_by * rest, 0.25f * ARRIVAL_DISTANCE * sin_theta), allowed);
}

TRK_INLINE trk_outcome fly_to(const trk_geometry *g, const propagation_target *target, track_flight *flight)
{
    const float longest_flight = 50e3f, most_turn = 10 * 2 * TRK_PI; /* mm and radians */
    const int most_steps = 4000; /* several times what those two take, unless the field keeps changing pT */
    const trk_helix *h = &flight->state.helix;
    flight->searched = h->position;
    for (int step = 0; step < most_steps && fabsf(flight->path) < longest_flight && flight->turn < most_turn; step++) {
        sense_field(g, flight);
        const float rest = path_to_target(g, target, h, flight->rise);
        if (fabsf(rest) * norm2(1, h->slope) <= ARRIVAL_DISTANCE) {
            take_last_step(flight, rest);
            return flight->left_field ? TRK_REACHED_BEYOND_FIELD : TRK_REACHED;
        }
        const float length = next_step(flight, fabsf(rest));
        if (!take_step(g, flight, rest < 0 ? -length : length))
            return TRK_RANGED_OUT;
    }
    return TRK_MISSED;
}
