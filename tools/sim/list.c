#include "tools/sim/list.h"

#include <stdlib.h>
#include <string.h>

void sim_list_append(sim_list *list, const void *item, size_t item_size)
{
    if (list->failed)
        return;
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 16;
        void *items = reallocarray(list->items, capacity, item_size);
        if (!items) {
            list->failed = true;
            return;
        }
        list->items = items;
        list->capacity = capacity;
    }
    memcpy((char *)list->items + list->count++ * item_size, item, item_size);
}
