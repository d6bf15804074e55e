/* gpu/vertexing/open.h: a group takes an event's fitted tracks, finds their line, and lays bins along it. */
#pragma once

#include "gpu/math/covariance.h"
#include "gpu/vertexing/line.h"
#include "gpu/vertexing/mixture.h"

typedef vertex_space open_event_args;

/* Such a track's errors rest on a wrong momentum, and its pT could make any vertex the first. */
TRK_INLINE bool momentum_is_unknown(float q_over_p, float variance, float sin_theta)
{
    const float merely_stiff = 0.01f; /* an error of q/pT, 1/GeV */
    return variance > most(square(q_over_p), square(merely_stiff * sin_theta));
}

TRK_INLINE vertex_track take_track(const vertex_space *s, uint32_t event, size_t row)
{
    const float farthest = 30, coarsest = 100, steepest = 1e3f; /* mm from the beam line; mm; dz/ds */
    const float *p = s->out.tracks_parameters + row * PAR_COUNT, *c = s->out.tracks_covariance + row * TRIANGLE_SIZE;
    const float sin_theta = trk_sin(p[3]), floor = square(s->config.track_error);
    vertex_track track = {p[0],
                          p[1],
                          trk_cos(p[2]),
                          trk_sin(p[2]),
                          trk_cos(p[3]) / sin_theta,
                          c[0] + floor,
                          c[1],
                          c[2] + floor / square(sin_theta),
                          0,
                          0,
                          event,
                          false};
    const bool is_usable = fabsf(track.d0) < farthest && fabsf(track.z0 - s->beam.spot.z) < s->reach &&
                           fabsf(track.slope) < steepest && track.d0_variance + track.z0_variance < square(coarsest) &&
                           square(track.covariance) < 0.999f * track.d0_variance * track.z0_variance &&
                           !momentum_is_unknown(p[4], c[TRIANGLE_SIZE - 1], sin_theta);
    track.sigma = is_usable ? sqrtf(track.z0_variance) : 0;
    return track;
}

/* False if it is too far from the line to be searched. */
TRK_INLINE bool place_on_line(const beam_line *beam, const collision_line *line, vertex_track *track)
{
    const float searched = 3, assigned = 5; /* sigmas */
    const track_planes planes = planes_of(track, line->spread);
    const vec3 point = on_line(beam, line, track->z0);
    const float sigma = 1 / planes.normal[1].z, miss = fabsf(plane_pull(&planes, 0, point));
    track->z = fmaf(plane_pull(&planes, 1, point), sigma, point.z);
    track->sigma = miss < assigned ? sigma : 0;
    track->is_searched = miss < searched;
    return track->is_searched;
}

/* The geometric mean of the errors of the tracks that meet the line; 0 if there are too few. */
TRK_INLINE float place_tracks(const beam_line *beam, const collision_line *line, vertex_track *tracks, uint32_t count)
{
    const int32_t coarsely = 1 << 18, one = (int32_t)float_bits(1); /* a float's bits are roughly its logarithm */
    int32_t placed = 0, logs = 0;
    FOR_LANES (i, 0, count)
        if (tracks[i].sigma > 0 && place_on_line(beam, line, &tracks[i])) {
            placed++;
            logs += ((int32_t)float_bits(tracks[i].sigma) - one) / coarsely;
        }
    placed = group_sum(placed);
    logs = group_sum(logs);
    return placed < FEWEST_VERTEX_TRACKS ? 0 : bits_float((uint32_t)(one + logs / placed * coarsely));
}

/* Coarse tracks tell little of z and meet many vertices, so the search leaves them out. */
TRK_INLINE void lay_bins(vertex_track *tracks, vertex_event *event)
{
    const float bins_a_sigma = 10, coarsest = 6; /* usual sigmas */
    TRK_SHARED uint32_t lowest, highest;
    if (TRK_LANE == 0) {
        lowest = UINT32_MAX;
        highest = 0;
    }
    group_barrier(); /* they are set before any lane changes them */
    uint32_t own_lowest = UINT32_MAX, own_highest = 0;
    FOR_LANES (i, 0, event->track_count) {
        tracks[i].is_searched &= tracks[i].sigma < coarsest * event->usual_sigma;
        if (tracks[i].is_searched) {
            own_lowest = least_u32(own_lowest, ordered_bits(tracks[i].z));
            own_highest = most_u32(own_highest, ordered_bits(tracks[i].z));
        }
    }
    atomic_min(&lowest, own_lowest);
    atomic_max(&highest, own_highest);
    group_barrier(); /* all lanes have */
    if (lowest > highest)
        return;
    event->lowest_z = unordered_bits(lowest);
    const float length = unordered_bits(highest) - event->lowest_z;
    event->bin_width = most(event->usual_sigma / bins_a_sigma, length / (SEED_BINS - 2));
    event->bin_count = bin_of(length / event->bin_width + 1, SEED_BINS) + 1;
}

TRK_KERNEL void open_event(const vertex_space *s, uint32_t index)
{
    vertex_event event;
    memset(&event, 0, sizeof event);
    uint32_t earlier = 0;
    FOR_LANES (before, 0, index)
        earlier += s->out.events_track_count[before];
    group_sum_before(earlier, &event.first);
    event.track_count = s->out.events_track_count[index];
    vertex_track *tracks = s->tracks + event.first;
    FOR_LANES (i, 0, event.track_count) {
        tracks[i] = take_track(s, index, event.first + i);
        s->out.tracks_vertex[event.first + i] = TRK_NONE;
    }
    group_barrier(); /* the line's samples are other lanes' tracks */
    event.line = find_line(&s->beam, tracks, event.track_count);
    event.usual_sigma = place_tracks(&s->beam, &event.line, tracks, event.track_count);
    lay_bins(tracks, &event);
    FOR_LANES (bin, 0, event.bin_count)
        s->bins[(size_t)index * SEED_BINS + bin] = 0;
    if (TRK_LANE == 0)
        s->events[index] = event;
}
TRK_EACH_GROUP(open_event, SHAPE_EVENT)
