#include "gpu/batch.h"

#include "gpu/count_rows.h"

_Static_assert((int)TRK_STAGE_COUNT <= (int)TRK_MAX_TIMERS, "each stage has a timer");

void time_stage(trk_stream *stream, trk_stage stage)
{
    stream_time(stream, (int)stage);
}

trk_count batch_require(const trk_batch *batch, trk_buffer buffer, const uint32_t *needed)
{
    const trk_count need = counted(needed, batch->plan.capacity[buffer]);
    stream_limit(batch->stream, (trk_limit){needed, need.capacity, &batch->control->needed[buffer]});
    return need;
}

void batch_open_columns(const trk_batch *batch, trk_stage stage, trk_results *out)
{
    FOR_RESULT_COLUMNS (column)
        if (column->stage == stage && trk_is_requested(column, out->requests))
            trk_column_set(out, column->member,
                           arena_take(batch->stream, out->capacity[column->table] * column->row_bytes));
}

void batch_count_rows(const trk_batch *batch, const trk_results *out, trk_table table, const uint32_t *offsets,
                      uint32_t stride)
{
    uint32_t *counts = (uint32_t *)trk_column_at(out, trk_result_columns[trk_result_tables[table].counts].member);
    if (counts)
        launch_count_rows(
            batch->stream, exactly(batch->plan.events),
            &(count_rows_args){batch->plan.events, offsets, stride, counts, &batch->control->rows[table]});
}
