/* model/results.h: what the pipeline finds, as growing tables of columns that mirror the tracks file. */
#pragma once

#include "model/column.h"
#include "model/error.h"
#include "model/events.h"
#include "model/stages.h"
#include "model/tally.h"

#include <stddef.h>
#include <stdint.h>

/* The tables and columns that are filled only on request, and those that are left out on request. */
enum {
    TRK_WRITE_ALWAYS = 0,
    TRK_WRITE_MEASUREMENTS = 1,
    TRK_WRITE_CELL_LINKS = 2,
    TRK_WRITE_SEEDS = 4,
    TRK_WRITE_STATES = 8,
    TRK_OMIT_HITS = 16,
    TRK_WRITE_CLUSTERS = 32 /* packed, as model/clusters.h has them; every module must be gas */
};

/* X(table, owner, counts, offsets, cells_a_row): the tables below that of the events. The owner's column `counts` says
 * how many of the table's rows each of its own has; files and the library give it as the running sum `offsets`.
 * The last number only sizes the file's chunks, so TrackML's proportions serve for any detector. */
#define TRK_RESULT_TABLES(X)                                          \
    X(tracks, events, track_count, track_offset, 64)                  \
    X(hits, tracks, hit_count, hit_offset, 8)                         \
    X(vertices, events, vertex_count, vertex_offset, 2048)            \
    X(measurements, events, measurement_count, measurement_offset, 4) \
    X(cell_links, events, cell_link_count, cell_link_offset, 1)       \
    X(seeds, events, seed_count, seed_offset, 32)                     \
    X(words, events, word_count, word_offset, 10)

/* What a reader makes of a file that lacks a column. The same value stands where the column's stage did not run.
 * All ones are NaN in a float, and TRK_NONE in an index. */
typedef enum { TRK_ABSENT_REFUSED, TRK_ABSENT_ZEROS, TRK_ABSENT_ONES } trk_if_absent;

