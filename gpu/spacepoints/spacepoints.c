#include "gpu/spacepoints/spacepoints.h"

#include "gpu/spacepoints/place.h"
#include "gpu/spacepoints/thin.h"
#include "gpu/step.h"

static uint32_t bin_count(const trk_batch *batch)
{
    return batch->plan.events * batch->geometry->row_count * PHI_BINS;
}

trk_spacepoints spacepoints_run(const trk_batch *batch, const trk_measurements *measurements)
{
    trk_stream *stream = batch->stream;
    const uint32_t capacity = measurements->count.capacity, bins = bin_count(batch);
    const uint32_t layers = batch->plan.events * batch->geometry->layer_counts.count;
    trk_spacepoints out = {.spare = ARENA_NEW(stream, trk_point, capacity)};
    out.grid.points = ARENA_NEW(stream, trk_point, capacity);
    out.grid.bin_offset = ARENA_ZEROS(stream, uint32_t, bins + 1);
    out.grid.row_count = ARENA_ZEROS(stream, uint32_t, bins / PHI_BINS);
    out.grid.hit_sigma = ARENA_NEW(stream, vec3, layers);
    out.grid.count = counted(out.grid.bin_offset + bins, capacity);

    const size_t scratch = arena_save(stream);
    const place_args place = {
        .geometry = *batch->geometry,
        .measurements = *measurements,
        .events = batch->plan.events,
        .faults = batch->faults,
        .limited = batch->limited,
        .use_shapes = batch->config->clustering.use_shapes,
        .unsorted = out.spare,
        .places = ARENA_NEW(stream, point_place, capacity),
        .members = ARENA_NEW(stream, uint32_t, capacity),
        .excess = ARENA_ZEROS(stream, excess_variance, layers),
        .grid = out.grid,
    };
    launch_place_point(stream, measurements->count, &place);
    launch_size_errors(stream, exactly(layers), &place);
    launch_leave_crowd(stream, measurements->count, &place);
    stream_scan(stream, out.grid.bin_offset, exactly(bins));
    launch_list_members(stream, measurements->count, &place);
    launch_sort_point(stream, measurements->count, &place);
    arena_restore(stream, scratch);
    return out;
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

const pipeline_step spacepoints_step = {.stage = TRK_STAGE_spacepoints, .enqueue = place_points};
