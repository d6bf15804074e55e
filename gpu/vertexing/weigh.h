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

TRK_INLINE void add_merge_loss(vertex_sums *sums, const vertex_event *event, const track_mixture *m, uint32_t k)
{
    const vertex_draft *pair = &m->vertices[k];
    if (k + 1 == event->vertex_count || !are_neighbours(event, pair))
        return;
    const vertex_draft both = merged_with_next(pair);
    add_loss(&sums[k].loss_merged, m, density_from(&m->planes, pair) + density_from(&m->planes, pair + 1),
             density_from(&m->planes, &both));
}

/* Goes on to the first vertex from `*k` in which the track has a fair weight, and returns that; 0 at the end. With
 * less, it would only pull a vertex towards its own. */
TRK_INLINE float next_weight(const track_mixture *m, uint32_t *k)
{
    const float least_weight = 0.15f;
    if (m->highest < least_weight * m->density)
        return 0;
    float density = 0;
    while (*k < m->end && (density = density_from(&m->planes, &m->vertices[*k])) < least_weight * m->density)
        ++*k;
    return *k < m->end ? density / m->density : 0;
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
    TRK_WHOLE(vertex_track, track, &a->space.tracks[row]);
    const bool assigns = a->round.kind == ROUND_ASSIGNS;
    if (assigns ? track->sigma == 0 : !track->is_searched)
        return;
    const vertex_event event = a->space.events[track->event];
    const track_mixture mixture = mixture_at(a, &event, track);
    vertex_sums *sums = a->space.sums + event.first;
    uint32_t unpaired = 0; /* the first vertex whose merger with the next has yet to be weighed */
    float weight;
    for (uint32_t k = mixture.begin; (weight = next_weight(&mixture, &k)) > 0; k++) {
        const vec3 point = mixture.vertices[k].position;
        add_real(&sums[k].tracks, weight);
        add_equations(&sums[k], &mixture.planes, point, weight);
        if (assigns && 2 * weight > 1)
            assign_track(&a->space, row, k, &sums[k], weight, chi2_at(&mixture.planes, point));
        if (!a->round.prunes)
            continue;
        add_loss(&sums[k].loss_alone, &mixture, weight * mixture.density, 0);
        for (unpaired = k > unpaired ? k - 1 : k; unpaired <= k; unpaired++)
            add_merge_loss(sums, &event, &mixture, unpaired);
    }
}
TRK_EACH(weigh_track, SHAPE_SEARCH)
