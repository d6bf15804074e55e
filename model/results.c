#include "model/results.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Leaves the column as it is when memory runs out, and says so in `ok`. */
static void *resized(void *column, size_t bytes, bool *ok)
{
    void *moved = realloc(column, bytes);
    *ok = *ok && moved;
    return moved ? moved : column;
}

trk_status trk_results_grow(trk_results *results, trk_table table, size_t rows, trk_error *error)
{
    const size_t needed = results->rows[table] + rows;
    if (needed > results->capacity[table]) {
        const size_t capacity = needed + needed / 4;
        bool ok = true;
#define X(owner, name, type, width, request, meaning)                               \
    if (table == TRK_TABLE_##owner && (results->requests & (request)) == (request)) \
        results->owner##_##name = resized(results->owner##_##name, capacity * (width) * sizeof(type), &ok);
        TRK_RESULT_COLUMNS(X)
#undef X
        if (!ok)
            return trk_fail(error, "out of host memory for %zu rows of results", capacity);
        results->capacity[table] = capacity;
    }
    results->rows[table] = needed;
    return TRK_OK;
}

void trk_results_clear(trk_results *results)
{
    memset(results->rows, 0, sizeof results->rows);
    if (results->tally) {
        memset(results->tally, 0, offsetof(trk_tally, layers));
        results->tally->pass_count = results->tally->layer_count = 0;
    }
}

void trk_results_free(trk_results *results)
{
#define X(table, name, type, width, request, meaning) free(results->table##_##name);
    TRK_RESULT_COLUMNS(X)
#undef X
    free(results->tally);
    *results = (trk_results){.requests = results->requests};
}
