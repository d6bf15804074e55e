#include "gpu/seeding/seeding.h"

#include "gpu/seeding/select.h"

trk_seeds seeding_run(const trk_batch *batch, const search_space *space, int pass)
{
    trk_stream *stream = batch->stream;
    const trk_count points = space->grid.count;
    const uint32_t *capacity = batch->plan.capacity, events = batch->plan.events;
    trk_seeds seeds = {.items = ARENA_NEW(stream, trk_seed, capacity[BUFFER_seeds]),
                       .event_offset = ARENA_NEW(stream, uint32_t, events + 1)};
    seeds.count = counted(seeds.event_offset + events, capacity[BUFFER_seeds]);

    const size_t scratch = arena_save(stream);
    const find_doublets_args pairs = {
        .space = *space,
        .partners = batch->geometry->partners + (size_t)pass * batch->geometry->row_count * MAX_PARTNERS,
        .doublets = ARENA_NEW(stream, trk_doublet, capacity[BUFFER_doublets]),
        .count = ARENA_ZEROS(stream, uint32_t, 1),
        .capacity = capacity[BUFFER_doublets],
    };
    launch_find_doublets(stream, points, &pairs);
    const trk_count doublets = batch_require(batch, BUFFER_doublets, pairs.count);

    const find_triplet_args thirds = {
        .space = *space,
        .doublets = pairs.doublets,
        .triplets = ARENA_NEW(stream, trk_triplet, capacity[BUFFER_triplets]),
        .count = ARENA_ZEROS(stream, uint32_t, 1),
        .capacity = capacity[BUFFER_triplets],
    };
    launch_find_triplet(stream, doublets, &thirds);
    const trk_count triplets = batch_require(batch, BUFFER_triplets, thirds.count);

    const select_args select = {
        .space = *space,
        .triplets = thirds.triplets,
        .events = events,
        .best_inner = ARENA_ZEROS(stream, uint64_t, points.capacity),
        .best_second = ARENA_ZEROS(stream, uint64_t, points.capacity),
        .seed_of = ARENA_NEW(stream, trk_seed, points.capacity),
        .chosen_before = ARENA_NEW(stream, uint32_t, points.capacity + 1),
        .out = seeds,
    };
    launch_bid_triplet(stream, triplets, &select);
    launch_store_winner(stream, triplets, &select);
    launch_choose_seed(stream, points, &select);
    batch_require(batch, BUFFER_seeds, stream_scan(stream, select.chosen_before, points));
    launch_list_seed(stream, points, &select);
    launch_offset_seeds(stream, exactly(events + 1), &select);
    arena_restore(stream, scratch);
    return seeds;
}
