/* gpu/loopers/loopers.c: makes one track of the legs of a particle that loops in a TPC. */
#include "gpu/collect/collect.h"
#include "gpu/loopers/chains.h"
#include "gpu/loopers/links.h"
#include "gpu/step.h"

static const leg_sequels *list_sequels(const trk_batch *batch, const find_turns_args *found, trk_count guesses)
{
    trk_stream *stream = batch->stream;
    const trk_geometry *g = batch->geometry;
    const uint32_t bins = batch->plan.events * TURN_BINS;
    const sequels_args search = {
        .z_min = g->beam.spot.z - g->r_max,
        .z_bins_per_mm = TURN_Z_BINS / (2 * g->r_max),
        .turns = found->turns,
        .ends = found->ends,
        .bin_offset = ARENA_ZEROS(stream, uint32_t, bins + 1),
        .ranks = ARENA_NEW(stream, uint32_t, guesses.capacity),
        .binned = ARENA_NEW(stream, uint32_t, guesses.capacity),
        .sequels = ARENA_NEW(stream, leg_sequels, guesses.capacity),
        .limited = batch->limited,
    };
    launch_count_turn(stream, guesses, &search);
    stream_scan(stream, search.bin_offset, exactly(bins));
    launch_bin_turn(stream, guesses, &search);
    launch_find_sequels(stream, guesses, &search);
    return search.sequels;
}

static void link_in_rounds(const trk_batch *batch, const find_turns_args *found, trk_count ends, trk_count guesses,
                           const chains_args *chains)
{
    static const float least_gains[] = {12, 8, 5, 3, 1, 0, 0};
    trk_stream *stream = batch->stream;
    leg_links_args link = {
        found->turns, list_sequels(batch, found, guesses), found->ends, chains->chains, chains->bids, 0};
    launch_weigh_chain(stream, ends, chains);
    for (size_t round = 0; round < sizeof least_gains / sizeof *least_gains; round++) {
        link.least_gain = least_gains[round];
        launch_bid_for_leg(stream, guesses, &link);
        launch_link_legs(stream, ends, &link);
        launch_weigh_chain(stream, ends, chains);
    }
}

static void join_legs(const trk_batch *batch, batch_work *work)
{
    trk_stream *stream = batch->stream;
    const trk_count tracks = stored_tracks(batch, &work->store);
    open_later_legs(batch, &work->store);
    const size_t scratch = arena_save(stream);
    uint32_t *counts = ARENA_NEW(stream, uint32_t, 2);
    const trk_count ends = counted(&counts[0], 2 * tracks.capacity),
                    guesses = counted(&counts[1], CASES * ends.capacity);
    launch_count_ends(stream, exactly(1), &(count_ends_args){tracks.value, &counts[0], &counts[1]});
    const find_turns_args find = {
        .ckf = plain_ckf_space(batch, &work->measurements, (trk_grid){0}),
        .config = batch->config->automaton,
        .store = work->store,
        .ends = ARENA_NEW(stream, leg_end, ends.capacity),
        .turns = ARENA_NEW(stream, leg_turn, DIRECTIONS * (size_t)guesses.capacity),
    };
    launch_find_turns(stream, ends, &find);
    const chains_args chains = {
        .store = work->store,
        .ends = find.ends,
        .chains = ARENA_NEW(stream, chain_end, ends.capacity),
        .bids = ARENA_NEW(stream, uint64_t, ends.capacity),
        .places = ARENA_ONES(stream, leg_place, tracks.capacity),
        .hits_before = ARENA_ZEROS(stream, uint32_t, tracks.capacity + 1),
        .limited = batch->limited,
    };
    link_in_rounds(batch, &find, ends, guesses, &chains);
    launch_place_legs(stream, ends, &chains);
    stream_scan(stream, chains.hits_before, tracks);
    launch_move_leg(stream, tracks, &chains);
    arena_restore(stream, scratch);
}

static bool joins_legs(const trk_config *config)
{
    bool has_automaton = false;
    for (int pass = 0; pass < config->pass_count; pass++)
        has_automaton |= config->passes[pass].finder == TRK_FINDER_AUTOMATON;
    return has_automaton && config->automaton.join_legs;
}

const pipeline_step loopers_step = {.stage = TRK_STAGE_loopers, .enqueue = join_legs, .is_wanted = joins_legs};
