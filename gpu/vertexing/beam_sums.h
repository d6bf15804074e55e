/* gpu/vertexing/beam_sums.h: adds a vertex to the sums from which model/beam.h measures the beam spot. */
#pragma once

#include "gpu/vertexing/solve.h"

TRK_INLINE int64_t rounded(float value)
{
    return (int64_t)rintf(value);
}

/* It is fitted without the beam. A coarse vertex would tell more of its errors than of the beam's width. */
TRK_INLINE void add_to_beam_spot(const vertex_space *s, const vertex_event *event, const vertex_sums *sums, vec3 from)
{
    int64_t *run = s->tally->sums;
    atomic_tally(&run[RUN_vertices], 1);
    atomic_tally(&run[RUN_constrained_vertices], is_constrained(s, event));
    atomic_add64(&run[RUN_vertex_z_chi2], rounded(TRK_SUM_STEPS * square((from.z - s->beam.spot.z) / s->beam.length)));
    const float full_weight = 256, precise = event->usual_sigma / 12;
    const vertex_fit fit = solve_vertex(sums, from, no_constraint(s, event, from.z));
    const float coarseness = (fit.covariance[0] + fit.covariance[2]) / (2 * square(precise));
    const int64_t weight = rounded(full_weight / square(1 + coarseness));
    if (weight == 0)
        return;
    const int64_t x = rounded(fit.position.x * TRK_STEPS_ACROSS), y = rounded(fit.position.y * TRK_STEPS_ACROSS);
    const int64_t z = rounded((fit.position.z - s->beam.spot.z) * TRK_STEPS_ALONG);
    atomic_add64(&run[RUN_beam_vertices], 1);
    atomic_add64(&run[RUN_vertex_weight], weight);
    atomic_add64(&run[RUN_vertex_weight_squares], weight * weight);
    atomic_add64(&run[RUN_vertex_x], weight * x);
    atomic_add64(&run[RUN_vertex_y], weight * y);
    atomic_add64(&run[RUN_vertex_z], weight * z);
    atomic_add64(&run[RUN_vertex_x_x], weight * x * x);
    atomic_add64(&run[RUN_vertex_y_y], weight * y * y);
    atomic_add64(&run[RUN_vertex_z_z], weight * z * z);
    atomic_add64(&run[RUN_vertex_x_z], weight * x * z);
    atomic_add64(&run[RUN_vertex_y_z], weight * y * z);
    atomic_add64(&run[RUN_vertex_x_variance], weight * rounded(fit.covariance[0] * square(TRK_STEPS_ACROSS)));
    atomic_add64(&run[RUN_vertex_y_variance], weight * rounded(fit.covariance[2] * square(TRK_STEPS_ACROSS)));
}
