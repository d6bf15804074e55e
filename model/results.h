/* model/results.h: what the pipeline finds, as growing tables of columns that mirror the tracks file. */
#pragma once

#include "model/error.h"
#include "model/tally.h"

#include <stddef.h>
#include <stdint.h>

/* The tables and columns that are filled only on request. */
enum { TRK_WRITE_MEASUREMENTS = 1, TRK_WRITE_CELL_LINKS = 2, TRK_WRITE_SEEDS = 4, TRK_WRITE_STATES = 8 };

#define TRK_RESULT_TABLES(X) X(events) X(tracks) X(hits) X(measurements) X(cell_links) X(seeds)

/* X(table, name, type, width, request, meaning). A column named CHILD_count counts the rows that each row owns in the
 * table CHILDs; the file holds it as CHILD_offset. */
#define TRK_RESULT_COLUMNS(X)                                                                                        \
    X(events, status, uint32_t, 1, 0, "a trk_event_status")                                                          \
    X(events, limited, uint32_t, 1, 0, "a bit for each bound on work that the event reached; 0 if none")             \
    X(events, track_count, uint32_t, 1, 0, "")                                                                       \
    X(events, measurement_count, uint32_t, 1, TRK_WRITE_MEASUREMENTS, "")                                            \
    X(events, cell_link_count, uint32_t, 1, TRK_WRITE_CELL_LINKS, "")                                                \
    X(events, seed_count, uint32_t, 1, TRK_WRITE_SEEDS, "")                                                          \
    X(tracks, parameters, float, 5, 0, "d0, z0, phi, theta and q/p at the perigee")                                  \
    X(tracks, covariance, float, 15, 0, "lower triangle, row by row")                                                \
    X(tracks, chi2, float, 1, 0, "of the fit")                                                                       \
    X(tracks, ndf, uint16_t, 1, 0, "measured coordinates less five")                                                 \
    X(tracks, holes, uint8_t, 1, 0, "live layers crossed without a measurement, between the first and the last hit") \
    X(tracks, inner_holes, uint8_t, 1, 0, "live layers crossed before the first hit")                                \
    X(tracks, shared_hits, uint8_t, 1, 0, "hits that another track has too")                                         \
    X(tracks, outliers, uint8_t, 1, 0, "hits that the fit dropped")                                                  \
    X(tracks, pass, uint8_t, 1, 0, "the pass that found it")                                                         \
    X(tracks, hit_count, uint32_t, 1, 0, "")                                                                         \
    X(hits, module, uint32_t, 1, 0, "row in /detector/modules")                                                      \
    X(hits, local, float, 2, 0, "the measurement's u and v")                                                         \
    X(hits, measurement, uint32_t, 1, 0, "its index in the event")                                                   \
    X(hits, residual, float, 2, TRK_WRITE_STATES, "measurement less the track fitted without it, in u and v")        \
    X(hits, residual_variance, float, 2, TRK_WRITE_STATES, "of that residual; 0 for an unmeasured coordinate")       \
    X(hits, state, float, 6, TRK_WRITE_STATES, "smoothed x, y, z, phi, theta and q/p")                               \
    X(measurements, module, uint32_t, 1, TRK_WRITE_MEASUREMENTS, "row in /detector/modules")                         \
    X(measurements, local, float, 2, TRK_WRITE_MEASUREMENTS, "u and v")                                              \
    X(measurements, variance, float, 2, TRK_WRITE_MEASUREMENTS, "of u and v")                                        \
    X(measurements, size, uint16_t, 2, TRK_WRITE_MEASUREMENTS, "the cluster's extent in cells along u and v")        \
    X(cell_links, measurement, uint32_t, 1, TRK_WRITE_CELL_LINKS, "for each input cell; all ones if it was dropped") \
    X(seeds, measurements, uint32_t, TRK_SEED_HITS, TRK_WRITE_SEEDS, "inside out; all ones where there is none")     \
    X(seeds, pass, uint8_t, 1, TRK_WRITE_SEEDS, "the pass that made it")                                             \
    X(seeds, fate, uint8_t, 1, TRK_WRITE_SEEDS, "a trk_seed_fate")

typedef enum {
    TRK_SEED_KEPT,        /* its track passed ambiguity resolution */
    TRK_SEED_NO_TRACK,    /* the CKF found nothing that passes the cuts */
    TRK_SEED_AMBIGUOUS,   /* its track lost its measurements to others */
    TRK_SEED_NOT_FOLLOWED /* the run stopped after seeding */
} trk_seed_fate;

typedef enum {
#define X(table) TRK_TABLE_##table,
    TRK_RESULT_TABLES(X)
#undef X
        TRK_TABLE_COUNT
} trk_table;

/* Zeroed, with `requests` set, it is empty and ready. Columns that were not requested stay NULL. */
typedef struct {
    unsigned requests;
    size_t rows[TRK_TABLE_COUNT], capacity[TRK_TABLE_COUNT];
#define X(table, name, type, width, request, meaning) type *table##_##name;
    TRK_RESULT_COLUMNS(X)
#undef X
    trk_tally *tally; /* of these events; NULL until the pipeline has run */
} trk_results;

/* Adds uninitialised rows at the end of a table. */
trk_status trk_results_grow(trk_results *results, trk_table table, size_t rows, trk_error *error);

/* Empties the tables and keeps their memory. */
void trk_results_clear(trk_results *results);

void trk_results_free(trk_results *results);
