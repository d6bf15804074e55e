/* lib/internal.h: what the public handles hold, and how the inner parts' errors reach trkmpi_last_error. */
#pragma once

#include "gpu/engine.h"
#include "lib/trkmpi.h"
#include "model/config.h"
#include "model/detector.h"
#include "model/given.h"
#include "model/planes.h"
#include "model/results.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* The calling thread's message. */
trk_error *lib_error(void);

#define lib_status(status) ((trkmpi_status)(status))
#define lib_misuse(...) lib_status(trk_misuse(lib_error(), __VA_ARGS__))
#define lib_no_memory() lib_status(trk_fail(lib_error(), "out of host memory"))

#define LIB_REQUIRE(condition)                                      \
    do {                                                            \
        if (!(condition))                                           \
            return lib_misuse("%s needs %s", __func__, #condition); \
    } while (0)

#define LIB_TYPE(type) LIB_TYPE_##type
#define LIB_TYPE_uint8_t TRKMPI_UINT8
#define LIB_TYPE_uint16_t TRKMPI_UINT16
#define LIB_TYPE_uint32_t TRKMPI_UINT32
#define LIB_TYPE_uint64_t TRKMPI_UINT64
#define LIB_TYPE_float TRKMPI_FLOAT32

/* Refuses to treat a column of one type as another. */
trk_status lib_check_type(const char *column, trkmpi_type actual, trkmpi_type named);

struct trkmpi_detector {
    trk_detector inner;
    uint64_t columns_set; /* a bit for each of TRK_MODULE_COLUMNS */
};

/* Names a required column that was not set, or else the first bad value. */
trk_status lib_detector_check(const trkmpi_detector *detector);

struct trkmpi_config {
    trk_config inner;
};

/* A batch gives its stream back while its results wait for those of earlier ones, so there are more of these. */
enum { LIB_MAX_STREAMS = 1024, LIB_STAGINGS_A_STREAM = 2, LIB_REMEMBERED_CALLS = 1024 };

/* A batch's results on their way to the caller's. */
typedef struct {
    trk_results results;
    trk_results_room room;
} lib_staging;

/* Things that calls take and return, by their numbers. */
typedef struct {
    int count;
    bool is_taken[LIB_MAX_STREAMS * LIB_STAGINGS_A_STREAM];
} lib_shelf;

struct trkmpi_tracker {
    trk_engine *engine;
    int gpu;
    trk_reference reference;
    trk_detector modules; /* and nothing else of it: they explain a bad event */
    pthread_mutex_t lock; /* for what it has seen, and the shelves */
    pthread_cond_t returned;
    lib_shelf streams, stagings;
    trk_tally seen; /* of recent events */
    uint64_t seen_prints[LIB_REMEMBERED_CALLS], seen_calls;
    lib_staging staging[];
};

trk_status lib_check_stream(const trkmpi_tracker *tracker, int stream);

/* Waits for this one, or with TRKMPI_ANY_STREAM for the first that is free, and gives its number. */
int lib_take(trkmpi_tracker *tracker, lib_shelf *shelf, int wanted);
void lib_return(trkmpi_tracker *tracker, lib_shelf *shelf, int number);

/* Reconstructs on that stream, or on as many as the events can use. The results must be empty. */
trk_status lib_spread(trkmpi_tracker *tracker, int stream, const trk_events *events, trkmpi_results *results);

/* Checks that the columns fit each other and this many events, and lends them. */
trk_status lib_tracks_view(const trkmpi_tracks *tracks, size_t events, trk_given_tracks *given);

struct trkmpi_results {
    trk_results inner;
    uint64_t *offsets[TRK_TABLE_COUNT]; /* into each table */
    trk_error fault;
    char warnings[2048];
    atomic_bool is_cancelled;
};

void lib_results_clear(trkmpi_results *results);

/* Once the pipeline has filled the tables: turns their counts into offsets. */
trk_status lib_results_finish(trkmpi_results *results);

/* Words the results' fault and warnings. */
void lib_results_judge(trkmpi_results *results, trkmpi_tracker *tracker, const trk_events *events);
