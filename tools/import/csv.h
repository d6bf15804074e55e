/* tools/import/csv.h: streams a table of numbers whose columns go by name. The header is the first line that has all
 * the required names, in any letter case; that also settles the separator. Blank rows and # comments are passed
 * over. */
#pragma once

#include "model/error.h"

#include <stdbool.h>
#include <stdint.h>

enum { CSV_MAX_COLUMNS = 32 };

typedef enum {
    CSV_REAL,  /* finite */
    CSV_WHOLE, /* from 0 to 2^64 - 1, exactly */
    CSV_BYTE   /* the same, or one character that stands for its code */
} csv_kind;

typedef struct {
    const char *name; /* NULL ends the list */
    csv_kind kind;
    bool optional;
} csv_column;

// clang-format off
#define CSV_NEEDS(name, kind) {name, CSV_##kind, false}
#define CSV_MAY_HAVE(name, kind) {name, CSV_##kind, true}
// clang-format on

/* By the column's place in the list. A column that the file lacks reads as 0. */
typedef struct {
    double real[CSV_MAX_COLUMNS];
    uint64_t whole[CSV_MAX_COLUMNS];
    bool has[CSV_MAX_COLUMNS];
} csv_row;

typedef trk_status csv_taker(void *context, const csv_row *row, trk_error *error);

typedef struct {
    const csv_column *columns;
    csv_taker *take;
    const char *const *implied_headers; /* NULL-ended; a file without a header has the one with as many columns */
} csv_table;

/* Calls `take` for each row. Every message, also one from `take`, names the file and the line. */
trk_status csv_read(const char *path, const csv_table *table, void *context, trk_error *error);
