/* model/column.h: events and results are structs of pointers, one for each column, which code can go through by their
 * offsets. */
#pragma once

#include <stddef.h>
#include <string.h>

static inline char *trk_column_at(const void *owner, size_t member)
{
    char *values;
    memcpy((void *)&values, (const char *)owner + member, sizeof values);
    return values;
}

static inline void trk_column_set(void *owner, size_t member, const void *values)
{
    memcpy((char *)owner + member, (const void *)&values, sizeof values);
}
