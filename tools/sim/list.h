/* tools/sim/list.h: a growing array. Failure is sticky, so that physics code appends freely and its caller checks
 * once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *items; /* from malloc */
    size_t count, capacity;
    bool failed; /* memory ran out, and items are missing */
} sim_list;

void sim_list_append(sim_list *list, const void *item, size_t item_size);

/* Appends a variable. All items of a list have one type. */
#define SIM_APPEND(list, item) sim_list_append(list, &(item), sizeof(item))
