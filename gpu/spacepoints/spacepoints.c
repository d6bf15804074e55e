#include "gpu/spacepoints/spacepoints.h"

#include "gpu/spacepoints/place.h"
#include "gpu/spacepoints/stereo.h"
#include "gpu/spacepoints/thin.h"
#include "gpu/step.h"

enum { BUFFER_stereo_points = FIRST_BUFFER(spacepoints) };

static uint32_t bin_count(const trk_batch *batch)
{
    return batch->plan.events * batch->geometry->row_count * PHI_BINS;
}

static uint32_t layer_count(const trk_batch *batch)
{
    return batch->plan.events * batch->geometry->layer_counts.count;
}

static trk_grid new_grid(const trk_batch *batch, uint32_t capacity)
{
    trk_stream *stream = batch->stream;
    const uint32_t bins = bin_count(batch);
    trk_grid grid = {.points = ARENA_NEW(stream, trk_point, capacity)};
    grid.bin_offset = ARENA_ZEROS(stream, uint32_t, bins + 1);
    grid.row_count = ARENA_ZEROS(stream, uint32_t, bins / PHI_BINS);
    grid.hit_sigma = ARENA_NEW(stream, vec3, layer_count(batch));
    grid.count = counted(grid.bin_offset + bins, capacity);
    return grid;
}

static place_args open_places(const trk_batch *batch, const trk_measurements *measurements, trk_grid grid,
                              trk_point *unsorted)
{
    return (place_args){
        .geometry = *batch->geometry,
        .measurements = *measurements,
        .events = batch->plan.events,
        .faults = batch->faults,
        .limited = batch->limited,
        .use_shapes = batch->config->clustering.use_shapes,
        .unsorted = unsorted,
        .places = ARENA_NEW(batch->stream, point_place, grid.count.capacity),
        .members = ARENA_NEW(batch->stream, uint32_t, grid.count.capacity),
        .excess = ARENA_ZEROS(batch->stream, excess_variance, layer_count(batch)),
        .grid = grid,
    };
}

static void sort_entered(const trk_batch *batch, const place_args *place, trk_count entered)
{
    trk_stream *stream = batch->stream;
    launch_size_errors(stream, exactly(layer_count(batch)), place);
    launch_leave_crowd(stream, entered, place);
    stream_scan(stream, place->grid.bin_offset, exactly(bin_count(batch)));
    launch_list_members(stream, entered, place);
    launch_sort_point(stream, entered, place);
}

trk_spacepoints spacepoints_run(const trk_batch *batch, const trk_measurements *measurements)
{
    trk_stream *stream = batch->stream;
    trk_spacepoints out = {.spare = ARENA_NEW(stream, trk_point, measurements->count.capacity)};
    out.grid = new_grid(batch, measurements->count.capacity);
    const size_t scratch = arena_save(stream);
    const place_args place = open_places(batch, measurements, out.grid, out.spare);
    launch_place_point(stream, measurements->count, &place);
    sort_entered(batch, &place, measurements->count);
    arena_restore(stream, scratch);
    return out;
}

trk_grid spacepoints_pair_strips(const trk_batch *batch, const search_space *space,
                                 const trk_measurements *measurements, stereo_points *stereo)
{
    trk_stream *stream = batch->stream;
    const uint32_t capacity = batch->plan.capacity[BUFFER_stereo_points];
    const trk_count strips = space->grid.count;
    const trk_grid grid = new_grid(batch, capacity);
    stereo->points = ARENA_NEW(stream, stereo_point, capacity);
    stereo->reach = ARENA_ZEROS(stream, slide_reach, layer_count(batch));
    const size_t scratch = arena_save(stream);
    stereo_args pair = {*space, ARENA_NEW(stream, uint32_t, strips.capacity + 1), .out = *stereo};
    pair.place = open_places(batch, measurements, grid, ARENA_NEW(stream, trk_point, capacity));
    launch_count_stereo_points(stream, strips, &pair);
    const trk_count made = batch_require(batch, BUFFER_stereo_points, stream_scan(stream, pair.made_before, strips));
    launch_make_stereo_points(stream, strips, &pair);
    sort_entered(batch, &pair.place, made);
    arena_restore(stream, scratch);
    return grid;
}

void spacepoints_thin(const trk_batch *batch, trk_spacepoints *points, const uint32_t *uses)
{
    trk_stream *stream = batch->stream;
    const size_t scratch = arena_save(stream);
    const trk_count count = points->grid.count;
    const thin_args thin = {*batch->geometry, uses, points->grid, ARENA_NEW(stream, uint32_t, count.capacity + 1),
                            points->spare};
    launch_flag_unused(stream, count, &thin);
    stream_scan(stream, thin.kept_before, count);
    launch_move_unused(stream, count, &thin);
    launch_shift_bin(stream, exactly(bin_count(batch) + 1), &thin); /* the last offset is the new count */
    points->spare = points->grid.points;
    points->grid.points = thin.kept;
    arena_restore(stream, scratch);
}

static void place_points(const trk_batch *batch, batch_work *work)
{
    work->points = spacepoints_run(batch, &work->measurements);
}

const pipeline_step spacepoints_step = {
    .stage = TRK_STAGE_spacepoints, .enqueue = place_points, .buffers = {{BUFFER_stereo_points, .a_cell = 0.5f}}};