/* X(table, name, type, width, stage, request, if_absent, meaning). `stage` fills the column. */
#define TRK_RESULT_COLUMNS(X)                                                                                        \
    X(events, status, uint32_t, 1, download, ALWAYS, REFUSED, "a trk_event_status")                                  \
    X(events, limited, uint32_t, 1, download, ALWAYS, ZEROS,                                                         \
      "a bit for each bound on work that the event reached; 0 if none")                                              \
    X(events, track_count, uint32_t, 1, fit, ALWAYS, REFUSED, "")                                                    \
    X(events, vertex_count, uint32_t, 1, vertexing, ALWAYS, ZEROS, "")                                               \
    X(events, measurement_count, uint32_t, 1, clustering, MEASUREMENTS, REFUSED, "")                                 \
    X(events, cell_link_count, uint32_t, 1, clustering, CELL_LINKS, REFUSED, "")                                     \
    X(events, seed_count, uint32_t, 1, seeding, SEEDS, REFUSED, "")                                                  \
    X(events, word_count, uint32_t, 1, packing, CLUSTERS, REFUSED, "")                                               \
    X(events, cluster_count, uint32_t, 1, packing, CLUSTERS, REFUSED, "the clusters that its words hold")            \
    X(tracks, parameters, float, 5, fit, ALWAYS, REFUSED, "d0, z0, phi, theta and q/p at the perigee")               \
    X(tracks, covariance, float, 15, fit, ALWAYS, REFUSED, "lower triangle, row by row")                             \
    X(tracks, chi2, float, 1, fit, ALWAYS, REFUSED, "of the fit")                                                    \
    X(tracks, ndf, uint16_t, 1, fit, ALWAYS, REFUSED, "measured coordinates less five")                              \
    X(tracks, holes, uint8_t, 1, fit, ALWAYS, REFUSED,                                                               \
      "live layers crossed without a measurement, between the first and the last hit")                               \
    X(tracks, inner_holes, uint8_t, 1, fit, ALWAYS, ZEROS, "live layers crossed before the first hit")               \
    X(tracks, shared_hits, uint8_t, 1, fit, ALWAYS, ZEROS, "hits that another track has too")                        \
    X(tracks, outliers, uint8_t, 1, fit, ALWAYS, ZEROS, "hits that the fit dropped")                                 \
    X(tracks, later_hits, uint16_t, 1, fit, ALWAYS, ZEROS, "hits of a looper's later legs, which come last")         \
    X(tracks, pass, uint8_t, 1, fit, ALWAYS, ZEROS, "the pass that found it")                                        \
    X(tracks, dedx, float, 1, fit, ALWAYS, ONES, "in the activations' unit a mm; NaN if not measured")               \
    X(tracks, mass, float, 1, fit, ALWAYS, ONES, "that the fit assumed, GeV")                                        \
    X(tracks, vertex, uint32_t, 1, vertexing, ALWAYS, ONES, "its row among the event's vertices; all ones for none") \
    X(tracks, vertex_weight, float, 1, vertexing, ALWAYS, ZEROS, "in that vertex's fit, from 0 to 1")                \
    X(tracks, hit_count, uint32_t, 1, fit, ALWAYS, REFUSED, "")                                                      \
    X(hits, module, uint32_t, 1, fit, ALWAYS, REFUSED, "row in /detector/modules")                                   \
    X(hits, local, float, 2, fit, ALWAYS, REFUSED, "the measurement's u and v")                                      \
    X(hits, measurement, uint32_t, 1, fit, ALWAYS, REFUSED, "its index in the event")                                \
    X(hits, residual, float, 2, fit, STATES, REFUSED, "measurement less the track fitted without it, in u and v")    \
    X(hits, residual_variance, float, 2, fit, STATES, REFUSED, "of that residual; 0 for an unmeasured coordinate")   \
    X(hits, state, float, 6, fit, STATES, REFUSED, "smoothed x, y, z, phi, theta and q/p")                           \
    X(vertices, position, float, 3, vertexing, ALWAYS, ONES, "x, y and z; by falling sum of the tracks' pT^2")       \
    X(vertices, covariance, float, 6, vertexing, ALWAYS, ONES, "lower triangle, row by row")                         \
    X(vertices, chi2, float, 1, vertexing, ALWAYS, ONES, "the weighted sum of the tracks', and the beam's")          \
    X(vertices, ndf, float, 1, vertexing, ALWAYS, ONES, "twice its tracks' weights less 3; 2 more with the beam")    \
    X(measurements, module, uint32_t, 1, clustering, MEASUREMENTS, REFUSED, "row in /detector/modules")              \
    X(measurements, local, float, 2, clustering, MEASUREMENTS, REFUSED, "u and v")                                   \
    X(measurements, variance, float, 2, clustering, MEASUREMENTS, REFUSED, "of u and v")                             \
    X(measurements, size, uint16_t, 2, clustering, MEASUREMENTS, REFUSED,                                            \
      "the cluster's extent in cells along u and v")                                                                 \
    X(measurements, charge, float, 1, clustering, MEASUREMENTS, ONES, "the sum of its cells' activations")           \
    X(measurements, peak, float, 1, clustering, MEASUREMENTS, ONES, "in a gas, the highest of them")                 \
    X(measurements, width, float, 2, clustering, MEASUREMENTS, ONES, "in a gas, its rms along u and v, in cells")    \
    X(measurements, flags, uint8_t, 1, clustering, MEASUREMENTS, ZEROS,                                              \
      "1 and 2 at an edge in u and v; 4 times the level of its overlap with a neighbour")                            \
    X(cell_links, measurement, uint32_t, 1, clustering, CELL_LINKS, REFUSED,                                         \
      "for each input cell; all ones if it was dropped")                                                             \
    X(seeds, measurements, uint32_t, TRK_SEED_HITS, seeding, SEEDS, REFUSED,                                         \
      "inside out; all ones where there is none")                                                                    \
    X(seeds, pass, uint8_t, 1, seeding, SEEDS, REFUSED, "the pass that made it")                                     \
    X(seeds, fate, uint8_t, 1, seeding, SEEDS, REFUSED, "a trk_seed_fate")                                           \
    X(words, word, uint32_t, 1, packing, CLUSTERS, REFUSED, "of packed clusters")

typedef enum {
    TRK_SEED_KEPT,        /* its track passed ambiguity resolution */
    TRK_SEED_NO_TRACK,    /* the CKF found nothing that passes the cuts */
    TRK_SEED_AMBIGUOUS,   /* its track lost its measurements to others */
    TRK_SEED_NOT_FOLLOWED /* the run stopped after seeding */
} trk_seed_fate;

