/* gpu/vertexing/seeds.h: new vertices. Each bin along the line sums the log-likelihood that a small vertex there would
 * add to the vertices so far, and the peaks become vertices. */
#pragma once

#include "gpu/runtime/group_sum.h"
#include "gpu/vertexing/mixture.h"

#define SEED_TRACKS 3.f

typedef round_args score_bins_args;

/* For each unit of log-likelihood, so that no bin overflows. */
TRK_INLINE float bin_steps(const vertex_event *event)
{
    return 0x1p27f / most((float)event->track_count, 0x1p13f);
}

TRK_INLINE vec3 bin_point(const vertex_space *s, const vertex_event *event, uint32_t bin)
{
    return on_line(&s->beam, &event->line, fmaf((float)(int32_t)bin, event->bin_width, event->lowest_z));
}

/* A group for each track. */
TRK_KERNEL void score_bins(const round_args *a, uint32_t row)
{
    const float sigmas = 4;
    TRK_WHOLE(vertex_track, track, &a->space.tracks[row]);
    if (!track->is_searched)
        return;
    const vertex_event event = a->space.events[track->event];
    const track_mixture mixture = mixture_at(a, &event, track);
    const float centre = (track->z - event.lowest_z) / event.bin_width, half = sigmas * track->sigma / event.bin_width;
    const float scale = SEED_TRACKS / mixture.density, steps = bin_steps(&event);
    /* Taking off what is left at the window's ends avoids steps, which would be peaks. */
    const float rest =
        track_density(&mixture.planes, on_line(&a->space.beam, &event.line, fmaf(sigmas, track->sigma, track->z)));
    uint32_t *bins = a->space.bins + (size_t)track->event * SEED_BINS;
    const uint32_t begin = bin_of(centre - half + 1, event.bin_count), end = bin_of(centre + half, event.bin_count) + 1;
    TRK_VECTOR
    FOR_LANES (bin, begin, end) {
        const float density = most(track_density(&mixture.planes, bin_point(&a->space, &event, bin)) - rest, 0);
        atomic_add(&bins[bin], (uint32_t)(int32_t)(steps * rough_log(fmaf(scale, density, 1))));
    }
}
TRK_EACH_GROUP(score_bins, SHAPE_SWEEP)

TRK_INLINE bool is_peak(const uint32_t *bins, uint32_t count, uint32_t bin, uint32_t lowest)
{
    enum { APART = 2 }; /* bins */
    bool highest = bins[bin] > lowest;
    for (uint32_t step = 1; step <= APART && highest; step++)
        highest =
            (bin < step || bins[bin - step] < bins[bin]) && (bin + step >= count || bins[bin + step] <= bins[bin]);
    return highest;
}

/* Lists the peaks, and empties the bins. There is room for as many vertices as tracks, twice what can be kept. */
TRK_INLINE uint32_t list_seeds(const vertex_space *s, uint32_t index, const vertex_event *event, vertex_draft *seeds)
{
    const float least_gain = 1;
    const uint32_t lowest = (uint32_t)((SEED_TRACKS + least_gain) * bin_steps(event));
    const uint32_t room = least_u32(event->track_count, SEED_BINS) - event->vertex_count;
    const lane_share share = share_of_lane(event->bin_count);
    uint32_t *bins = s->bins + (size_t)index * SEED_BINS, own = 0, all;
    for (uint32_t bin = share.begin; bin < share.end; bin++)
        own += is_peak(bins, event->bin_count, bin, lowest);
    uint32_t place = group_sum_before(own, &all);
    for (uint32_t bin = share.begin, end = least_u32(place + own, room); place < end; bin++)
        if (is_peak(bins, event->bin_count, bin, lowest)) {
            const vertex_draft seed = {bin_point(s, event, bin), SEED_TRACKS, square(event->usual_sigma), 0, 0, false};
            seeds[place++] = seed;
        }
    group_barrier(); /* peaks were judged by other lanes' bins */
    FOR_LANES (bin, 0, event->bin_count)
        bins[bin] = 0;
    return least_u32(all, room);
}

/* Merges the seeds into the event's vertices, and returns how many there then are. */
TRK_INLINE uint32_t add_seeds(const vertex_space *s, uint32_t index, const vertex_event *event)
{
    vertex_draft *vertices = s->vertices + event->first, *old = s->spare + event->first;
    vertex_draft *seeds = old + event->vertex_count;
    FOR_LANES (k, 0, event->vertex_count)
        old[k] = vertices[k];
    const uint32_t seed_count = list_seeds(s, index, event, seeds);
    FOR_LANES (k, 0, seed_count)
        vertices[k + vertex_above(old, event->vertex_count, seeds[k].position.z)] = seeds[k];
    FOR_LANES (k, 0, event->vertex_count) {
        uint32_t before = vertex_above(seeds, seed_count, old[k].position.z);
        while (before < seed_count && seeds[before].position.z == old[k].position.z)
            before++;
        vertices[k + before] = old[k];
    }
    return event->vertex_count + seed_count;
}
