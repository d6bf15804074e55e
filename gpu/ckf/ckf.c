/* gpu/ckf/ckf.c: the finder for silicon: seeds, the combinatorial Kalman filter, and ambiguity resolution. */
#include "gpu/ambiguity/ambiguity.h"
#include "gpu/ckf/follow.h"
#include "gpu/finder.h"
#include "gpu/geometry/cylinders.h"
#include "gpu/seeding/seeding.h"

/* Enough for a looper's first turns, and for two hits on every cylinder. */
static uint32_t hits_a_track(const trk_geometry *g)
{
    const uint32_t fewest = 96; /* each costs every seed 8 bytes */
    return least_u32(most_u32(g->layer_counts.count + cylinder_count(g) + INWARD_ROOM, fewest), MAX_TRACK_HITS);
}

static void make_seeds(const trk_batch *batch, finder_work *work)
{
    work->seeds = seeding_run(batch, &work->space, work->pass);
}

static void filter_seeds(const trk_batch *batch, finder_work *work)
{
    trk_stream *stream = batch->stream;
    const search_space *space = &work->space;
    const trk_seeds *seeds = &work->seeds;
    const uint32_t capacity = seeds->count.capacity, stride = hits_a_track(batch->geometry);
    const trk_candidates candidates = {
        .items = ARENA_NEW(stream, trk_candidate, capacity),
        .hits = ARENA_NEW(stream, uint32_t, (size_t)capacity * stride),
        .stride = stride,
        .count = seeds->count,
        .event_offset = seeds->event_offset,
    };
    const size_t scratch = arena_save(stream);
    uint32_t *counters = ARENA_ZEROS(stream, uint32_t, 4);
    const trk_count groups = exactly(capacity / (SHAPE_QUEUE_MAX_THREADS / SPARSE_LANES) + 1);
    const order_seed_args ordering = {*space, *seeds, order_open(stream, seeds->count)};
    launch_order_seed(stream, seeds->count, &ordering);
    follow_seeds_args follow = {
        .ckf = ckf_space_of(batch, space, &work->measurements),
        .seeds = *seeds,
        .order = order_close(stream, &ordering.order, seeds->count),
        .count = seeds->count.value,
        .next = &counters[0],
        .trails = ARENA_NEW(stream, uint32_t, (size_t)capacity * stride),
        .stopped = space->pass.kink_pt > 0 ? ARENA_NEW(stream, stopped_track, capacity) : NULL,
        .stopped_count = &counters[1],
        .out = candidates,
    };
    launch_follow_seeds(stream, groups, &follow);

    if (space->pass.kink_pt > 0) {
        const trk_count stopped = counted(follow.stopped_count, capacity);
        const kink_args search = {
            .space = *space,
            .stopped = follow.stopped,
            .stopped_count = follow.stopped_count,
            .guesses = follow.trails,
            .stride = stride,
            .guesses_before = ARENA_NEW(stream, uint32_t, capacity + 1),
            .best = ARENA_ZEROS(stream, uint64_t, capacity),
            .kinks = ARENA_NEW(stream, trk_kink, capacity),
            .kink_count = &counters[2],
        };
        launch_guess_kinks(stream, stopped, &search);
        launch_judge_kink(stream, counted(stream_scan(stream, search.guesses_before, stopped), INT32_MAX), &search);
        launch_list_kink(stream, stopped, &search);
        follow.kinks = search.kinks;
        follow.count = search.kink_count;
        follow.next = &counters[3];
        follow.stopped = NULL;
        launch_follow_seeds(stream, groups, &follow);
    }
    arena_restore(stream, scratch);
    work->candidates = candidates;
}

static void resolve_ambiguities(const trk_batch *batch, finder_work *work)
{
    ambiguity_run(batch, &work->candidates, work->uses, work->measurements.count.capacity);
}

const track_finder ckf_finder = {
    .enqueue = {make_seeds, filter_seeds, resolve_ambiguities},
    .buffers = {{BUFFER_seeds, .a_cell = 0.03f, .a_gas_cell = 0.008f},
                {BUFFER_doublets, .a_cell = 0.8f},
                {BUFFER_triplets, .a_cell = 0.12f}},
};