typedef enum {
    TRK_TABLE_events,
#define X(table, owner, counts, offsets, cells_a_row) TRK_TABLE_##table,
    TRK_RESULT_TABLES(X)
#undef X
        TRK_TABLE_COUNT
} trk_table;

/* Memory that the results of several threads may borrow, such as what a GPU copies into at full speed. Its owner sets
 * `used` to 0 once they have all been cleared, or will be before they are read again. */
typedef struct {
    char *base;
    size_t size, used;
} trk_results_room;

/* Zeroed, with `requests` set, it is empty and ready. Columns that were not requested stay NULL. */
typedef struct {
    unsigned requests;
    size_t rows[TRK_TABLE_COUNT], capacity[TRK_TABLE_COUNT];
#define X(table, name, type, ...) type *table##_##name;
    TRK_RESULT_COLUMNS(X)
#undef X
    trk_tally *tally;       /* of these events; NULL until the pipeline has run */
    trk_results_room *room; /* may be NULL */
    bool is_borrowed;       /* the columns lie there, and are not from malloc */
} trk_results;

enum {
#define X(table, name, ...) TRK_RESULT_##table##_##name,
    TRK_RESULT_COLUMNS(X)
#undef X
        TRK_RESULT_COLUMN_COUNT
};

/* The two lists, for code that goes through them. */
typedef struct {
    const char *path, *meaning; /* such as "tracks/chi2" */
    size_t member, width, row_bytes;
    trk_table table;
    trk_stage stage;
    unsigned request;
    trk_if_absent if_absent;
} trk_result_column;

typedef struct {
    const char *offsets_path;
    int counts; /* the owner's column */
    unsigned cells_a_row;
} trk_result_table;

extern const trk_result_column trk_result_columns[TRK_RESULT_COLUMN_COUNT];
extern const trk_result_table trk_result_tables[TRK_TABLE_COUNT]; /* that of the events is empty */

#define FOR_RESULT_COLUMNS(column)                                                                                    \
    for (const trk_result_column *column = trk_result_columns; column < trk_result_columns + TRK_RESULT_COLUMN_COUNT; \
         column++)

static inline bool trk_is_requested(const trk_result_column *column, unsigned requests)
{
    const bool of_hits = column->table == TRK_TABLE_hits || column == &trk_result_columns[TRK_RESULT_tracks_hit_count];
    return (requests & column->request) == column->request && !(of_hits && requests & TRK_OMIT_HITS);
}

/* The table whose rows a column counts; that of the events if it counts none. */
trk_table trk_counted_table(const trk_result_column *column);

/* Its name in a file and in the library. */
const char *trk_public_path(const trk_result_column *column);

/* Gives the column its value for absence, from this row to the last. */
void trk_results_blank(trk_results *results, const trk_result_column *column, size_t first_row);

/* Adds an event that has no rows in any other table. */
trk_status trk_results_add_bad_event(trk_results *results, trk_event_status status, trk_error *error);

/* Of the rows from `first` on, removes those of events whose status is not good, which must have no tracks. The events
 * stay, as trk_results_add_bad_event would have added them. */
void trk_results_drop_bad_rows(trk_results *results, const size_t first[TRK_TABLE_COUNT]);

/* In a block, the requested columns follow each other in the order of their list, each with this many bytes. */
enum { TRK_COLUMN_ALIGNMENT = 16 };
#define TRK_COLUMN_SPAN(bytes) (((bytes) + TRK_COLUMN_ALIGNMENT - 1) / TRK_COLUMN_ALIGNMENT * TRK_COLUMN_ALIGNMENT)
size_t trk_block_bytes(unsigned requests, const size_t rows[TRK_TABLE_COUNT]);

/* Gives empty results these uninitialised rows, in one block of their room, and returns it. Returns NULL, and changes
 * nothing, if they are not empty or the block does not fit. */
void *trk_results_borrow(trk_results *results, const size_t rows[TRK_TABLE_COUNT]);

/* Adds uninitialised rows at the end of a table. */
trk_status trk_results_grow(trk_results *results, trk_table table, size_t rows, trk_error *error);

/* Empties the tables and keeps their memory, unless it is borrowed. */
void trk_results_clear(trk_results *results);

void trk_results_free(trk_results *results);
