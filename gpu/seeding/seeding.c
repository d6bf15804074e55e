#include "gpu/seeding/seeding.h"

#include "gpu/seeding/select.h"
#include "gpu/seeding/settle.h"
#include "gpu/spacepoints/spacepoints.h"

static trk_seeds find_seeds(const trk_batch *batch, const search_space *space, stereo_points stereo, int pass)
{
    trk_stream *stream = batch->stream;
    const trk_count points = space->grid.count;
    const uint32_t *capacity = batch->plan.capacity, events = batch->plan.events;
    trk_seeds seeds = {.items = ARENA_NEW(stream, trk_seed, capacity[BUFFER_seeds]),
                       .event_offset = ARENA_NEW(stream, uint32_t, events + 1)};
    seeds.count = counted(seeds.event_offset + events, capacity[BUFFER_seeds]);

    const size_t scratch = arena_save(stream);
    uint32_t *words = ARENA_ZEROS(stream, uint32_t, 4);
    const seeding_args found = {
        .space = *space,
        .stereo = stereo,
        .partners = batch->geometry->partners + (size_t)pass * batch->geometry->row_count * MAX_PARTNERS,
        .doublets = ARENA_NEW(stream, trk_doublet, capacity[BUFFER_doublets]),
        .triplets = ARENA_NEW(stream, trk_triplet, capacity[BUFFER_triplets]),
        .doublet_queue = {words, capacity[BUFFER_doublets]},
        .triplet_queue = {words + 1, capacity[BUFFER_triplets]},
        .first_unqueued = ARENA_NEW(stream, uint32_t, points.capacity),
        .unqueued_groups = words + 3,
        .best_inner = ARENA_ZEROS(stream, uint64_t, points.capacity),
        .seed_count = ARENA_ZEROS(stream, uint32_t, points.capacity + 1),
    };
    const trk_count doublets = counted(found.doublet_queue.wished, found.doublet_queue.capacity);
    const trk_count triplets = counted(found.triplet_queue.wished, found.triplet_queue.capacity);
    const uint32_t groups = points.capacity / GROUP_POINTS + 1;
    const bool is_stereo = batch->geometry->stereo_passes >> pass & 1;
    launch_find_doublets(stream, exactly(groups), &found);
    if (is_stereo)
        launch_find_stereo_triplet(stream, doublets, &found);
    else
        launch_find_triplet(stream, doublets, &found);
    launch_try_unqueued(stream, counted(found.unqueued_groups, groups), &found);
    if (is_stereo)
        launch_bid_stereo_triplet(stream, triplets, &found);
    else
        launch_bid_triplet(stream, triplets, &found);

    const select_args select = {
        .found = found,
        .events = events,
        .wished = batch->control->wished,
        .unrecorded = words + 2,
        .best_second = ARENA_ZEROS(stream, uint64_t, points.capacity),
        .seed_of = ARENA_NEW(stream, trk_seed, points.capacity),
        .chosen_before = found.seed_count,
        .is_chosen = ARENA_NEW(stream, bool, points.capacity),
        .out = seeds,
    };
    launch_close_queues(stream, exactly(1), &select);
    launch_store_winner(stream, triplets, &select);
    launch_remake_winner(stream, counted(select.unrecorded, points.capacity), &select);
    launch_choose_seed(stream, points, &select);
    batch_require(batch, BUFFER_seeds, stream_scan(stream, select.chosen_before, points));
    launch_list_seed(stream, points, &select);
    if (space->pass.seed_hits == 3 && (batch->geometry->has_strips || is_stereo))
        launch_list_pairs(stream, points, &select);
    launch_offset_seeds(stream, exactly(events + 1), &select);
    arena_restore(stream, scratch);
    return seeds;
}

trk_seeds seeding_run(const trk_batch *batch, search_space *space, const trk_measurements *measurements, int pass)
{
    stereo_points stereo = {0};
    if (!(batch->geometry->stereo_passes >> pass & 1))
        return find_seeds(batch, space, stereo, pass);
    trk_stream *stream = batch->stream;
    search_space paired = *space;
    paired.grid = spacepoints_pair_strips(batch, space, measurements, &stereo);
    const trk_seeds seeds = find_seeds(batch, &paired, stereo, pass);
    const size_t room = space->grid.count.capacity + (size_t)SETTLED_POINTS * seeds.count.capacity;
    const settle_args settle = {space->grid, paired.grid, stereo.points, seeds, ARENA_NEW(stream, trk_point, room)};
    launch_copy_point(stream, space->grid.count, &settle);
    launch_settle_seed(stream, seeds.count, &settle);
    space->grid.points = settle.points;
    return seeds;
}
