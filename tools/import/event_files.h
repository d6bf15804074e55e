/* tools/import/event_files.h: finds the files eventNUMBER-KIND.csv and .csv.gz of a folder, and groups them by
 * event. */
#pragma once

#include "tools/import/csv.h"

#include <stdbool.h>
#include <stdint.h>

/* X(constant, KIND) */
#define EVENT_FILE_KINDS(X)                       \
    X(CELLS, "cells")                             \
    X(MEASUREMENTS, "measurements")               \
    X(HITS, "hits")                               \
    X(TRUTH, "truth")                             \
    X(PARTICLES, "particles")                     \
    X(PARTICLES_INITIAL, "particles_initial")     \
    X(PARTICLES_SIMULATED, "particles_simulated") \
    X(SIMHIT_MAP, "measurement-simhit-map")

typedef enum {
#define X(constant, name) FILE_##constant,
    EVENT_FILE_KINDS(X)
#undef X
        FILE_KIND_COUNT
} event_file_kind;

typedef struct {
    uint64_t id;
    char *path[FILE_KIND_COUNT]; /* NULL where there is none; the plain file where there are both */
} event_files;

typedef struct {
    event_files *events; /* by rising id */
    uint32_t count;
    uint32_t having[FILE_KIND_COUNT]; /* how many events have each kind */
} event_folder;

/* Fails if there is no event. Free it also after a failure. */
trk_status event_folder_list(const char *path, event_folder *folder, trk_error *error);
void event_folder_free(event_folder *folder);

/* Streams the event's file of that kind through `take`, or names it as missing. */
trk_status event_files_read(const event_files *files, event_file_kind kind, const csv_column *columns, csv_taker *take,
                            void *context, trk_error *error);
