/* gpu/engine.c: sets up an engine's pool, streams and tables, and chooses their sizes. */
#include "gpu/alignment/alignment.h"
#include "gpu/engine_state.h"
#include "gpu/geometry/build.h"
#include "gpu/pipeline.h"

#include <stdlib.h>
#include <sys/param.h>

#define MIB ((size_t)1 << 20)

/* A stream's thread sleeps while the GPU has its batch, so their number does not follow that of the cores. */
static const int GPU_STREAMS = 16;

/* A usual batch takes under half of a GPU stream's share. The rest is for the queues of dense events. */
static const size_t GPU_SHARE = 896 * MIB, GPU_SMALLEST_SHARE = 256 * MIB, GPU_POOL = 7168 * MIB;
static const size_t CPU_SHARE = 256 * MIB, CPU_POOL = 4096 * MIB;

/* So many dense batches fill a GPU, and each may take that part of the pool for its queues. */
static const size_t FEWEST_GPU_BATCHES = 4;

/* A batch's cells. The CPU's fit its caches; the GPU's bound the host memory that its results take. */
static const size_t GPU_BATCH_CELLS = 6 << 20, CPU_BATCH_CELLS = 1 << 16;

/* Heavy-ion events get a larger pool and fewer streams. */
static const size_t BYTES_A_CELL = 62, LARGEST_POOL = 15360 * MIB;

void trk_gpu_prepare_process(void)
{
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "16", 0); /* with the usual 8, a long kernel holds up another stream's */
}

void trk_engine_choose(trk_engine_options *options, size_t memory_share, int threads)
{
    const bool gpu = options->gpu != TRK_CPU;
    const int useful = gpu ? GPU_STREAMS : threads;
    const size_t most_streams = (size_t)(options->streams > 0 ? options->streams : useful);
    const size_t event_bytes = BYTES_A_CELL * options->event_cells;
    if (options->pool_bytes == 0) {
        const size_t wanted = gpu ? MAX(MIN(most_streams, (size_t)GPU_STREAMS) * GPU_SHARE, GPU_POOL)
                                  : MAX(most_streams * CPU_SHARE, CPU_POOL);
        options->pool_bytes = MIN(MAX(wanted, MIN(most_streams * event_bytes, LARGEST_POOL)), memory_share / 4 * 3);
    }
    if (options->streams == 0) {
        const size_t arenas = options->pool_bytes / MAX(gpu ? GPU_SMALLEST_SHARE : CPU_SHARE / 2, event_bytes);
        options->streams = (int)MIN(most_streams, MAX(arenas, 1));
    }
}

static trk_status open_runners(trk_engine *engine, trk_error *error)
{
    trk_engine_options *options = &engine->options;
    for (int i = 0; i < options->streams; i++)
        TRK_TRY(stream_open(&engine->runners[i].stream, options->gpu, error));
    engine->backend = engine->runners[0].stream.backend;
    engine->memory = engine->backend->alloc(options->gpu, options->pool_bytes);
    if (!engine->memory)
        return trk_fail(error, "cannot allocate a pool of %zu MiB on the %s; ask for less with --memory",
                        options->pool_bytes / MIB, options->gpu == TRK_CPU ? "host" : "GPU");
    if (options->aligned_modules > 0)
        TRK_TRY(alignment_place_table(engine->memory, &options->pool_bytes, options->aligned_modules,
                                      &engine->alignment, error));
    if (!pool_open(&engine->pool, options->pool_bytes, options->streams))
        return trk_fail(error, "out of host memory");
    engine->batch_bytes =
        MAX(engine->pool.share, options->gpu == TRK_CPU ? 0 : options->pool_bytes / FEWEST_GPU_BATCHES);
    for (int i = 0; i < options->streams; i++) {
        stream_runner *runner = &engine->runners[i];
        runner->report = trk_engine_host_alloc(engine, sizeof *runner->report);
        if (!runner->report)
            return trk_fail(error, "out of host memory");
        runner->readers = &engine->readers;
        runner->computers = &engine->computers;
        runner->stream.arena.base = engine->memory;
        runner->stream.timed = options->time_stages;
        runner->geometry = &engine->geometry;
        runner->config = &engine->header.config;
        runner->alignment = options->aligned_modules > 0 ? &engine->alignment : NULL;
        runner->last_stage = options->last_stage == 0 ? (trk_stage)TRK_LAST_STAGE : options->last_stage;
    }
    return TRK_OK;
}

