/* gpu/vertexing/weigh.h: each track adds itself, with its weights, to the sums of the vertices within its reach. */
#pragma once

#include "gpu/math/helix.h"
#include "gpu/vertexing/mixture.h"

typedef round_args weigh_track_args;

TRK_INLINE void add_equations(vertex_sums *sums, const track_planes *planes, vec3 point, float weight)
{
    const float pulls[2] = {plane_pull(planes, 0, point), plane_pull(planes, 1, point)};
    const float scale = weight * (TRACK_TAILS + 2) / TRACK_TAILS * trust_of(square(pulls[0]) + square(pulls[1]));
    const vec3 *n = planes->normal;
    const float rows[3][2] = {{n[0].x, n[1].x}, {n[0].y, n[1].y}, {n[0].z, n[1].z}};
    TRK_UNROLL
    for (int i = 0; i < 3; i++) {
        add_real(&sums->pull[i], scale * fmaf(rows[i][0], pulls[0], rows[i][1] * pulls[1]));
        TRK_UNROLL
        for (int j = 0; j <= i; j++)
            add_real(&sums->information[i * (i + 1) / 2 + j],
                     scale * fmaf(rows[i][0], rows[j][0], rows[i][1] * rows[j][1]));
    }
}

TRK_INLINE void add_loss(int64_t *sum, const track_mixture *mixture, float removed, float added)
{
    add_real(sum, trk_log(mixture->density / (most(mixture->density - removed, mixture->stray) + added)));
}

TRK_INLINE void add_losses(vertex_sums *sums, const vertex_event *event, const track_mixture *m)
{
    for (uint32_t k = m->begin > 0 ? m->begin - 1 : 0; k < m->end; k++) {
        const float own = k < m->begin ? 0 : density_from(&m->planes, &m->vertices[k]);
        add_loss(&sums[k].loss_alone, m, own, 0);
        if (k + 1 == event->vertex_count || !are_neighbours(event, &m->vertices[k]))
            continue;
        const vertex_draft both = merged_with_next(&m->vertices[k]);
        const float next = k + 1 < m->end ? density_from(&m->planes, &m->vertices[k + 1]) : 0;
        add_loss(&sums[k].loss_merged, m, own + next, density_from(&m->planes, &both));
    }
}

/* Without a field, all tracks count alike. */
TRK_INLINE float pt2_of(const float parameters[PAR_COUNT])
{
    const float highest = 1e3f; /* GeV, to keep the sum in range */
    return is_finite(parameters[4]) ? square(least(fabsf(trk_sin(parameters[3]) / parameters[4]), highest)) : 1;
}

TRK_INLINE void assign_track(const vertex_space *s, uint32_t row, uint32_t vertex, vertex_sums *sums, float weight,
                             float chi2)
{
    s->out.tracks_vertex[row] = vertex;
    s->out.tracks_vertex_weight[row] = weight;
    atomic_add64(&sums->own_tracks, 1);
    add_real(&sums->own_weight, weight);
    add_real(&sums->chi2, weight * chi2);
    add_real(&sums->pt2, pt2_of(s->out.tracks_parameters + (size_t)row * PAR_COUNT));
}

TRK_KERNEL void weigh_track(const round_args *a, uint32_t row)
{
    const float least_weight = 0.15f; /* below it, a track would only pull a vertex towards its own */
    const vertex_track track = a->space.tracks[row];
    const vertex_event event = a->space.events[track.event];
    const bool assigns = a->round.kind == ROUND_ASSIGNS;
    if (assigns ? track.sigma == 0 : !track.is_searched)
        return;
    const track_mixture mixture = mixture_at(a, &event, &track);
    vertex_sums *sums = a->space.sums + event.first;
    for (uint32_t k = mixture.begin; k < mixture.end; k++) {
        const vec3 point = mixture.vertices[k].position;
        const float weight = density_from(&mixture.planes, &mixture.vertices[k]) / mixture.density;
        if (weight < least_weight)
            continue;
        add_real(&sums[k].tracks, weight);
        add_equations(&sums[k], &mixture.planes, point, weight);
        if (assigns && 2 * weight > 1)
            assign_track(&a->space, row, k, &sums[k], weight, chi2_at(&mixture.planes, point));
    }
    if (a->round.prunes)
        add_losses(sums, &event, &mixture);
}
TRK_EACH(weigh_track, SHAPE_SEARCH)
