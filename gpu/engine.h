/* gpu/engine.h: the pipeline as its callers see it. An engine is one device and one memory pool; each of its streams
 * is driven by one host thread at a time, and different streams run side by side. */
#pragma once

#include "gpu/geometry/tables.h"
#include "gpu/propagation/request.h"
#include "gpu/runtime/devices.h"
#include "gpu/usage.h"
#include "model/events.h"
#include "model/results.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    int gpu;              /* an ordinal, or TRK_CPU */
    int streams;          /* at least 1 */
    size_t pool_bytes;    /* for all the streams' arenas; on the CPU, only pages that are used cost memory */
    trk_stage last_stage; /* before the fit there are no tracks; 0 runs all */
    bool time_stages;     /* fill trk_stream_usage.seconds */
    int threads;          /* cores; so many streams read from their sources at once, or half of all if that is more */
    size_t event_cells;   /* in a usual event; 0 if unknown */
    uint32_t aligned_modules; /* if not 0, a part of the pool holds the sums of an alignment of so many */
} trk_engine_options;

/* Fills `streams` and `pool_bytes` where they are 0, given the memory and the threads that this process may use. */
void trk_engine_choose(trk_engine_options *options, size_t memory_share, int threads);

typedef struct trk_engine trk_engine;

trk_status trk_engine_create(const trk_engine_options *options, trk_engine **engine, trk_error *error);
void trk_engine_destroy(trk_engine *engine);

/* The detector must have passed trk_detector_check. Fails if a stage that the configuration asks for cannot work in
 * it. */
trk_status trk_tables_build(const trk_detector *detector, const trk_config *config, trk_tables *tables,
                            trk_error *error);

/* Tables are replaced while no stream runs, in two steps. `place` makes room on the engine's device and copies `data`
 * there unless it is NULL; the caller may then broadcast from or into `*on_device`. `adopt` puts them in force. */
trk_status trk_engine_place_tables(trk_engine *engine, const trk_tables *tables, void **on_device, trk_error *error);
trk_status trk_engine_adopt_tables(trk_engine *engine, trk_error *error);

/* Fails if the configuration could find no track in this detector, and names one that could. Needs tables. */
trk_status trk_engine_check_finding(const trk_engine *engine, trk_error *error);

/* Host memory that the engine's device copies from and to at full speed. Any other memory works too, more slowly. */
void *trk_engine_host_alloc(trk_engine *engine, size_t bytes);
void trk_engine_host_free(trk_engine *engine, void *memory);

/* How many cells or ready measurements, and how many events, make a good batch for one stream. Needs tables. */
size_t trk_engine_batch_rows(const trk_engine *engine, bool clustered);
uint32_t trk_engine_batch_events(const trk_engine *engine);

/* Reconstructs a batch of any size and appends to `results`, one row of its events table for each event. Bad events
 * get a status and are no failure. On failure, the event that caused it is the first that was not appended.
 * Results come fastest if they are empty, and have a room from trk_engine_host_alloc. */
trk_status trk_engine_run(trk_engine *engine, int stream, const trk_events *events, trk_results *results,
                          trk_error *error);

/* Takes any number of tracks to their targets. A track that does not get there is no failure. Needs tables. */
trk_status trk_engine_propagate(trk_engine *engine, int stream, const trk_propagation *request, trk_error *error);

/* For an engine with `aligned_modules`, while no stream runs. The first empties the sums, and takes the constants that
 * the tables already have, as [module][constant], with rotations times TRK_ALIGN_LEVER. Each run that requests
 * states then adds the tracks that it finds. The caller frees the sums, also after a failure. */
trk_status trk_engine_begin_sums(trk_engine *engine, const float *constants, trk_error *error);
trk_status trk_engine_take_sums(trk_engine *engine, trk_alignment_sums *sums, trk_error *error);

/* Before the first batch: has the driver load the kernels, which it otherwise does when they first run. */
void trk_engine_warm_up(trk_engine *engine, unsigned requests);

trk_stream_usage trk_engine_usage(const trk_engine *engine, int stream);