/* A few heavy-ion events fill a GPU. More would only end together, and then all read while it idles. */
static size_t most_computing(const trk_engine_options *options)
{
    const size_t filling_cells = (size_t)128 << 20;
    if (options->gpu == TRK_CPU || options->event_cells == 0)
        return (size_t)options->streams;
    return MIN(MAX(filling_cells / options->event_cells, FEWEST_GPU_BATCHES), (size_t)options->streams);
}

trk_status trk_engine_create(const trk_engine_options *options, trk_engine **engine, trk_error *error)
{
    *engine = NULL;
    if (options->streams < 1 || options->pool_bytes == 0)
        return trk_misuse(error, "an engine needs at least one stream and some memory");
    trk_engine *made = calloc(1, sizeof *made + (size_t)options->streams * sizeof *made->runners);
    if (!made)
        return trk_fail(error, "out of host memory");
    made->options = *options;
    pthread_mutex_init(&made->factors_lock, NULL);
    /* If all streams shared a few cores, they would end their reading together, and cores and GPU would take turns. */
    sem_init(&made->readers, 0, (unsigned)MAX(options->threads, (options->streams + 1) / 2));
    sem_init(&made->computers, 0, (unsigned)most_computing(options));
    const trk_status status = open_runners(made, error);
    if (status == TRK_OK)
        *engine = made;
    else
        trk_engine_destroy(made);
    return status;
}

void trk_engine_destroy(trk_engine *engine)
{
    if (!engine)
        return;
    for (stream_runner *runner = engine->runners; runner < engine->runners + engine->options.streams; runner++) {
        stream_close(&runner->stream);
        if (runner->report)
            trk_engine_host_free(engine, runner->report);
    }
    if (engine->backend) {
        engine->backend->release(engine->options.gpu, engine->memory);
        engine->backend->release(engine->options.gpu, engine->tables);
    }
    pool_close(&engine->pool);
    sem_destroy(&engine->readers);
    sem_destroy(&engine->computers);
    pthread_mutex_destroy(&engine->factors_lock);
    free(engine);
}

trk_status trk_tables_build(const trk_detector *detector, const trk_config *config, trk_tables *tables,
                            trk_error *error)
{
    TRK_TRY(tables_derive(detector, config, tables, error));
    const trk_geometry geometry = tables_geometry(tables->data, tables->data);
    const trk_status status = pipeline_check(&geometry, config, error);
    if (status != TRK_OK) {
        free(tables->data);
        *tables = (trk_tables){0};
    }
    return status;
}

trk_status trk_engine_place_tables(trk_engine *engine, const trk_tables *tables, void **on_device, trk_error *error)
{
    engine->batch_cells = 0;
    engine->backend->release(engine->options.gpu, engine->tables);
    *on_device = engine->tables = engine->backend->alloc(engine->options.gpu, tables->bytes);
    if (!engine->tables)
        return trk_fail(error, "no memory for %zu MiB of detector tables", tables->bytes / MIB + 1);
    if (tables->data)
        stream_upload(&engine->runners[0].stream, engine->tables, tables->data, tables->bytes);
    return stream_wait(&engine->runners[0].stream, error);
}

