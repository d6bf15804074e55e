/* lib/results.c: serves the columns of a trk_results under the tracks file's names. Where the pipeline gives
 * CHILD_count, callers get CHILD_offset. */
#include "lib/internal.h"
#include "model/events.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

_Static_assert((int)TRKMPI_MEASUREMENTS == TRK_WRITE_MEASUREMENTS && (int)TRKMPI_CELL_LINKS == TRK_WRITE_CELL_LINKS &&
                   (int)TRKMPI_SEEDS == TRK_WRITE_SEEDS && (int)TRKMPI_STATES == TRK_WRITE_STATES,
               "extras pass through unchanged");

typedef struct {
    const char *name;
    trk_table table;
    trkmpi_type type;
    unsigned request;
    size_t width, offset;
} result_column;

static const result_column columns[] = {
#define X(table, name, type, width, request, meaning) \
    {#table "/" #name, TRK_TABLE_##table, LIB_TYPE(type), request, width, offsetof(trk_results, table##_##name)},
    TRK_RESULT_COLUMNS(X)
#undef X
};
enum { COLUMN_COUNT = sizeof columns / sizeof *columns };

struct trkmpi_results {
    trk_results inner;
    uint64_t *offsets[COLUMN_COUNT]; /* for the columns of counts */
};

/* The length of "events/track" in "events/track_count"; 0 for a column that holds no counts. */
static size_t count_stem(const result_column *column)
{
    const char *suffix = strrchr(column->name, '_');
    return suffix && strcmp(suffix, "_count") == 0 ? (size_t)(suffix - column->name) : 0;
}

static bool is_called(const result_column *column, const char *name)
{
    const size_t stem = count_stem(column);
    if (stem)
        return strncmp(name, column->name, stem) == 0 && strcmp(name + stem, "_offset") == 0;
    return strcmp(name, column->name) == 0;
}

static bool is_requested(const trkmpi_results *results, const result_column *column)
{
    return (results->inner.requests & column->request) == column->request;
}

static const void *values_of(const trkmpi_results *results, const result_column *column)
{
    const void *values;
    memcpy(&values, (const char *)&results->inner + column->offset, sizeof values);
    return values;
}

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
    for (int i = 0; i < COLUMN_COUNT; i++)
        free(results->offsets[i]);
    trk_results_free(&results->inner);
    free(results);
}

trk_results *lib_results_tables(trkmpi_results *results)
{
    return &results->inner;
}

trk_status lib_results_finish(trkmpi_results *results)
{
    for (int i = 0; i < COLUMN_COUNT; i++) {
        if (!count_stem(&columns[i]) || !is_requested(results, &columns[i]))
            continue;
        const size_t rows = results->inner.rows[columns[i].table];
        uint64_t *offsets = reallocarray(results->offsets[i], rows + 1, sizeof *offsets);
        if (!offsets)
            return trk_fail(lib_error(), "out of host memory for %zu rows of results", rows);
        results->offsets[i] = offsets;
        const uint32_t *counts = values_of(results, &columns[i]);
        offsets[0] = 0;
        for (size_t row = 0; row < rows; row++)
            offsets[row + 1] = offsets[row] + counts[row];
    }
    return TRK_OK;
}

static trk_status serve(const trkmpi_results *results, int which, const char *name, trkmpi_type type,
                        const void **values, size_t *rows)
{
    static const uint64_t no_rows_offset = 0;
    const result_column *column = &columns[which];
    if (!is_requested(results, column))
        return trk_misuse(lib_error(), "%s is not among the extras that these results were created with", name);
    TRK_TRY(lib_check_type(name, count_stem(column) ? TRKMPI_UINT64 : column->type, type));
    *rows = results->inner.rows[column->table];
    if (count_stem(column)) {
        *values = *rows ? results->offsets[which] : &no_rows_offset;
        *rows += 1;
    } else {
        *values = values_of(results, column);
    }
    return TRK_OK;
}

trkmpi_status trkmpi_results_column(const trkmpi_results *results, const char *name, trkmpi_type type,
                                    const void **values, size_t *rows, size_t *width)
{
    LIB_REQUIRE(results && name && values);
    for (int i = 0; i < COLUMN_COUNT; i++) {
        if (!is_called(&columns[i], name))
            continue;
        size_t unwanted;
        if (width)
            *width = columns[i].width;
        return lib_status(serve(results, i, name, type, values, rows ? rows : &unwanted));
    }
    return lib_misuse("results have no column \"%.80s\"", name);
}

const char *trkmpi_event_status_meaning(uint32_t status)
{
    return trk_event_status_meaning((trk_event_status)status);
}
