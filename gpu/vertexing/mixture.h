/* gpu/vertexing/mixture.h: the model. Each vertex gives tracks that miss it by their errors, with Student's tails, and
 * there are stray tracks besides. A track's weight in a vertex is that vertex's share of the density at the track. */
#pragma once

#include "gpu/vertexing/space.h"

#define TRACK_TAILS 14.f /* degrees of freedom, which `track_density` spells out */
#define TRACK_REACH 6.f  /* sigmas */

/* A track as two planes, scaled so that a point's distances from them are independent pulls. */
typedef struct {
    vec3 normal[2];
    float offset[2];
    float peak; /* its density along z */
} track_planes;

/* `blur` is an error of the point's x and y. */
TRK_INLINE track_planes planes_of(const vertex_track *t, float blur)
{
    const float d0_variance = fmaf(blur, blur, t->d0_variance), tilt = t->covariance / d0_variance;
    const float across = 1 / sqrtf(d0_variance);
    const float along = 1 / sqrtf(fmaf(-tilt, t->covariance, t->z0_variance + square(blur * t->slope)));
    const track_planes planes = {{vec3_of(-t->sin_phi * across, t->cos_phi * across, 0),
                                  vec3_of(fmaf(tilt, t->sin_phi, -t->slope * t->cos_phi) * along,
                                          fmaf(-tilt, t->cos_phi, -t->slope * t->sin_phi) * along, along)},
                                 {t->d0 * across, fmaf(-tilt, t->d0, t->z0) * along},
                                 along * (1 / TRK_ROOT_2PI)};
    return planes;
}

TRK_INLINE float plane_pull(const track_planes *planes, int k, vec3 point)
{
    return planes->offset[k] - vec3_dot(planes->normal[k], point);
}

TRK_INLINE float chi2_at(const track_planes *planes, vec3 point)
{
    return square(plane_pull(planes, 0, point)) + square(plane_pull(planes, 1, point));
}

/* How much of its information Student's distribution leaves a track. */
TRK_INLINE float trust_of(float chi2)
{
    return TRACK_TAILS / (TRACK_TAILS + chi2);
}

/* For each track that a vertex at the point gives: trust to the power (TRACK_TAILS + 2) / 2. */
TRK_INLINE float track_density(const track_planes *planes, vec3 point)
{
    return planes->peak * square(square(square(trust_of(chi2_at(planes, point)))));
}

TRK_INLINE float density_from(const track_planes *planes, const vertex_draft *vertex)
{
    return vertex->tracks * track_density(planes, vertex->position);
}

/* A track among the vertices within its reach. */
typedef struct {
    track_planes planes;
    const vertex_draft *vertices; /* of its event */
    uint32_t begin, end;
    float stray, highest, density; /* of stray tracks, of the likeliest vertex, and of all together */
} track_mixture;

TRK_INLINE track_mixture mixture_at(const round_args *a, const vertex_event *event, const vertex_track *track)
{
    const float strays = 0.02f, strays_a_track = 1e-5f; /* for each mm; and more for each of the event's tracks */
    const float reach = TRACK_REACH * track->sigma;
    track_mixture m;
    m.planes = planes_of(track, a->round.blur * event->line.spread);
    m.vertices = a->space.vertices + event->first;
    m.begin = vertex_above(m.vertices, event->vertex_count, track->z - reach);
    float halo = 0;
    m.density = m.highest = 0;
    for (m.end = m.begin; m.end < event->vertex_count; m.end++) {
        TRK_WHOLE(vertex_draft, vertex, &m.vertices[m.end]);
        if (!(vertex->position.z < track->z + reach))
            break;
        const float density = density_from(&m.planes, vertex);
        m.density += density;
        halo = density > m.highest ? vertex->halo : halo;
        m.highest = most(density, m.highest);
    }
    m.stray = fmaf(strays_a_track, (float)event->track_count, strays) + halo;
    m.density += m.stray;
    return m;
}

/* Whether a vertex and the next are near enough to be one. */
TRK_INLINE bool are_neighbours(const vertex_event *event, const vertex_draft *vertex)
{
    const float usual_sigmas = 4;
    return vertex[1].position.z - vertex[0].position.z < usual_sigmas * event->usual_sigma;
}

TRK_INLINE vertex_draft merged_with_next(const vertex_draft *vertex)
{
    const float share = vertex[0].z_variance / (vertex[0].z_variance + vertex[1].z_variance);
    vertex_draft both = vertex[0];
    both.position = vec3_step(both.position, share, vec3_sub(vertex[1].position, both.position));
    both.position.z = least(both.position.z, vertex[1].position.z); /* rounding must not break the order */
    both.tracks += vertex[1].tracks;
    both.z_variance = share * vertex[1].z_variance;
    return both;
}
