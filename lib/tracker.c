/* lib/tracker.c: an engine with its tables in place. Checks here what the program's file reader checks for it. */
#include "gpu/engine.h"
#include "lib/internal.h"

#include <stdlib.h>
#include <unistd.h>

enum { MAX_STREAMS = 1024 };

const char *trkmpi_version(void)
{
    return TRKMPI_VERSION;
}

int trkmpi_gpu_count(void)
{
    return trk_gpu_count(lib_error());
}

static trk_status device_memory(int gpu, size_t *bytes, trk_error *error)
{
    if (gpu == TRK_CPU) {
        *bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
        return TRK_OK;
    }
    const int gpus = trk_gpu_count(error);
    if (gpus == 0)
        return TRK_FAILED;
    if (gpu >= gpus)
        return trk_misuse(error, "there is no GPU %d; choose from 0 to %d", gpu, gpus - 1);
    TRK_TRY(trk_gpu_check_code(gpu, error));
    return trk_gpu_free_memory(gpu, bytes, error);
}

static trk_status start_engine(trk_engine_options options, const trk_tables *tables, trk_engine **engine,
                               trk_error *error)
{
    size_t memory;
    TRK_TRY(device_memory(options.gpu, &memory, error));
    trk_engine_choose(&options, memory / 2, options.streams); /* the framework around us needs some too */
    TRK_TRY(trk_engine_create(&options, engine, error));
    void *on_device;
    TRK_TRY(trk_engine_place_tables(*engine, tables, &on_device, error));
    return trk_engine_adopt_tables(*engine, error);
}

trkmpi_status trkmpi_tracker_create(const trkmpi_detector *detector, const trkmpi_config *config, int device,
                                    int streams, size_t memory_bytes, trkmpi_tracker **tracker)
{
    LIB_REQUIRE(tracker);
    *tracker = NULL;
    LIB_REQUIRE(detector && config && device >= TRKMPI_CPU);
    if (streams < 1 || streams > MAX_STREAMS)
        return lib_misuse("a tracker has 1 to %d streams, not %d", MAX_STREAMS, streams);
    trkmpi_tracker *made = calloc(1, sizeof *made);
    if (!made)
        return lib_no_memory();
    made->streams = streams;
    made->gpu = device == TRKMPI_CPU ? TRK_CPU : device;

    const trk_engine_options options = {.gpu = made->gpu, .streams = streams, .pool_bytes = memory_bytes};
    trk_tables tables = {0};
    trk_status status = lib_detector_check(detector);
    if (status == TRK_OK)
        status = trk_tables_build(&detector->inner, &config->inner, &tables, lib_error());
    void *callers = trk_gpu_save_current(made->gpu);
    if (status == TRK_OK)
        status = start_engine(options, &tables, &made->engine, lib_error());
    trk_gpu_restore_current(made->gpu, callers);
    free(tables.data);
    if (status == TRK_OK)
        *tracker = made;
    else
        trkmpi_tracker_destroy(made);
    return lib_status(status);
}

void trkmpi_tracker_destroy(trkmpi_tracker *tracker)
{
    if (tracker && tracker->engine) {
        void *callers = trk_gpu_save_current(tracker->gpu);
        trk_engine_destroy(tracker->engine);
        trk_gpu_restore_current(tracker->gpu, callers);
    }
    free(tracker);
}

trk_status lib_check_stream(const trkmpi_tracker *tracker, int stream)
{
    if (stream < 0 || stream >= tracker->streams)
        return trk_misuse(lib_error(), "there is no stream %d; choose from 0 to %d", stream, tracker->streams - 1);
    return TRK_OK;
}

static trk_status run(trkmpi_tracker *tracker, int stream, const trk_events *events, trkmpi_results *results)
{
    TRK_TRY(lib_check_stream(tracker, stream));
    for (uint32_t i = 0; i < events->count; i++)
        if (events->offset[i + 1] < events->offset[i])
            return trk_fail(lib_error(), "event %u ends before it begins: offsets must not fall", i);
    void *callers = trk_gpu_save_current(tracker->gpu);
    const trk_status status = trk_engine_run(tracker->engine, stream, events, lib_results_tables(results), lib_error());
    trk_gpu_restore_current(tracker->gpu, callers);
    return status == TRK_OK ? lib_results_finish(results) : status;
}

/* The pipeline's arrays start at the batch's first row and the caller's at row 0. */
static trk_status skip_to_first_row(trk_events *batch)
{
    const uint64_t first = batch->offset[0];
    if (batch->offset[batch->count] <= first)
        return TRK_OK;
    const unsigned required = trk_required_columns(batch->clustered);
    char missing[128] = "";
    FOR_INPUT_COLUMNS (c, required)
        if (!trk_column_at(batch, trk_input_columns[c].member))
            trk_list_add(missing, sizeof missing, trk_input_columns[c].name);
    if (*missing)
        return trk_misuse(lib_error(), "%s need %s, not NULL", batch->clustered ? "measurements" : "cells", missing);
    trk_events_skip_rows(batch, first);
    return TRK_OK;
}

/* `tracks` is NULL if they are to be found. */
static trkmpi_status reconstruct(trkmpi_tracker *tracker, int stream, size_t events, trk_events batch,
                                 const trkmpi_tracks *tracks, trkmpi_results *results)
{
    LIB_REQUIRE(results);
    trk_results_clear(lib_results_tables(results));
    LIB_REQUIRE(tracker && batch.offset && events < UINT32_MAX);
    batch.count = (uint32_t)events;
    trk_status status = skip_to_first_row(&batch);
    if (status == TRK_OK && tracks)
        status = lib_tracks_view(tracks, events, &batch.given);
    if (status == TRK_OK)
        status = run(tracker, stream, &batch, results);
    if (status != TRK_OK)
        trk_results_clear(lib_results_tables(results));
    return lib_status(status);
}

trkmpi_status trkmpi_reconstruct_cells(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                       const uint32_t *module, const uint16_t *channel0, const uint16_t *channel1,
                                       const float *activation, trkmpi_results *results)
{
    const trk_events batch = {
        .offset = offset, .module = module, .channel0 = channel0, .channel1 = channel1, .activation = activation};
    return reconstruct(tracker, stream, events, batch, NULL, results);
}

trkmpi_status trkmpi_reconstruct_measurements(trkmpi_tracker *tracker, int stream, size_t events,
                                              const uint64_t *offset, const uint32_t *module, const float *local,
                                              const float *variance, trkmpi_results *results)
{
    const trk_events batch = {
        .clustered = true, .offset = offset, .module = module, .local = local, .variance = variance};
    return reconstruct(tracker, stream, events, batch, NULL, results);
}

trkmpi_status trkmpi_extend_cells(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                  const uint32_t *module, const uint16_t *channel0, const uint16_t *channel1,
                                  const float *activation, const trkmpi_tracks *tracks, trkmpi_results *results)
{
    LIB_REQUIRE(tracks);
    const trk_events batch = {
        .offset = offset, .module = module, .channel0 = channel0, .channel1 = channel1, .activation = activation};
    return reconstruct(tracker, stream, events, batch, tracks, results);
}

trkmpi_status trkmpi_extend_measurements(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                         const uint32_t *module, const float *local, const float *variance,
                                         const trkmpi_tracks *tracks, trkmpi_results *results)
{
    LIB_REQUIRE(tracks);
    const trk_events batch = {
        .clustered = true, .offset = offset, .module = module, .local = local, .variance = variance};
    return reconstruct(tracker, stream, events, batch, tracks, results);
}
