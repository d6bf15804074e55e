/* gpu/clustering/clustering.c: from the batch's input to its measurements. */
#include "gpu/clustering/columns.h"
#include "gpu/clustering/conditions.h"
#include "gpu/clustering/label.h"
#include "gpu/clustering/measure.h"
#include "gpu/clustering/measure_cloud.h"
#include "gpu/clustering/ready.h"
#include "gpu/clustering/sort.h"
#include "gpu/clustering/split.h"
#include "gpu/step.h"

enum { BUFFER_measurements = FIRST_BUFFER(clustering) };

static trk_count input_rows(const trk_batch *batch, const batch_input *input)
{
    return counted(input->offset + input->events, batch->plan.rows);
}

static trk_cells sorted_cells(const trk_batch *batch, const batch_input *input)
{
    trk_stream *stream = batch->stream;
    const uint32_t rows = batch->plan.rows, slots = input->events * batch->geometry->sensor_count;
    const trk_cells cells = {ARENA_NEW(stream, uint64_t, rows), ARENA_NEW(stream, float, rows),
                             input_rows(batch, input)};
    const size_t scratch = arena_save(stream);
    sort_work *work = ARENA_ZEROS(stream, sort_work, 1);
    uint32_t *slot_offset = ARENA_ZEROS(stream, uint32_t, slots + 1);
    launch_key_cells(stream, cells.count, &(key_cells_args){*batch->geometry, *input, cells, batch->faults, work});

    const trk_count unsorted_cells = counted(&work->cells, rows), unsorted_slots = counted(&work->slots, slots);
    const sort_args sort = {cells, slot_offset, ARENA_NEW(stream, uint32_t, rows), ARENA_NEW(stream, uint64_t, rows)};
    launch_count_slots(stream, unsorted_cells, &sort);
    stream_scan(stream, sort.slot_offset, unsorted_slots);
    launch_scatter_cells(stream, unsorted_cells, &sort);
    launch_sort_slot(stream, unsorted_slots, &sort);
    arena_restore(stream, scratch);
    return cells;
}

static trk_cells kept_cells(const trk_batch *batch, trk_cells cells)
{
    float *activation = ARENA_NEW(batch->stream, float, batch->plan.rows);
    launch_apply_conditions(batch->stream, cells.count,
                            &(apply_conditions_args){*batch->geometry, cells, batch->faults, activation});
    cells.activation = activation;
    return cells;
}

static bool has_solids(const trk_batch *batch)
{
    return batch->geometry->gas_count < batch->geometry->sensor_count;
}

static label_args label_cells(const trk_batch *batch, trk_cells cells)
{
    trk_stream *stream = batch->stream;
    const uint32_t rows = cells.count.capacity;
    const label_args labels = {cells, ARENA_NEW(stream, uint32_t, rows), ARENA_NEW(stream, uint32_t, rows),
                               ARENA_NEW(stream, uint32_t, rows + 1)};
    if (!has_solids(batch))
        return labels;
    const trk_count tiles = exactly(rows / TILE_CELLS + 1);
    launch_label_tile(stream, tiles, &labels);
    launch_stitch_tile(stream, tiles, &labels);
    launch_flatten_labels(stream, cells.count, &labels);
    return labels;
}

/* Labels the cells of gas modules anew, with a spare word for each cell. Returns their clusters' saddles, or NULL if
 * the detector has no gas. */
static const uint32_t *split_clouds(const trk_batch *batch, const label_args *labels, void *spare)
{
    if (batch->geometry->gas_count == 0)
        return NULL;
    trk_stream *stream = batch->stream;
    const trk_count count = labels->cells.count;
    uint32_t *lowest_then_saddle = ARENA_NEW(stream, uint32_t, count.capacity);
    const split_args split = {
        .geometry = *batch->geometry,
        .cells = labels->cells,
        .valley = batch->config->clustering.split_valley,
        .parent = labels->parent,
        .last = labels->last,
        .is_root = labels->is_root,
        .above = spare,
        .lowest = lowest_then_saddle,
        .saddle = lowest_then_saddle,
    };
    launch_climb_cell(stream, count, &split);
    launch_cross_dip(stream, count, &split);
    launch_reach_peak(stream, count, &split);
    launch_root_cell(stream, count, &split);
    stream_fill(stream, split.saddle, 0, count.capacity * sizeof *split.saddle);
    launch_find_saddle(stream, count, &split);
    return split.saddle;
}

