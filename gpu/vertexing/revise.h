/* gpu/vertexing/revise.h: a group changes an event's list of vertices by what a round has summed. The list stays in the
 * order of z. */
#pragma once

#include "gpu/vertexing/seeds.h"
#include "gpu/vertexing/solve.h"

typedef round_args revise_event_args;

/* Two vertices need more between them the larger they are, since real tails are never quite the model's. */
TRK_INLINE void judge_vertex(const vertex_space *s, const vertex_event *event, uint32_t k, vertex_draft *moved)
{
    const float gain_a_track = 0.01f;
    const vertex_draft *vertex = &s->vertices[event->first + k];
    const vertex_sums *sums = &s->sums[event->first + k];
    moved->margin = real_of(sums->loss_alone) - vertex->tracks - s->config.score_min;
    if (k + 1 == event->vertex_count || !are_neighbours(event, vertex))
        return;
    const float apart =
        real_of(sums->loss_merged) - fmaf(gain_a_track, vertex[0].tracks + vertex[1].tracks, s->config.score_min / 2);
    moved->merges = apart < moved->margin;
    moved->margin = least(apart, moved->margin);
}

/* The last rounds hold a vertex only loosely, so that its weights serve the beam spot's measurement too. */
TRK_INLINE vertex_prior prior_of_round(const round_args *a, const vertex_event *event, float z)
{
    const float loosely = 3;
    if (a->round.kind != ROUND_FITS)
        return prior_on_line(&a->space, event, z, event->line.spread);
    return is_constrained(&a->space, event) ? prior_on_line(&a->space, event, z, loosely * event->line.spread)
                                            : no_constraint(&a->space, event, z);
}

/* It stays nearer to its old place than its neighbours do, which keeps the order. */
TRK_INLINE vertex_draft moved_vertex(const round_args *a, const vertex_event *event, uint32_t k)
{
    const vertex_space *s = &a->space;
    const vertex_draft *vertex = &s->vertices[event->first + k];
    const vertex_sums *sums = &s->sums[event->first + k];
    const float z = vertex->position.z;
    const vertex_fit fit = solve_vertex(sums, vertex->position, prior_of_round(a, event, z));
    vertex_draft moved = {fit.position, real_of(sums->tracks), fit.covariance[5], 0, 0, false};
    /* From here on, a large vertex must not take all the doubtful tracks of a small neighbour. */
    const float usual_tracks = 10;
    if (a->round.kind == ROUND_FITS)
        moved.tracks = sqrtf(usual_tracks * moved.tracks);
    if (k > 0)
        moved.position.z = most(moved.position.z, (vertex[-1].position.z + z) / 2);
    if (k + 1 < event->vertex_count)
        moved.position.z = least(moved.position.z, (z + vertex[1].position.z) / 2);
    if (a->round.prunes)
        judge_vertex(s, event, k, &moved);
    return moved;
}

/* Of two neighbours only the weaker goes, since the other then gets its tracks. */
TRK_INLINE bool vertex_goes(const vertex_event *event, const vertex_draft *moved, uint32_t k)
{
    const vertex_draft *vertex = &moved[k];
    if (!(vertex->margin < 0))
        return false;
    if (k > 0 && (vertex[-1].merges || are_neighbours(event, vertex - 1)) && vertex[-1].margin <= vertex->margin)
        return false;
    return k + 1 == event->vertex_count ||
           !((vertex->merges || are_neighbours(event, vertex)) && vertex[1].margin < vertex->margin);
}

/* Returns how many are left. */
TRK_INLINE uint32_t move_vertices(const round_args *a, const vertex_event *event)
{
    vertex_draft *vertices = a->space.vertices + event->first, *moved = a->space.spare + event->first;
    const lane_share share = share_of_lane(event->vertex_count);
    for (uint32_t k = share.begin; k < share.end; k++)
        moved[k] = moved_vertex(a, event, k);
    group_barrier(); /* neighbours are read, and the old list is no more */
    uint32_t own = 0, all;
    for (uint32_t k = share.begin; k < share.end; k++)
        own += !vertex_goes(event, moved, k);
    for (uint32_t k = share.begin, place = group_sum_before(own, &all); k < share.end; k++)
        if (!vertex_goes(event, moved, k))
            vertices[place++] = k > 0 && moved[k - 1].merges && vertex_goes(event, moved, k - 1)
                                    ? merged_with_next(&moved[k - 1])
                                    : moved[k];
    return all;
}

/* Decays and scattering in nuclei spread a collision's stray tracks about evenly over the logarithm of the distance.
 * The more they are, the more often some meet by chance, so the halo grows faster than their number. */
TRK_INLINE void cast_halos(const vertex_space *s, const vertex_event *event)
{
    const float stray_share = 7e-4f, large = 50; /* for each factor e and side, at so many tracks */
    vertex_draft *vertices = s->vertices + event->first, *sources = s->spare + event->first;
    const lane_share share = share_of_lane(event->vertex_count);
    uint32_t own = 0, count;
    for (uint32_t k = share.begin; k < share.end; k++)
        own += vertices[k].tracks > large;
    for (uint32_t k = share.begin, place = group_sum_before(own, &count); k < share.end; k++)
        if (vertices[k].tracks > large) {
            sources[place] = vertices[k];
            sources[place++].halo = stray_share * vertices[k].tracks * sqrtf(vertices[k].tracks / large);
        }
    group_barrier(); /* each lane reads all the sources */
    for (vertex_draft *vertex = vertices + share.begin; vertex < vertices + share.end; vertex++) {
        const float z = vertex->position.z, tracks = vertex->tracks;
        float halo = 0;
        for (const vertex_draft *source = sources; source < sources + count; source++)
            halo += (source->tracks > tracks ? source->halo : 0) / (fabsf(source->position.z - z) + event->usual_sigma);
        vertex->halo = halo;
    }
}

TRK_KERNEL void revise_event(const round_args *a, uint32_t index)
{
    const vertex_space *s = &a->space;
    vertex_event event = s->events[index];
    event.vertex_count = a->round.kind == ROUND_SEEDS ? add_seeds(s, index, &event) : move_vertices(a, &event);
    group_barrier(); /* the new list is whole, and the sums and the event have been read */
    if (TRK_LANE == 0)
        s->events[index].vertex_count = event.vertex_count;
    int64_t *words = (int64_t *)&s->sums[event.first];
    FOR_LANES (word, 0, event.vertex_count * (uint32_t)(sizeof *s->sums / sizeof *words))
        words[word] = 0;
    cast_halos(s, &event);
}
TRK_EACH_GROUP(revise_event, SHAPE_EVENT)
