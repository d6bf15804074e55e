/* gpu/engine.h: the pipeline as its callers see it. An engine is one device and one memory pool; each of its streams
 * is driven by one host thread at a time, and different streams run side by side. */
#pragma once

#include "model/config.h"
#include "model/detector.h"
#include "model/events.h"
#include "model/results.h"

#include <stdbool.h>
#include <stddef.h>

enum { TRK_CPU = -1 }; /* in place of a GPU's ordinal */

typedef struct {
    char name[256];
    unsigned char uuid[16];
} trk_gpu_info;

/* For a program, before its first thread and any CUDA call: gives each stream a hardware queue of its own.
 * Those take memory, which dozens of processes on one GPU cannot spare. */
void trk_gpu_prepare_process(void);

/* The visible GPUs. With none, `why` says whether the build, the driver or the card is missing. */
int trk_gpu_count(trk_error *why);
trk_status trk_gpu_describe(int gpu, trk_gpu_info *info, trk_error *error);

/* Both create this process's context on the GPU if it has none. The first gives TRK_USAGE, and names the card, if this
 * build has no code for it. */
trk_status trk_gpu_check_code(int gpu, trk_error *error);
trk_status trk_gpu_free_memory(int gpu, size_t *bytes, trk_error *error);

/* An engine makes its GPU the thread's current one. Around its calls, these keep the one that other code had chosen.
 * For TRK_CPU they do nothing. */
void *trk_gpu_save_current(int gpu);
void trk_gpu_restore_current(int gpu, void *saved);

#define TRK_STAGES(X) \
    X(upload) X(clustering) X(spacepoints) X(seeding) X(ckf) X(ambiguity) X(extension) X(fit) X(download)

typedef enum {
#define X(name) TRK_STAGE_##name,
    TRK_STAGES(X)
#undef X
        TRK_STAGE_COUNT
} trk_stage;

const char *trk_stage_name(trk_stage stage);

typedef struct {
    int gpu;              /* an ordinal, or TRK_CPU */
    int streams;          /* at least 1 */
    size_t pool_bytes;    /* shared evenly by the streams; on the CPU, only pages that are used cost memory */
    trk_stage last_stage; /* from clustering to fit; before the fit there are no tracks. 0 runs all */
    bool time_stages;     /* fill trk_stream_usage.seconds */
    size_t event_cells;   /* in a usual event, for trk_engine_choose; 0 if unknown */
} trk_engine_options;

/* Fills `streams` and `pool_bytes` where they are 0, given the memory and the threads that this process may use. */
void trk_engine_choose(trk_engine_options *options, size_t memory_share, int threads);

typedef struct trk_engine trk_engine;

trk_status trk_engine_create(const trk_engine_options *options, trk_engine **engine, trk_error *error);
void trk_engine_destroy(trk_engine *engine);

/* Everything that kernels read of the detector and the configuration, as one block without pointers. */
typedef struct {
    void *data; /* from malloc */
    size_t bytes;
} trk_tables;

/* The detector must have passed trk_detector_check. */
trk_status trk_tables_build(const trk_detector *detector, const trk_config *config, trk_tables *tables,
                            trk_error *error);

/* Tables are replaced while no stream runs, in two steps. `place` makes room on the engine's device and copies `data`
 * there unless it is NULL; the caller may then broadcast from or into `*on_device`. `adopt` puts them in force. */
trk_status trk_engine_place_tables(trk_engine *engine, const trk_tables *tables, void **on_device, trk_error *error);
trk_status trk_engine_adopt_tables(trk_engine *engine, trk_error *error);

/* Fails if the configuration could find no track in this detector, and names one that could. Needs tables. */
trk_status trk_engine_check_finding(const trk_engine *engine, trk_error *error);

/* Host memory that the engine's device copies from at full speed. Any other memory works too, more slowly. */
void *trk_engine_host_alloc(trk_engine *engine, size_t bytes);
void trk_engine_host_free(trk_engine *engine, void *memory);

/* How many cells, and how many events, make a good batch for one stream. Needs tables. */
size_t trk_engine_batch_cells(const trk_engine *engine);
uint32_t trk_engine_batch_events(const trk_engine *engine);

/* Reconstructs a batch of any size and appends to `results`, one row of its events table for each event. Bad events
 * get a status and are no failure. On failure, the event that caused it is the first that was not appended. */
trk_status trk_engine_run(trk_engine *engine, int stream, const trk_events *events, trk_results *results,
                          trk_error *error);

typedef struct {
    double seconds[TRK_STAGE_COUNT]; /* on the device, summed over batches; upload includes a source's reading */
    size_t peak_bytes;               /* of the stream's arena */
    uint64_t bytes_up, bytes_down, batches, retries;
} trk_stream_usage;

trk_stream_usage trk_engine_usage(const trk_engine *engine, int stream);
