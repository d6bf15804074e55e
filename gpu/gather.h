/* gpu/gather.h: closes the gaps between the results' columns, so that one copy takes them all to the host. The block is
 * laid out as trk_results_borrow expects it. */
#pragma once

#include "gpu/runtime/launch.h"
#include "model/results.h"

enum { GATHER_BYTES = 16 << 10 }; /* of the block, for each group */

typedef struct {
    uint32_t words[TRK_COLUMN_ALIGNMENT / sizeof(uint32_t)];
} TRK_ALIGNED gather_unit;

typedef struct {
    const char *values; /* NULL if its stage did not run */
    uint32_t row_bytes;
    uint8_t table, blank; /* the byte that stands for absence */
} gathered_column;

typedef struct {
    uint32_t count, events;
    gathered_column columns[TRK_RESULT_COLUMN_COUNT];
    const uint32_t *rows; /* of each table but that of the events */
    char *block;          /* out */
} gather_columns_args;

TRK_INLINE void gather_bytes(const gathered_column *column, size_t first, uint32_t bytes, char *to)
{
    const uint32_t units = column->values ? bytes / (uint32_t)sizeof(gather_unit) : 0;
    FOR_LANES (i, 0, units)
        ((gather_unit *)to)[i] = ((const gather_unit *)(column->values + first))[i];
    FOR_LANES (i, units * (uint32_t)sizeof(gather_unit), bytes)
        to[i] = column->values ? column->values[first + i] : (char)column->blank;
}

TRK_KERNEL void gather_columns(const gather_columns_args *a, uint32_t group)
{
    const size_t own_begin = (size_t)group * GATHER_BYTES, own_end = own_begin + GATHER_BYTES;
    size_t start = 0;
    for (uint32_t c = 0; c < a->count && start < own_end; c++) {
        const gathered_column *column = &a->columns[c];
        const size_t rows = column->table == TRK_TABLE_events ? a->events : a->rows[column->table];
        const size_t bytes = rows * column->row_bytes;
        const size_t begin = start > own_begin ? start : own_begin;
        const size_t end = start + bytes < own_end ? start + bytes : own_end;
        if (begin < end)
            gather_bytes(column, begin - start, (uint32_t)(end - begin), a->block + begin);
        start += TRK_COLUMN_SPAN(bytes);
    }
}
TRK_EACH_GROUP(gather_columns, SHAPE_TILE)
