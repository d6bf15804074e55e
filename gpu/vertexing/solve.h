/* gpu/vertexing/solve.h: a vertex's step from its sums. Parallel tracks make the equations too ill for floats. */
#pragma once

#include "gpu/vertexing/space.h"

/* What is known of a vertex's x and y beforehand. Of z, nothing is. */
typedef struct {
    vec3 centre;
    float sigma[2];
} vertex_prior;

typedef struct {
    vec3 position;
    float covariance[6];
} vertex_fit;

TRK_INLINE vertex_prior prior_on_line(const vertex_space *s, const vertex_event *event, float z, float sigma)
{
    const vertex_prior prior = {on_line(&s->beam, &event->line, z), {sigma, sigma}};
    return prior;
}

TRK_INLINE vertex_prior no_constraint(const vertex_space *s, const vertex_event *event, float z)
{
    const float anywhere = 10; /* mm: only keeps a vertex of parallel tracks finite */
    return prior_on_line(s, event, z, anywhere);
}

TRK_INLINE bool is_constrained(const vertex_space *s, const vertex_event *event)
{
    return s->config.beam_constraint && event->line.is_as_declared;
}

TRK_INLINE vertex_prior final_prior(const vertex_space *s, const vertex_event *event, float z)
{
    const collision_line declared = {0, 0, 0, true};
    const vertex_prior beam = {on_line(&s->beam, &declared, z),
                               {most(s->beam.sigma[0], TRK_TINY_LENGTH), most(s->beam.sigma[1], TRK_TINY_LENGTH)}};
    return is_constrained(s, event) ? beam : no_constraint(s, event, z);
}

TRK_INLINE vertex_fit solve_vertex(const vertex_sums *sums, vec3 from, vertex_prior prior)
{
    const double step = 1 / SUM_STEPS, hold_x = 1 / square(prior.sigma[0]), hold_y = 1 / square(prior.sigma[1]);
    const int64_t *m = sums->information;
    /* The sums' terms were rounded, as floats and to steps, which must not make a variance negative. */
    const double diagonal_step = step * (1 + 1e-5), slack = 1e-4 + 20 * step * real_of(sums->tracks);
    const double xx = (double)m[0] * diagonal_step + slack + hold_x, yy = (double)m[2] * diagonal_step + slack + hold_y,
                 zz = (double)m[5] * diagonal_step + slack;
    const double xy = (double)m[1] * step, xz = (double)m[3] * step, yz = (double)m[4] * step;
    const double x = (double)sums->pull[0] * step + hold_x * (prior.centre.x - from.x),
                 y = (double)sums->pull[1] * step + hold_y * (prior.centre.y - from.y),
                 z = (double)sums->pull[2] * step;
    const double c[6] = {yy * zz - yz * yz, xz * yz - xy * zz, xx * zz - xz * xz,
                         xy * yz - xz * yy, xy * xz - xx * yz, xx * yy - xy * xy};
    const double inverse = 1 / (xx * c[0] + xy * c[1] + xz * c[3]);
    vertex_fit fit;
    fit.position = vec3_of(from.x + (float)(inverse * (c[0] * x + c[1] * y + c[3] * z)),
                           from.y + (float)(inverse * (c[1] * x + c[2] * y + c[4] * z)),
                           from.z + (float)(inverse * (c[3] * x + c[4] * y + c[5] * z)));
    TRK_UNROLL
    for (int k = 0; k < 6; k++)
        fit.covariance[k] = (float)(inverse * c[k]);
    return fit;
}
