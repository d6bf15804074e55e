#include "model/results.h"

#include <stdlib.h>
#include <string.h>

const trk_result_column trk_result_columns[] = {
#define X(table, name, type, width, stage, request, if_absent, meaning) \
    {#table "/" #name,                                                  \
     meaning,                                                           \
     offsetof(trk_results, table##_##name),                             \
     width,                                                             \
     (width) * sizeof(type),                                            \
     TRK_TABLE_##table,                                                 \
     TRK_STAGE_##stage,                                                 \
     TRK_WRITE_##request,                                               \
     TRK_ABSENT_##if_absent},
    TRK_RESULT_COLUMNS(X)
#undef X
};

const trk_result_table trk_result_tables[] = {
#define X(table, owner, counts, offsets, cells_a_row) \
    [TRK_TABLE_##table] = {#owner "/" #offsets, TRK_RESULT_##owner##_##counts, cells_a_row},
    TRK_RESULT_TABLES(X)
#undef X
};

trk_table trk_counted_table(const trk_result_column *column)
{
    for (trk_table table = TRK_TABLE_events + 1; table < TRK_TABLE_COUNT; table++)
        if (column == &trk_result_columns[trk_result_tables[table].counts])
            return table;
    return TRK_TABLE_events;
}

const char *trk_public_path(const trk_result_column *column)
{
    const trk_table counted = trk_counted_table(column);
    return counted == TRK_TABLE_events ? column->path : trk_result_tables[counted].offsets_path;
}

static trk_status reserve(trk_results *results, trk_table table, size_t capacity, trk_error *error)
{
    FOR_RESULT_COLUMNS (column) {
        if (column->table != table || !trk_is_requested(column, results->requests))
            continue;
        const void *moved = realloc(trk_column_at(results, column->member), capacity * column->row_bytes);
        if (!moved)
            return trk_fail(error, "out of host memory for %zu rows of results", capacity);
        trk_column_set(results, column->member, moved);
    }
    results->capacity[table] = capacity;
    return TRK_OK;
}

static void free_columns(trk_results *results)
{
    FOR_RESULT_COLUMNS (column) {
        if (!results->is_borrowed)
            free(trk_column_at(results, column->member));
        trk_column_set(results, column->member, NULL);
    }
    memset(results->capacity, 0, sizeof results->capacity);
    results->is_borrowed = false;
}

size_t trk_block_bytes(unsigned requests, const size_t rows[TRK_TABLE_COUNT])
{
    size_t bytes = 0;
    FOR_RESULT_COLUMNS (column)
        if (trk_is_requested(column, requests))
            bytes += TRK_COLUMN_SPAN(rows[column->table] * column->row_bytes);
    return bytes;
}

void *trk_results_borrow(trk_results *results, const size_t rows[TRK_TABLE_COUNT])
{
    trk_results_room *room = results->room;
    if (!room || results->rows[TRK_TABLE_events] > 0)
        return NULL;
    const size_t bytes = trk_block_bytes(results->requests, rows);
    const size_t start = __atomic_fetch_add(&room->used, bytes, __ATOMIC_RELAXED);
    if (start + bytes > room->size)
        return NULL;
    free_columns(results);
    results->is_borrowed = true;
    memcpy(results->rows, rows, sizeof results->rows);
    char *next = room->base + start;
    FOR_RESULT_COLUMNS (column) {
        if (!trk_is_requested(column, results->requests))
            continue;
        trk_column_set(results, column->member, next);
        next += TRK_COLUMN_SPAN(rows[column->table] * column->row_bytes);
    }
    return room->base + start;
}

/* Borrowed columns cannot grow. */
static trk_status stop_borrowing(trk_results *results, trk_error *error)
{
    const trk_results borrowed = *results;
    free_columns(results);
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++) {
        if (reserve(results, table, borrowed.rows[table] + 1, error) != TRK_OK) {
            free_columns(results);
            *results = borrowed;
            return TRK_FAILED;
        }
    }
    FOR_RESULT_COLUMNS (column)
        if (trk_is_requested(column, results->requests))
            memcpy(trk_column_at(results, column->member), trk_column_at(&borrowed, column->member),
                   borrowed.rows[column->table] * column->row_bytes);
    return TRK_OK;
}

trk_status trk_results_grow(trk_results *results, trk_table table, size_t rows, trk_error *error)
{
    if (results->is_borrowed)
        TRK_TRY(stop_borrowing(results, error));
    const size_t needed = results->rows[table] + rows;
    if (needed > results->capacity[table])
        TRK_TRY(reserve(results, table, needed + needed / 4, error));
    results->rows[table] = needed;
    return TRK_OK;
}

void trk_results_blank(trk_results *results, const trk_result_column *column, size_t first_row)
{
    char *values = trk_column_at(results, column->member);
    if (values)
        memset(values + first_row * column->row_bytes, column->if_absent == TRK_ABSENT_ONES ? 0xff : 0,
               (results->rows[column->table] - first_row) * column->row_bytes);
}

trk_status trk_results_add_bad_event(trk_results *results, trk_event_status status, trk_error *error)
{
    const size_t row = results->rows[TRK_TABLE_events];
    TRK_TRY(trk_results_grow(results, TRK_TABLE_events, 1, error));
    FOR_RESULT_COLUMNS (column)
        if (column->table == TRK_TABLE_events)
            trk_results_blank(results, column, row);
    results->events_status[row] = status;
    return TRK_OK;
}

static void move_rows(trk_results *results, trk_table table, size_t to, size_t from, size_t rows)
{
    FOR_RESULT_COLUMNS (column) {
        char *values = trk_column_at(results, column->member);
        if (column->table == table && trk_is_requested(column, results->requests))
            memmove(values + to * column->row_bytes, values + from * column->row_bytes, rows * column->row_bytes);
    }
}

static void drop_from_table(trk_results *results, trk_table table, uint32_t *counts, size_t event, size_t row)
{
    size_t kept = row;
    for (; event < results->rows[TRK_TABLE_events]; event++) {
        const uint32_t rows = counts[event];
        if (results->events_status[event] != TRK_EVENT_GOOD)
            counts[event] = 0;
        else if (rows > 0 && kept != row)
            move_rows(results, table, kept, row, rows);
        kept += counts[event];
        row += rows;
    }
    results->rows[table] = kept;
}

void trk_results_drop_bad_rows(trk_results *results, const size_t first[TRK_TABLE_COUNT])
{
    for (trk_table table = TRK_TABLE_events + 1; table < TRK_TABLE_COUNT; table++) {
        const trk_result_column *counts = &trk_result_columns[trk_result_tables[table].counts];
        if (counts->table == TRK_TABLE_events && trk_is_requested(counts, results->requests))
            drop_from_table(results, table, (uint32_t *)trk_column_at(results, counts->member), first[TRK_TABLE_events],
                            first[table]);
    }
    for (size_t event = first[TRK_TABLE_events]; event < results->rows[TRK_TABLE_events]; event++)
        if (results->events_status[event] != TRK_EVENT_GOOD) {
            results->events_limited[event] = 0;
            if (results->requests & TRK_WRITE_CLUSTERS)
                results->events_cluster_count[event] = 0;
        }
}

void trk_results_clear(trk_results *results)
{
    if (results->is_borrowed)
        free_columns(results);
    memset(results->rows, 0, sizeof results->rows);
    if (results->tally) {
        memset(results->tally, 0, offsetof(trk_tally, layers));
        results->tally->pass_count = results->tally->layer_count = 0;
    }
}

void trk_results_free(trk_results *results)
{
    free_columns(results);
    free(results->tally);
    *results = (trk_results){.requests = results->requests};
}