static trk_measurements cluster_cells(const trk_batch *batch, const batch_input *input, const trk_results *columns,
                                      trk_cluster *rounded)
{
    uint32_t *links = columns->cell_links_measurement;
    trk_stream *stream = batch->stream;
    const uint32_t capacity = batch->plan.capacity[BUFFER_measurements];
    trk_measurements out = {.items = ARENA_NEW(stream, trk_measurement, capacity),
                            .event_offset = ARENA_NEW(stream, uint32_t, input->events + 1)};
    out.count = counted(out.event_offset + input->events, capacity);

    const size_t scratch = arena_save(stream);
    const trk_cells sorted = sorted_cells(batch, input), cells = kept_cells(batch, sorted);
    const label_args labels = label_cells(batch, cells);
    const uint32_t *saddle = split_clouds(batch, &labels, sorted.activation);
    batch_require(batch, BUFFER_measurements, stream_scan(stream, labels.is_root, cells.count));
    const measure_args measure = {*batch->geometry,
                                  *input,
                                  cells,
                                  labels.parent,
                                  labels.last,
                                  labels.is_root,
                                  ARENA_NEW(stream, uint32_t, capacity),
                                  out,
                                  links};
    launch_offset_measurements(stream, exactly(input->events + 1), &measure);
    launch_list_roots(stream, cells.count, &measure);
    if (has_solids(batch))
        launch_measure_cluster(stream, out.count, &measure);
    if (saddle)
        launch_measure_cloud(
            stream, out.count,
            &(measure_cloud_args){measure, saddle, columns->measurements_peak, columns->measurements_width, rounded});
    if (links)
        launch_link_cell(stream, cells.count, &measure);
    arena_restore(stream, scratch);
    return out;
}

static trk_measurements take_measurements(const trk_batch *batch, const batch_input *input, const trk_results *columns)
{
    const trk_measurements out = {ARENA_NEW(batch->stream, trk_measurement, batch->plan.rows), input_rows(batch, input),
                                  input->offset};
    launch_take_measurement(batch->stream, out.count,
                            &(take_measurement_args){*batch->geometry, *input, out.items, batch->faults,
                                                     columns->measurements_peak, columns->measurements_width,
                                                     square(batch->config->clustering.added_error)});
    return out;
}

static void measure_hits(const trk_batch *batch, batch_work *work)
{
    const batch_plan *plan = &batch->plan;
    trk_results *out = &work->out;
    out->capacity[TRK_TABLE_measurements] = plan->clustered ? plan->rows : plan->capacity[BUFFER_measurements];
    out->capacity[TRK_TABLE_cell_links] = plan->rows;
    batch_open_columns(batch, TRK_STAGE_clustering, out);
    const size_t capacity = out->capacity[TRK_TABLE_measurements];
    if (out->measurements_peak) { /* only a gas gives these two */
        stream_fill(batch->stream, out->measurements_peak, 0xff, capacity * sizeof(float));
        stream_fill(batch->stream, out->measurements_width, 0xff, capacity * sizeof(float[2]));
    }
    if (!plan->clustered && plan->requests & TRK_WRITE_CLUSTERS)
        work->clusters = ARENA_NEW(batch->stream, trk_cluster, capacity);
    work->measurements = plan->clustered ? take_measurements(batch, &work->input, out)
                                         : cluster_cells(batch, &work->input, out, work->clusters);
    if (plan->clustered)
        out->events_cell_link_count = NULL; /* there are no cells to link */
    if (out->measurements_module)
        launch_write_measurement(batch->stream, work->measurements.count,
                                 &(write_measurement_args){work->measurements.items, *out});
    batch_count_rows(batch, out, TRK_TABLE_measurements, work->measurements.event_offset, 1);
    batch_count_rows(batch, out, TRK_TABLE_cell_links, work->input.offset, 1);
}

const pipeline_step clustering_step = {.stage = TRK_STAGE_clustering,
                                       .enqueue = measure_hits,
                                       .buffers = {{BUFFER_measurements, .a_cell = 0.33f, .a_gas_cell = 0.1f}}};
