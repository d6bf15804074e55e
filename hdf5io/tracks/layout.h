/* hdf5io/tracks/layout.h: the tracks file's growing datasets, as they follow from TRK_RESULT_COLUMNS. */
#pragma once

#include "hdf5io/tracks/header.h"
#include "model/results.h"

typedef enum {
    TRACKS_COPIED,  /* a column of trk_results as it is */
    TRACKS_OFFSETS, /* the running sum of a column of counts, with one more row than its table */
    TRACKS_ID,
    TRACKS_INPUT,
    TRACKS_ENTRY,
} tracks_source;

typedef struct {
    char path[64];
    const char *meaning;
    trk_table table;
    hid_t type;
    size_t width, row_bytes;
    tracks_source source;
    trk_table child;                 /* of offsets: the table that they point into */
    const trk_result_column *column; /* of copies and offsets */
} tracks_dataset;

enum { TRACKS_MAX_DATASETS = TRK_RESULT_COLUMN_COUNT + 3 }; /* with each event's id, input and entry */

typedef struct {
    tracks_dataset datasets[TRACKS_MAX_DATASETS];
    int count;
} tracks_layout;

/* `requests` are TRK_WRITE_ flags. */
void tracks_layout_make(unsigned requests, tracks_layout *layout);

/* The layout of the file that has this header. */
void tracks_layout_of(const tracks_header *header, tracks_layout *layout);

const void *tracks_layout_array(const tracks_dataset *dataset, const trk_results *results);

/* The bytes that these results take in the file. */
size_t tracks_layout_bytes(const tracks_layout *layout, const trk_results *results);
