/* gpu/engine_state.h: what engine.c sets up, and schedule.c and propagation/ work with. */
#pragma once

#include "gpu/alignment/table.h"
#include "gpu/engine.h"
#include "gpu/pool.h"
#include "gpu/runner.h"

struct trk_engine {
    trk_engine_options options;
    const trk_backend *backend;
    char *memory;
    arena_pool pool;
    size_t batch_bytes; /* a batch takes more only if it is one event that cannot do with less */
    sem_t readers, computers;
    void *tables;
    tables_header header;
    trk_geometry geometry;
    alignment_table alignment;
    pthread_mutex_t factors_lock;
    buffer_factors factors[2]; /* for cells, and for ready measurements */
    uint32_t batch_events;
    size_t batch_cells; /* 0 until there are tables */
    stream_runner runners[];
};
