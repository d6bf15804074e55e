#include "tools/import/containers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

trk_status append_item(void **array, uint32_t *count, const void *item, size_t size, uint32_t limit, const char *what,
                       trk_error *error)
{
    const size_t used = *count;
    if (used >= limit)
        return trk_fail(error, "more %s than the limit of %" PRIu32, what, limit);
    if ((used & (used - 1)) == 0) {
        void *grown = realloc(*array, (used > 0 ? 2 * used : 1) * size);
        if (!grown)
            return trk_fail(error, "out of memory for %s", what);
        *array = grown;
    }
    memcpy((char *)*array + used * size, item, size);
    ++*count;
    return TRK_OK;
}

struct id_slot {
    uint64_t id;
    uint32_t row_plus_one; /* 0 in a free slot */
};

/* The slot that holds the id, or the free one where it belongs. */
static struct id_slot *slot_of(const id_map *map, uint64_t id)
{
    /* Ids are bit fields, so high and low bits must both reach the index. */
    uint64_t hash = (id ^ id >> 32) * UINT64_C(0x9e3779b97f4a7c15);
    for (hash ^= hash >> 29;; hash++) {
        struct id_slot *slot = &map->slots[hash & (map->capacity - 1)];
        if (slot->row_plus_one == 0 || slot->id == id)
            return slot;
    }
}

uint32_t id_map_find(const id_map *map, uint64_t id)
{
    const uint32_t found = map->count > 0 ? slot_of(map, id)->row_plus_one : 0;
    return found > 0 ? found - 1 : TRK_NONE;
}

static trk_status enlarge(id_map *map, trk_error *error)
{
    id_map larger = {.capacity = map->capacity > 0 ? 2 * map->capacity : 64, .count = map->count};
    larger.slots = calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return trk_fail(error, "out of memory");
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].row_plus_one > 0)
            *slot_of(&larger, map->slots[i].id) = map->slots[i];
    free(map->slots);
    *map = larger;
    return TRK_OK;
}

trk_status id_map_add(id_map *map, uint64_t id, uint32_t row, const char *what, trk_error *error)
{
    if (2 * map->count >= map->capacity)
        TRK_TRY(enlarge(map, error));
    struct id_slot *slot = slot_of(map, id);
    if (slot->row_plus_one > 0)
        return trk_fail(error, "%s %" PRIu64 " appears twice", what, id);
    *slot = (struct id_slot){id, row + 1};
    map->count++;
    return TRK_OK;
}

void id_map_free(id_map *map)
{
    free(map->slots);
    *map = (id_map){0};
}
