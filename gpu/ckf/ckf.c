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
    work->seeds = seeding_run(batch, &work->space, &work->measurements, work->pass);
}

/* A batch of one event is wanted soon, so its seeds are spread over the whole GPU. Others are to take little of it. */
static void follow(const trk_batch *batch, const seed_jobs *jobs, trk_count count)
{
    enum { MOST_PARKINGS = 2 };
    const uint32_t warps_of_a_gpu = 1024;
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const bool is_alone = batch->plan.events == 1;
    const int parkings = is_alone || jobs->kinks ? 0 : MOST_PARKINGS;
    uint32_t *parked_counts = parkings > 0 ? ARENA_ZEROS(stream, uint32_t, MOST_PARKINGS) : NULL;
    follow_seeds_args args = {.jobs = *jobs, .count = count.value, .least_warps = is_alone ? warps_of_a_gpu : 1};
    uint32_t groups = most_u32(count.capacity, args.least_warps * WARP_SEEDS) / GROUP_SEEDS + 1;
    for (int parking = 0; parking < parkings; parking++) {
        args.parked = ARENA_NEW(stream, parked_seed, groups * (GROUP_SEEDS / PARKING_SHARE));
        args.parked_count = &parked_counts[parking];
        launch_follow_seeds(stream, exactly(groups), &args);
        args.resumed = args.parked;
        args.count = args.parked_count;
        groups = groups / PARKING_SHARE + 1;
    }
    args.parked = NULL;
    launch_follow_seeds(stream, exactly(groups), &args);
    arena_restore(stream, scratch);
}

static void follow_through_kinks(const trk_batch *batch, const search_space *space, seed_jobs jobs)
{
    trk_stream *stream = batch->stream;
    const uint32_t capacity = jobs.seeds.count.capacity;
    const trk_count stopped = counted(jobs.stopped_count, capacity);
    const kink_args search = {
        .space = *space,
        .stopped = jobs.stopped,
        .stopped_count = jobs.stopped_count,
        .guesses = jobs.trails,
        .stride = jobs.out.stride,
        .guesses_before = ARENA_NEW(stream, uint32_t, capacity + 1),
        .best = ARENA_ZEROS(stream, uint64_t, capacity),
        .kinks = ARENA_NEW(stream, trk_kink, capacity),
        .kink_count = ARENA_ZEROS(stream, uint32_t, 1),
    };
    launch_guess_kinks(stream, stopped, &search);
    launch_judge_kink(stream, counted(stream_scan(stream, search.guesses_before, stopped), INT32_MAX), &search);
    launch_list_kink(stream, stopped, &search);
    jobs.kinks = search.kinks;
    jobs.stopped = NULL;
    follow(batch, &jobs, counted(search.kink_count, capacity));
}

static void filter_seeds(const trk_batch *batch, finder_work *work)
{
    trk_stream *stream = batch->stream;
    const search_space *space = &work->space;
    const trk_seeds *seeds = &work->seeds;
    const uint32_t capacity = seeds->count.capacity, stride = hits_a_track(batch->geometry);
    work->candidates = (trk_candidates){
        .items = ARENA_NEW(stream, trk_candidate, capacity),
        .hits = ARENA_NEW(stream, uint32_t, (size_t)capacity * stride),
        .stride = stride,
        .count = seeds->count,
        .event_offset = seeds->event_offset,
    };
    const size_t scratch = arena_save(stream);
    uint32_t *stopped_count = ARENA_ZEROS(stream, uint32_t, 1);
    const start_seed_args start = {*space, *seeds, ARENA_NEW(stream, seed_start, capacity), work->candidates.items,
                                   order_open(stream, seeds->count)};
    launch_start_seed(stream, seeds->count, &start);
    const seed_jobs jobs = {
        .ckf = ckf_space_of(batch, space, &work->measurements),
        .seeds = *seeds,
        .starts = start.starts,
        .order = order_close(stream, &start.order, seeds->count),
        .trails = ARENA_NEW(stream, uint32_t, (size_t)capacity * stride),
        .stopped = space->pass.kink_pt > 0 ? ARENA_NEW(stream, stopped_track, capacity) : NULL,
        .stopped_count = stopped_count,
        .out = work->candidates,
    };
    follow(batch, &jobs, seeds->count);
    if (jobs.stopped)
        follow_through_kinks(batch, space, jobs);
    arena_restore(stream, scratch);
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
