/* lib/results.c: serves the columns of a trk_results as the tracks file has them, with offsets in place of counts. */
#include "lib/internal.h"
#include "model/events.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)TRKMPI_MEASUREMENTS == TRK_WRITE_MEASUREMENTS && (int)TRKMPI_CELL_LINKS == TRK_WRITE_CELL_LINKS &&
                   (int)TRKMPI_SEEDS == TRK_WRITE_SEEDS && (int)TRKMPI_STATES == TRK_WRITE_STATES,
               "extras pass through unchanged");

static const trkmpi_type types[] = {
#define X(table, name, type, ...) LIB_TYPE(type),
    TRK_RESULT_COLUMNS(X)
#undef X
};

trkmpi_status trkmpi_results_create(unsigned extras, trkmpi_results **results)
{
    LIB_REQUIRE(results);
    *results = NULL;
    if (extras & ~(unsigned)(TRKMPI_MEASUREMENTS | TRKMPI_CELL_LINKS | TRKMPI_SEEDS | TRKMPI_STATES))
        return lib_misuse("version %s of the library does not know all the extras in %#x", TRKMPI_VERSION, extras);
    *results = calloc(1, sizeof **results);
    if (!*results)
        return lib_no_memory();
    (*results)->inner.requests = extras;
    return TRKMPI_OK;
}

void trkmpi_results_destroy(trkmpi_results *results)
{
    if (!results)
        return;
    for (int table = 0; table < TRK_TABLE_COUNT; table++)
        free(results->offsets[table]);
    trk_results_free(&results->inner);
    free(results);
}

void trkmpi_results_cancel(trkmpi_results *results)
{
    results->is_cancelled = true;
}

void lib_results_clear(trkmpi_results *results)
{
    trk_results_clear(&results->inner);
    *results->fault.message = *results->warnings = '\0';
}

trk_status lib_results_finish(trkmpi_results *results)
{
    for (trk_table table = TRK_TABLE_events + 1; table < TRK_TABLE_COUNT; table++) {
        const trk_result_column *column = &trk_result_columns[trk_result_tables[table].counts];
        if (!trk_is_requested(column, results->inner.requests))
            continue;
        const size_t rows = results->inner.rows[column->table];
        uint64_t *offsets = reallocarray(results->offsets[table], rows + 1, sizeof *offsets);
        if (!offsets)
            return trk_fail(lib_error(), "out of host memory for %zu rows of results", rows);
        results->offsets[table] = offsets;
        const uint32_t *counts = (const uint32_t *)trk_column_at(&results->inner, column->member);
        offsets[0] = 0;
        for (size_t row = 0; row < rows; row++)
            offsets[row + 1] = offsets[row] + counts[row];
    }
    return TRK_OK;
}

static trkmpi_type type_of(const trk_result_column *column)
{
    return trk_counted_table(column) == TRK_TABLE_events ? types[column - trk_result_columns] : TRKMPI_UINT64;
}

const char *trkmpi_results_column_name(const trkmpi_results *results, size_t index, trkmpi_type *type)
{
    FOR_RESULT_COLUMNS (column) {
        if (trk_is_requested(column, results->inner.requests) && index-- == 0) {
            *type = type_of(column);
            return trk_public_path(column);
        }
    }
    return NULL;
}

static trk_status serve(const trkmpi_results *results, const trk_result_column *column, trkmpi_type type,
                        const void **values, size_t *rows)
{
    static const uint64_t no_rows_offset = 0;
    const char *name = trk_public_path(column);
    const trk_table counted = trk_counted_table(column);
    if (!trk_is_requested(column, results->inner.requests))
        return trk_misuse(lib_error(), "%s is not among the extras that these results were created with", name);
    TRK_TRY(lib_check_type(name, type_of(column), type));
    *rows = results->inner.rows[column->table];
    if (counted != TRK_TABLE_events) {
        *values = *rows ? results->offsets[counted] : &no_rows_offset;
        *rows += 1;
    } else {
        *values = trk_column_at(&results->inner, column->member);
    }
    return TRK_OK;
}

trkmpi_status trkmpi_results_column(const trkmpi_results *results, const char *name, trkmpi_type type,
                                    const void **values, size_t *rows, size_t *width)
{
    LIB_REQUIRE(results && name && values);
    FOR_RESULT_COLUMNS (column) {
        if (strcmp(name, trk_public_path(column)) != 0)
            continue;
        size_t unwanted;
        if (width)
            *width = column->width;
        return lib_status(serve(results, column, type, values, rows ? rows : &unwanted));
    }
    return lib_misuse("results have no column \"%.80s\"", name);
}

const char *trkmpi_event_status_meaning(uint32_t status)
{
    return trk_event_status_meaning((trk_event_status)status);
}
