/* gpu/automaton/automaton.c: the cellular-automaton finder, for the pad rows of a TPC. */
#include "gpu/ambiguity/ambiguity.h"
#include "gpu/automaton/holes.h"
#include "gpu/automaton/merger.h"
#include "gpu/automaton/selector.h"
#include "gpu/automaton/starts.h"
#include "gpu/automaton/tracklet.h"
#include "gpu/finder.h"

enum { MAX_ROW_HITS = 224 }; /* which leaves room below MAX_TRACK_HITS for those of the extension */

enum { BUFFER_chains = FIRST_BUFFER(links) };

/* The seeds are the first points of each chain, and the points' links are handed on. */
static void link_points(const trk_batch *batch, finder_work *work)
{
    const search_space *space = &work->space;
    trk_stream *stream = batch->stream;
    const trk_count points = space->grid.count;
    const uint32_t capacity = batch->plan.capacity[BUFFER_chains], events = batch->plan.events;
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
    batch_require(batch, BUFFER_chains, stream_scan(stream, starts.starts_before, points));
    launch_list_start(stream, points, &starts);
    launch_offset_starts(stream, exactly(events + 1), &starts);
    arena_restore(stream, scratch);
    work->seeds = seeds;
    work->own = links;
}

static void grow_tracklets(const trk_batch *batch, finder_work *work)
{
    const trk_seeds *seeds = &work->seeds;
    const uint32_t stride = least_u32(cylinder_count(batch->geometry), MAX_ROW_HITS);
    const trk_candidates candidates = {
        .items = ARENA_NEW(batch->stream, trk_candidate, seeds->count.capacity),
        .hits = ARENA_NEW(batch->stream, uint32_t, (size_t)seeds->count.capacity * stride),
        .stride = stride,
        .count = seeds->count,
        .event_offset = seeds->event_offset,
    };
    const ckf_space ckf = ckf_space_of(batch, &work->space, &work->measurements);
    launch_grow_tracklet(batch->stream, seeds->count,
                         &(grow_tracklet_args){ckf, batch->config->automaton, work->own, *seeds, candidates});
    work->candidates = candidates;
}

/* Leaves the candidates that are kept with no measurement in common. */
static void select_tracklets(const trk_batch *batch, finder_work *work)
{
    const trk_candidates *candidates = &work->candidates;
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const ckf_space ckf = ckf_space_of(batch, &work->space, &work->measurements);
    const uint64_t *claims = ambiguity_claim(batch, candidates, work->measurements.count.capacity);
    launch_select_tracklet(stream, candidates->count,
                           &(select_tracklet_args){ckf, batch->config->automaton, *candidates, claims});

    const merger_args merger = {
        .ckf = ckf,
        .config = batch->config->automaton,
        .candidates = *candidates,
        .beginner = ARENA_ONES(stream, uint32_t, work->measurements.count.capacity),
        .sequel = ARENA_NEW(stream, uint32_t, candidates->count.capacity),
        .bids = ARENA_ZEROS(stream, uint64_t, candidates->count.capacity),
    };
    launch_mark_beginning(stream, candidates->count, &merger);
    launch_bid_for_sequel(stream, candidates->count, &merger);
    launch_join_pieces(stream, candidates->count, &merger);
    launch_count_holes(stream, candidates->count, &(count_holes_args){ckf, *candidates});
    arena_restore(stream, scratch);
}

static trk_status check_rows(const trk_geometry *g, const trk_config *config, trk_error *error)
{
    const int fewest_steps = 4; /* across the rows: three linked points, and a neighbour beyond each end */
    const trk_automaton_config *automaton = &config->automaton;
    const layer_range rows = cylinders_between(g, automaton->r_min, automaton->r_max);
    if (rows.end - rows.begin > fewest_steps * automaton->row_step)
        return TRK_OK;
    return trk_misuse(error,
                      "the automaton needs more than %d cylinder layers between automaton.r_min and "
                      "automaton.r_max, %g and %g mm%s",
                      fewest_steps * automaton->row_step, automaton->r_min, automaton->r_max,
                      g->gas_count == 0 ? NO_GAS_ADVICE : "");
}

const track_finder automaton_finder = {
    .enqueue = {link_points, grow_tracklets, select_tracklets},
    .check = check_rows,
    .buffers = {{BUFFER_chains, .a_cell = 0.03f, .a_gas_cell = 0.004f}},
};
