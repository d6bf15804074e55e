/* gpu/vertexing/open.h: a group finds the line of an event's tracks, and lays bins along it. */
#pragma once

#include "gpu/vertexing/line.h"
#include "gpu/vertexing/mixture.h"

typedef vertex_space open_event_args;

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
    const float bins_a_sigma = 10, coarsest = 3; /* usual sigmas */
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
    FOR_LANES (i, 0, event.track_count)
        tracks[i].event = index;
    event.line = find_line(&s->beam, tracks, event.track_count);
    event.usual_sigma = place_tracks(&s->beam, &event.line, tracks, event.track_count);
    lay_bins(tracks, &event);
    FOR_LANES (bin, 0, event.bin_count)
        s->bins[(size_t)index * SEED_BINS + bin] = 0;
    if (TRK_LANE == 0)
        s->events[index] = event;
}
TRK_EACH_GROUP(open_event, SHAPE_EVENT)
