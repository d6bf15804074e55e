/* bench/in_memory.c: times the engine from host memory to host memory, and prints the figures as JSON.
 *
 *     in_memory EVENTS.h5 PRESET|CONFIG.json cuda|cpu EVENTS STREAMS BATCH [stages]
 *
 * Each stream takes the file's first BATCH events, which are read once, again and again. With 0 for STREAMS or BATCH,
 * the engine chooses. */
#include "gpu/engine.h"
#include "hdf5io/events/file.h"
#include "model/config/load.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WARM_UP_BATCHES = 2 };

typedef struct {
    trk_engine_options options;
    trk_engine *engine;
    events_reader *reader;
    void *buffer;
    trk_events batch;
} benchmark;

static trk_status start_engine(benchmark *b, const char *preset, trk_error *error)
{
    const bool is_file = strstr(preset, ".json");
    trk_config config;
    TRK_TRY(trk_config_load(&(trk_config_request){.preset = is_file ? NULL : preset, .file = is_file ? preset : NULL},
                            &config, error));
    trk_engine_choose(&b->options, SIZE_MAX, omp_get_max_threads());
    TRK_TRY(trk_engine_create(&b->options, &b->engine, error));
    trk_detector detector;
    TRK_TRY(events_read_detector(b->reader, &detector, error));
    trk_tables tables = {0};
    void *on_device;
    trk_status status = trk_tables_build(&detector, &config, &tables, error);
    if (status == TRK_OK)
        status = trk_engine_place_tables(b->engine, &tables, &on_device, error);
    free(tables.data);
    trk_detector_free(&detector);
    return status == TRK_OK ? trk_engine_adopt_tables(b->engine, error) : status;
}

static trk_status read_batch(benchmark *b, uint32_t count, trk_error *error)
{
    const events_index *index = events_get_index(b->reader);
    if (count == 0)
        for (count = 1; count < index->count && index->offset[count + 1] <= trk_engine_batch_cells(b->engine);)
            count++;
    if (count > index->count)
        return trk_misuse(error, "the file has fewer events than a batch");
    b->buffer = trk_engine_host_alloc(b->engine, events_buffer_bytes(b->reader, 0, count));
    if (!b->buffer)
        return trk_fail(error, "out of host memory");
    return events_read(b->reader, 0, count, b->buffer, &b->batch, error);
}

static trk_status repeat_batch(const benchmark *b, int stream, long batches, trk_results *results, trk_error *error)
{
    for (long i = 0; i < batches; i++) {
        trk_results_clear(results);
        TRK_TRY(trk_engine_run(b->engine, stream, &b->batch, results, error));
    }
    return TRK_OK;
}

static void report(const benchmark *b, long batches, double seconds, size_t tracks, const trk_stream_usage *warm_up)
{
    const double per_stream = (double)batches * b->batch.count, events = per_stream * b->options.streams;
    const trk_stream_usage usage = trk_engine_usage(b->engine, 0);
    printf("{\"events\": %.0f, \"streams\": %d, \"batch\": %u, \"events_per_second\": %.1f, \"ms_per_batch\": %.3f, "
           "\"tracks_per_batch\": %zu, \"stage_ms_per_event\": {",
           events, b->options.streams, b->batch.count, events / seconds, 1e3 * seconds / (double)batches, tracks);
    for (int stage = 0; stage < TRK_STAGE_COUNT; stage++)
        printf("%s\"%s\": %.3f", stage ? ", " : "", trk_stage_name((trk_stage)stage),
               1e3 * (usage.seconds[stage] - warm_up->seconds[stage]) / per_stream);
    printf("}}\n");
}

static trk_status measure(const benchmark *b, long events, trk_error *error)
{
    const long batches = (events - 1) / ((long)b->batch.count * b->options.streams) + 1;
    trk_status outcome = TRK_OK;
    trk_stream_usage warm_up = {0};
    double start = 0, end = 0;
    size_t tracks = 0;
#pragma omp parallel num_threads(b->options.streams)
    {
        const int stream = omp_get_thread_num();
        trk_results results = {0};
        trk_error own;
        trk_status status = repeat_batch(b, stream, WARM_UP_BATCHES, &results, &own);
#pragma omp barrier
#pragma omp single
        {
            warm_up = trk_engine_usage(b->engine, 0);
            start = omp_get_wtime();
        }
        if (status == TRK_OK)
            status = repeat_batch(b, stream, batches, &results, &own);
#pragma omp critical
        {
            end = omp_get_wtime();
            tracks = results.rows[TRK_TABLE_tracks];
            if (status != TRK_OK) {
                outcome = status;
                *error = own;
            }
        }
        trk_results_free(&results);
    }
    if (outcome == TRK_OK)
        report(b, batches, end - start, tracks, &warm_up);
    return outcome;
}

static trk_status run(benchmark *b, int argc, char **argv, trk_error *error)
{
    if (argc < 7)
        return trk_misuse(error,
                          "usage: in_memory EVENTS.h5 PRESET|CONFIG.json cuda|cpu EVENTS STREAMS BATCH [stages]");
    b->options = (trk_engine_options){.gpu = strcmp(argv[3], "cpu") == 0 ? TRK_CPU : 0,
                                      .streams = (int)strtol(argv[5], NULL, 10),
                                      .time_stages = argc > 7};
    TRK_TRY(events_open(argv[1], &b->reader, error));
    TRK_TRY(start_engine(b, argv[2], error));
    TRK_TRY(read_batch(b, (uint32_t)strtoul(argv[6], NULL, 10), error));
    return measure(b, strtol(argv[4], NULL, 10), error);
}

int main(int argc, char **argv)
{
    trk_gpu_prepare_process();
    benchmark b = {0};
    trk_error error;
    const trk_status status = run(&b, argc, argv, &error);
    if (status != TRK_OK)
        fprintf(stderr, "in_memory: %s\n", error.message);
    if (b.buffer)
        trk_engine_host_free(b.engine, b.buffer);
    trk_engine_destroy(b.engine);
    if (b.reader)
        events_close(b.reader);
    return (int)status;
}