/* Halves a batch until it takes at most two thirds of a stream's share, which leaves room for buffers to grow. */
static void choose_batch(trk_engine *engine)
{
    const stream_runner *runner = &engine->runners[0];
    const size_t room = engine->pool.share / 3 * 2;
    const bool gpu = engine->options.gpu != TRK_CPU;
    batch_plan plan = plan_rows(&engine->factors[0], gpu ? MAX_BATCH_EVENTS : 8, 0, false, 0);
    while (plan.events > 1 && runner_measure(runner, &plan) > room / 2)
        plan.events /= 2;
    engine->batch_events = plan.events;
    for (engine->batch_cells = gpu ? GPU_BATCH_CELLS : CPU_BATCH_CELLS; engine->batch_cells > CPU_BATCH_CELLS;
         engine->batch_cells -= engine->batch_cells / 8) {
        plan = plan_rows(&engine->factors[0], (engine->batch_events + 7) / 8, engine->batch_cells, false, 0);
        if (runner_measure(runner, &plan) <= room)
            break;
    }
}

trk_status trk_engine_adopt_tables(trk_engine *engine, trk_error *error)
{
    trk_stream *stream = &engine->runners[0].stream;
    stream_download(stream, &engine->header, engine->tables, sizeof engine->header);
    TRK_TRY(stream_wait(stream, error));
    engine->geometry = tables_geometry(&engine->header, engine->tables);
    for (int clustered = 0; clustered < 2; clustered++)
        engine->factors[clustered] = plan_first_factors(&engine->geometry, clustered);
    for (stream_runner *runner = engine->runners; runner < engine->runners + engine->options.streams; runner++) {
        trk_tally *tally = &runner->report->tally;
        runner->plan = (batch_plan){0};
        tally->pass_count = (uint32_t)engine->header.config.pass_count;
        tally->layer_count = engine->geometry.layer_counts.count;
        memcpy(tally->labels, engine->header.layer_labels, sizeof tally->labels);
    }
    choose_batch(engine);
    return TRK_OK;
}

trk_status trk_engine_check_finding(const trk_engine *engine, trk_error *error)
{
    if (engine->runners[0].last_stage < TRK_STAGE_seeding)
        return TRK_OK;
    if (engine->header.field_is_askew)
        return trk_misuse(
            error, "the field lies mostly across the z axis and bends tracks of pt_min, which are then found only in "
                   "flat planes on one side of the beam spot; for planes on both sides, try the preset telescope");
    if (engine->header.can_seed)
        return TRK_OK;
    if (engine->geometry.gas_count > 0)
        return trk_misuse(error, "no pass can make a seed in this detector, whose layers are gas; use the preset tpc");
    return trk_misuse(error, "no pass can make a seed in this detector: that takes two layers of pixels or of stereo "
                             "strips, whose two sides must have one layer label. They must lie one behind the other as "
                             "seen from the beam spot, and within the pass's seed_layer_min and seed_layer_max");
}

void *trk_engine_host_alloc(trk_engine *engine, size_t bytes)
{
    return engine->backend->host_alloc(engine->options.gpu, bytes);
}

void trk_engine_host_free(trk_engine *engine, void *memory)
{
    engine->backend->host_release(memory);
}

size_t trk_engine_batch_rows(const trk_engine *engine, bool clustered)
{
    return (size_t)((float)engine->batch_cells / plan_cells_a_row(&engine->geometry, clustered));
}

uint32_t trk_engine_batch_events(const trk_engine *engine)
{
    return engine->batch_events;
}

void trk_engine_warm_up(trk_engine *engine, unsigned requests)
{
    const trk_events empty = {.count = 1, .offset = (const uint64_t[]){0, 0}};
    trk_results results = {.requests = requests};
    trk_engine_run(engine, 0, &empty, &results, &(trk_error){0}); /* a failure that matters comes again */
    trk_results_free(&results);
    stream_runner *runner = &engine->runners[0];
    runner->usage = (trk_stream_usage){0};
    runner->plan = (batch_plan){0};
    memset(runner->stream.seconds, 0, sizeof runner->stream.seconds);
}

trk_stream_usage trk_engine_usage(const trk_engine *engine, int stream)
{
    const stream_runner *runner = &engine->runners[stream];
    trk_stream_usage usage = runner->usage;
    memcpy(usage.seconds, runner->stream.seconds, sizeof usage.seconds);
    usage.peak_bytes = runner->stream.arena.peak;
    return usage;
}
