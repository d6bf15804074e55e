/* lib/internal.h: what the public handles hold, and how the inner parts' errors reach trkmpi_last_error. */
#pragma once

#include "gpu/engine.h"
#include "lib/trkmpi.h"
#include "model/config.h"
#include "model/detector.h"
#include "model/given.h"
#include "model/results.h"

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

struct trkmpi_tracker {
    trk_engine *engine;
    int gpu, streams;
};

trk_status lib_check_stream(const trkmpi_tracker *tracker, int stream);

/* Checks that the columns fit each other and this many events, and lends them. */
trk_status lib_tracks_view(const trkmpi_tracks *tracks, size_t events, trk_given_tracks *given);

/* The pipeline fills the tables; `finish` then turns their counts into offsets. */
trk_results *lib_results_tables(trkmpi_results *results);
trk_status lib_results_finish(trkmpi_results *results);
