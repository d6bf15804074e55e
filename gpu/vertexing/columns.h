/* gpu/vertexing/columns.h: ranks each event's vertices, writes them, and adds them to the run's beam spot. */
#pragma once

#include "gpu/runtime/group_sum.h"
#include "gpu/vertexing/beam_sums.h"

typedef vertex_space count_vertices_args, write_vertices_args;

TRK_INLINE bool is_kept(const vertex_sums *sums)
{
    return sums->own_tracks >= FEWEST_VERTEX_TRACKS;
}

TRK_KERNEL void count_vertices(const vertex_space *s, uint32_t index)
{
    const vertex_event *event = &s->events[index];
    uint32_t own = 0, all;
    FOR_LANES (k, 0, event->vertex_count)
        own += is_kept(&s->sums[event->first + k]);
    group_sum_before(own, &all);
    if (TRK_LANE == 0)
        s->kept_before[index] = all;
}
TRK_EACH_GROUP(count_vertices, SHAPE_TILE)

/* The tracks' chi-square was summed before the last step, which changes it as their equations say. */
TRK_INLINE float chi2_after(const vertex_sums *sums, vec3 step)
{
    const float d[3] = {step.x, step.y, step.z};
    float chi2 = real_of(sums->chi2);
    for (int i = 0; i < 3; i++) {
        chi2 -= 2 * d[i] * real_of(sums->pull[i]);
        for (int j = 0; j <= i; j++)
            chi2 += (i == j ? 1.f : 2.f) * d[i] * d[j] * real_of(sums->information[i * (i + 1) / 2 + j]);
    }
    return most(chi2, 0);
}

TRK_INLINE void write_vertex(const vertex_space *s, const vertex_event *event, uint32_t k, size_t row)
{
    const vertex_sums *sums = &s->sums[event->first + k];
    const vec3 from = s->vertices[event->first + k].position;
    const vertex_prior prior = final_prior(s, event, from.z);
    const vertex_fit fit = solve_vertex(sums, from, prior);
    const vec3 p = vec3_step(fit.position, 1, vec3_of(s->beam.spot.x, s->beam.spot.y, 0)),
               aside = vec3_sub(fit.position, prior.centre);
    const float position[3] = {p.x, p.y, p.z};
    const bool constrained = is_constrained(s, event);
    copy_floats(s->out.vertices_position, row, position, 3);
    copy_floats(s->out.vertices_covariance, row, fit.covariance, 6);
    s->out.vertices_chi2[row] = chi2_after(sums, vec3_sub(fit.position, from)) +
                                (constrained ? square(aside.x / prior.sigma[0]) + square(aside.y / prior.sigma[1]) : 0);
    s->out.vertices_ndf[row] = fmaf(2, real_of(sums->own_weight), constrained ? -1 : -3);
    add_to_beam_spot(s, event, sums, from);
}

/* A group for each event. */
TRK_KERNEL void write_vertices(const vertex_space *s, uint32_t index)
{
    const vertex_event event = s->events[index];
    const vertex_sums *sums = s->sums + event.first;
    uint32_t *ranks = s->bins + (size_t)index * SEED_BINS; /* there are fewer vertices than bins */
    FOR_LANES (k, 0, event.vertex_count) {
        uint32_t rank = 0;
        for (uint32_t other = 0; other < event.vertex_count; other++)
            rank += is_kept(&sums[other]) & (sums[other].pt2 + (other < k) > sums[k].pt2);
        ranks[k] = is_kept(&sums[k]) ? rank : TRK_NONE;
        if (is_kept(&sums[k]))
            write_vertex(s, &event, k, s->kept_before[index] + rank);
    }
    group_barrier(); /* tracks read other lanes' ranks */
    FOR_LANES (row, event.first, event.first + event.track_count) {
        const uint32_t k = s->out.tracks_vertex[row], rank = k == TRK_NONE ? TRK_NONE : ranks[k];
        s->out.tracks_vertex[row] = rank;
        if (rank == TRK_NONE)
            s->out.tracks_vertex_weight[row] = 0;
    }
}
TRK_EACH_GROUP(write_vertices, SHAPE_EVENT)
