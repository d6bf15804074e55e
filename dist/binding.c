#include "dist/binding.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

static bool same_gpu(const unsigned char *a, const unsigned char *b)
{
    return memcmp(a, b, BINDING_UUID_BYTES) == 0;
}

static int users_of(const unsigned char *uuid, const binding_view *views, int ranks, const int *ordinals)
{
    int users = 0;
    for (int rank = 0; rank < ranks; rank++)
        users += ordinals[rank] != BINDING_NONE && same_gpu(views[rank].uuids[ordinals[rank]], uuid);
    return users;
}

static bool is_seen(const unsigned char *uuid, const binding_view *views, int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        for (int gpu = 0; gpu < views[rank].count; gpu++)
            if (same_gpu(views[rank].uuids[gpu], uuid))
                return true;
    return false;
}

void binding_choose(const binding_view *views, int ranks, int *ordinals)
{
    for (int rank = 0; rank < ranks; rank++) {
        ordinals[rank] = BINDING_NONE;
        int fewest = INT_MAX;
        for (int gpu = 0; gpu < views[rank].count; gpu++) {
            const int users = users_of(views[rank].uuids[gpu], views, rank, ordinals);
            if (users < fewest) {
                fewest = users;
                ordinals[rank] = gpu;
            }
        }
    }
}

int binding_sharers(const binding_view *views, int ranks, const int *ordinals, int rank)
{
    return ordinals[rank] == BINDING_NONE ? 0 : users_of(views[rank].uuids[ordinals[rank]], views, ranks, ordinals);
}

int binding_idle_gpus(const binding_view *views, int ranks, const int *ordinals)
{
    int idle = 0;
    for (int rank = 0; rank < ranks; rank++) {
        for (int gpu = 0; gpu < views[rank].count; gpu++) {
            const unsigned char *uuid = views[rank].uuids[gpu];
            idle += !is_seen(uuid, views, rank) && users_of(uuid, views, ranks, ordinals) == 0;
        }
    }
    return idle;
}
