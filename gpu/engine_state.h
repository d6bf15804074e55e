/* gpu/engine_state.h: what engine.c sets up and schedule.c works with. */
#pragma once

#include "gpu/engine.h"
#include "gpu/runner.h"

#include <pthread.h>

struct trk_engine {
    trk_engine_options options;
    const trk_backend *backend;
    char *pool;
    size_t arena_bytes;
    pthread_rwlock_t pool_lock; /* shared by streams in their own arenas, exclusive for one that takes the whole pool */
    void *tables;
    tables_header header;
    trk_geometry geometry;
    uint32_t batch_events;
    size_t batch_cells; /* 0 until there are tables */
    stream_runner runners[];
};
