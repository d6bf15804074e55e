/* lib/tracker.c: an engine with its tables in place, whose streams calls take and return. */
#include "gpu/engine.h"
#include "lib/internal.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    if (streams < 1 || streams > LIB_MAX_STREAMS)
        return lib_misuse("a tracker has 1 to %d streams, not %d", LIB_MAX_STREAMS, streams);
    trkmpi_tracker *made = calloc(1, sizeof *made + (size_t)streams * LIB_STAGINGS_A_STREAM * sizeof *made->staging);
    const uint32_t count = detector->inner.module_count;
    trk_module *modules = malloc(count * sizeof *modules);
    if (!made || !modules) {
        free(made);
        free(modules);
        return lib_no_memory();
    }
    memcpy(modules, detector->inner.modules, count * sizeof *modules);
    made->modules = (trk_detector){.modules = modules, .module_count = count};
    pthread_mutex_init(&made->lock, NULL);
    pthread_cond_init(&made->returned, NULL);
    made->streams.count = streams;
    made->stagings.count = streams * LIB_STAGINGS_A_STREAM;
    made->gpu = device == TRKMPI_CPU ? TRK_CPU : device;

    const trk_engine_options options = {.gpu = made->gpu, .streams = streams, .pool_bytes = memory_bytes};
    trk_tables tables = {0};
    trk_status status = lib_detector_check(detector);
    if (status == TRK_OK) {
        made->reference = trk_reference_of(&detector->inner, &config->inner);
        status = trk_tables_build(&detector->inner, &config->inner, &tables, lib_error());
    }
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
    if (!tracker)
        return;
    if (tracker->engine) {
        void *callers = trk_gpu_save_current(tracker->gpu);
        for (lib_staging *each = tracker->staging; each < tracker->staging + tracker->stagings.count; each++) {
            trk_results_free(&each->results);
            if (each->room.base)
                trk_engine_host_free(tracker->engine, each->room.base);
        }
        trk_engine_destroy(tracker->engine);
        trk_gpu_restore_current(tracker->gpu, callers);
    }
    trk_detector_free(&tracker->modules);
    pthread_mutex_destroy(&tracker->lock);
    pthread_cond_destroy(&tracker->returned);
    free(tracker);
}

int trkmpi_tracker_reference_plane(const trkmpi_tracker *tracker, float plane[12])
{
    if (!tracker || !tracker->reference.is_plane)
        return 0;
    if (plane) {
        memcpy(plane, tracker->reference.origin, sizeof tracker->reference.origin);
        memcpy(plane + 3, tracker->reference.axes, sizeof tracker->reference.axes);
    }
    return 1;
}

trk_status lib_check_stream(const trkmpi_tracker *tracker, int stream)
{
    if (stream != TRKMPI_ANY_STREAM && (stream < 0 || stream >= tracker->streams.count))
        return trk_misuse(lib_error(), "there is no stream %d; choose from 0 to %d", stream,
                          tracker->streams.count - 1);
    return TRK_OK;
}

static int first_free(const lib_shelf *shelf, int wanted)
{
    for (int number = 0; number < shelf->count; number++)
        if (!shelf->is_taken[number] && (wanted == number || wanted == TRKMPI_ANY_STREAM))
            return number;
    return -1;
}

int lib_take(trkmpi_tracker *tracker, lib_shelf *shelf, int wanted)
{
    pthread_mutex_lock(&tracker->lock);
    int found;
    while ((found = first_free(shelf, wanted)) < 0)
        pthread_cond_wait(&tracker->returned, &tracker->lock);
    shelf->is_taken[found] = true;
    pthread_mutex_unlock(&tracker->lock);
    return found;
}

void lib_return(trkmpi_tracker *tracker, lib_shelf *shelf, int number)
{
    pthread_mutex_lock(&tracker->lock);
    shelf->is_taken[number] = false;
    pthread_cond_broadcast(&tracker->returned);
    pthread_mutex_unlock(&tracker->lock);
}
