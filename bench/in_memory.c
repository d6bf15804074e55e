/* bench/in_memory.c: times the engine from host memory to host memory, and prints the figures as JSON.
 *
 *     in_memory EVENTS.h5 PRESET|CONFIG.json cuda|cpu EVENTS STREAMS BATCH [stages]
 *
 * The file's events, up to 1 GiB of them, are read once and cut into batches, which the streams take in turn, again and
 * again, until EVENTS are done. With 0 for STREAMS or BATCH, the engine chooses. */
#include "gpu/engine.h"
#include "hdf5io/events/file.h"
#include "model/config/load.h"

#include <inttypes.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { WARM_UP_BATCHES = 2, MOST_INPUT_BYTES = 1 << 30, RESULT_BYTES_A_CELL = 16 };

typedef struct {
    trk_engine_options options;
    trk_engine *engine;
    events_reader *reader;
    void *buffer;
    trk_events events;
    uint32_t batch;    /* events */
    size_t room_bytes; /* for each stream's results */
    char *rooms;
    trk_results *results; /* by stream */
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

static trk_status read_events(benchmark *b, uint32_t batch, trk_error *error)
{
    const events_index *index = events_get_index(b->reader);
    if (MAX(batch, 1) > index->count)
        return trk_misuse(error, "the file has fewer events than a batch");
    uint32_t count = MAX(batch, 1);
    while (count < index->count && events_buffer_bytes(b->reader, 0, count + 1) <= MOST_INPUT_BYTES)
        count++;
    const size_t event_cells = (index->offset[count] - index->offset[0]) / count + 1;
    const size_t fitting =
        MIN(trk_engine_batch_rows(b->engine, false) / event_cells, trk_engine_batch_events(b->engine));
    b->batch = batch > 0 ? batch : (uint32_t)MIN(MAX(fitting, 1), count);
    b->room_bytes = roundup(b->batch * event_cells * RESULT_BYTES_A_CELL, 4096);
    b->buffer = trk_engine_host_alloc(b->engine, events_buffer_bytes(b->reader, 0, count));
    if (!b->buffer)
        return trk_fail(error, "out of host memory");
    return events_read(b->reader, 0, count, b->buffer, &b->events, error);
}

static trk_status reserve_results(benchmark *b, trk_error *error)
{
    b->rooms = trk_engine_host_alloc(b->engine, (size_t)b->options.streams * b->room_bytes);
    b->results = calloc((size_t)b->options.streams, sizeof *b->results);
    return b->rooms && b->results ? TRK_OK : trk_fail(error, "out of host memory");
}

/* The last batch of a cycle ends with the last event, and so may repeat some of the batch before. */
static trk_status run_batch(const benchmark *b, int stream, long number, trk_error *error)
{
    const uint32_t first = (uint32_t)(number % howmany(b->events.count, b->batch)) * b->batch;
    const trk_events batch = trk_events_slice(&b->events, MIN(first, b->events.count - b->batch), b->batch);
    trk_results *results = &b->results[stream];
    trk_results_clear(results);
    results->room = &(trk_results_room){.base = b->rooms + (size_t)stream * b->room_bytes, .size = b->room_bytes};
    const trk_status status = trk_engine_run(b->engine, stream, &batch, results, error);
    results->room = NULL;
    return status;
}

static trk_status run_batches(const benchmark *b, long batches, size_t *tracks, trk_error *error)
{
    trk_status outcome = TRK_OK;
    size_t sum = 0;
#pragma omp parallel for schedule(dynamic) num_threads(b->options.streams) reduction(+ : sum)
    for (long number = 0; number < batches; number++) {
        const int stream = omp_get_thread_num();
        trk_error own;
        if (run_batch(b, stream, number, &own) != TRK_OK) {
#pragma omp critical
            {
                outcome = TRK_FAILED;
                *error = own;
            }
        }
        sum += b->results[stream].rows[TRK_TABLE_tracks];
    }
    *tracks = sum;
    return outcome;
}

static trk_stream_usage total_usage(const benchmark *b)
{
    trk_stream_usage total = {0};
    for (int stream = 0; stream < b->options.streams; stream++) {
        const trk_stream_usage usage = trk_engine_usage(b->engine, stream);
        for (int stage = 0; stage < TRK_STAGE_COUNT; stage++)
            total.seconds[stage] += usage.seconds[stage];
        total.retries += usage.retries;
        total.graphs += usage.graphs;
        total.launches = MAX(total.launches, usage.launches);
    }
    return total;
}

static trk_status measure(const benchmark *b, long wanted_events, trk_error *error)
{
    const long streams = b->options.streams, a_stream = (wanted_events - 1) / (b->batch * streams) + 1;
    const long batches = a_stream * streams;
    size_t tracks;
    TRK_TRY(run_batches(b, WARM_UP_BATCHES * streams, &tracks, error));
    const trk_stream_usage before = total_usage(b);
    const double start = omp_get_wtime();
    TRK_TRY(run_batches(b, batches, &tracks, error));
    const double seconds = omp_get_wtime() - start, events = (double)batches * b->batch;
    const trk_stream_usage after = total_usage(b);
    printf("{\"events\": %.0f, \"streams\": %ld, \"batch\": %u, \"events_per_second\": %.1f, \"ms_per_batch\": %.3f, "
           "\"tracks_per_batch\": %zu, \"launches_per_batch\": %u, \"graphs\": %" PRIu64 ", \"retries\": %" PRIu64
           ", \"stage_ms_per_event\": {",
           events, streams, b->batch, events / seconds, 1e3 * seconds / (double)a_stream, tracks / (size_t)batches,
           after.launches, after.graphs - before.graphs, after.retries - before.retries);
    for (int stage = 0; stage < TRK_STAGE_COUNT; stage++)
        printf("%s\"%s\": %.3f", stage ? ", " : "", trk_stage_name((trk_stage)stage),
               1e3 * (after.seconds[stage] - before.seconds[stage]) / events);
    printf("}}\n");
    return TRK_OK;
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
    TRK_TRY(read_events(b, (uint32_t)strtoul(argv[6], NULL, 10), error));
    TRK_TRY(reserve_results(b, error));
    return measure(b, MAX(strtol(argv[4], NULL, 10), 1), error);
}

int main(int argc, char **argv)
{
    trk_gpu_prepare_process();
    benchmark b = {0};
    trk_error error;
    const trk_status status = run(&b, argc, argv, &error);
    if (status != TRK_OK)
        fprintf(stderr, "in_memory: %s\n", error.message);
    for (int stream = 0; b.results && stream < b.options.streams; stream++)
        trk_results_free(&b.results[stream]);
    free(b.results);
    if (b.rooms)
        trk_engine_host_free(b.engine, b.rooms);
    if (b.buffer)
        trk_engine_host_free(b.engine, b.buffer);
    trk_engine_destroy(b.engine);
    if (b.reader)
        events_close(b.reader);
    return (int)status;
}
