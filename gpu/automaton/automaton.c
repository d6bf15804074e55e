#include "gpu/automaton/automaton.h"

#include "gpu/ambiguity/ambiguity.h"
#include "gpu/automaton/holes.h"
#include "gpu/automaton/merger.h"
#include "gpu/automaton/selector.h"
#include "gpu/automaton/starts.h"
#include "gpu/automaton/tracklet.h"

enum { MAX_ROW_HITS = 224 }; /* which leaves room below MAX_TRACK_HITS for those of the extension */

trk_chains automaton_link(const trk_batch *batch, const search_space *space)
{
    trk_stream *stream = batch->stream;
    const trk_count points = space->grid.count;
    const uint32_t capacity = batch->plan.capacity[BUFFER_seeds], events = batch->plan.events;
    point_links *links = ARENA_NEW(stream, point_links, points.capacity);
    trk_seeds seeds = {.items = ARENA_NEW(stream, trk_seed, capacity),
                       .event_offset = ARENA_NEW(stream, uint32_t, events + 1)};
    seeds.count = counted(seeds.event_offset + events, capacity);

    const size_t scratch = arena_save(stream);
    const links_args link = {*space, batch->config->automaton, ARENA_NEW(stream, point_links, points.capacity), links};
    launch_find_neighbours(stream, points, &link);
    launch_keep_mutual(stream, points, &link);

    const starts_args starts = {*space, links, ARENA_NEW(stream, uint32_t, points.capacity + 1), seeds};
    launch_flag_start(stream, points, &starts);
    batch_require(batch, BUFFER_seeds, stream_scan(stream, starts.starts_before, points));
    launch_list_start(stream, points, &starts);
    launch_offset_starts(stream, exactly(events + 1), &starts);
    arena_restore(stream, scratch);
    return (trk_chains){links, seeds};
}

trk_candidates automaton_follow(const trk_batch *batch, const search_space *space, const trk_measurements *measurements,
                                const trk_chains *chains)
{
    const trk_seeds *seeds = &chains->seeds;
    const uint32_t stride = least_u32(cylinder_count(batch->geometry), MAX_ROW_HITS);
    const trk_candidates candidates = {
        .items = ARENA_NEW(batch->stream, trk_candidate, seeds->count.capacity),
        .hits = ARENA_NEW(batch->stream, uint32_t, (size_t)seeds->count.capacity * stride),
        .stride = stride,
        .count = seeds->count,
        .event_offset = seeds->event_offset,
    };
    const ckf_space ckf = ckf_space_of(batch, space, measurements);
    launch_grow_tracklet(batch->stream, seeds->count,
                         &(grow_tracklet_args){ckf, batch->config->automaton, chains->links, *seeds, candidates});
    return candidates;
}

void automaton_select(const trk_batch *batch, const search_space *space, const trk_measurements *measurements,
                      const trk_candidates *candidates)
{
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const ckf_space ckf = ckf_space_of(batch, space, measurements);
    const uint64_t *claims = ambiguity_claim(batch, candidates, measurements->count.capacity);
    launch_select_tracklet(stream, candidates->count,
                           &(select_tracklet_args){ckf, batch->config->automaton, *candidates, claims});

    const merger_args merger = {
        .ckf = ckf,
        .config = batch->config->automaton,
        .candidates = *candidates,
        .beginner = ARENA_ONES(stream, uint32_t, measurements->count.capacity),
        .sequel = ARENA_NEW(stream, uint32_t, candidates->count.capacity),
        .bids = ARENA_ZEROS(stream, uint64_t, candidates->count.capacity),
    };
    launch_mark_beginning(stream, candidates->count, &merger);
    launch_bid_for_sequel(stream, candidates->count, &merger);
    launch_join_pieces(stream, candidates->count, &merger);
    launch_count_holes(stream, candidates->count, &(count_holes_args){ckf, *candidates});
    arena_restore(stream, scratch);
}
