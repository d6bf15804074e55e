/* tools/import/containers.h: an array that grows, and a map from the experiment's ids to rows. */
#pragma once

#include "model/error.h"
#include "model/limits.h"

#include <stddef.h>
#include <stdint.h>

/* Appends a copy of `*item` to an array that began as NULL and has grown only so; its capacity follows from its count.
 * Fails at `limit` items, which the message calls `what`. */
#define APPEND(array, count, item, limit, what, error) \
    append_item((void **)&(array), &(count), 1 ? (item) : (array), sizeof *(array), limit, what, error)

trk_status append_item(void **array, uint32_t *count, const void *item, size_t size, uint32_t limit, const char *what,
                       trk_error *error);

/* Zeroed, it is empty. */
typedef struct {
    struct id_slot *slots;
    size_t capacity, count;
} id_map;

/* TRK_NONE if the id is absent. */
uint32_t id_map_find(const id_map *map, uint64_t id);

/* Fails if the id is there already; the message calls it `what`. */
trk_status id_map_add(id_map *map, uint64_t id, uint32_t row, const char *what, trk_error *error);

void id_map_free(id_map *map);
