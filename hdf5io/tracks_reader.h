/* hdf5io/tracks_reader.h: reads a complete tracks file, event by event, in one process. Every message names the file.
 */
#pragma once

#include "model/results.h"

#include <stdbool.h>

typedef struct tracks_reader tracks_reader;

typedef struct {
    uint64_t event_count, input_count, module_count;
    uint64_t *id, *input, *entry; /* for each event; `input` is checked */
    uint64_t *geometry_id;        /* for each module */
    float *beam_position;         /* three for each input */
    unsigned requests;            /* the TRK_WRITE_ tables that are read */
    bool repeats_one_input;       /* the run was given one file several times */
} tracks_index;

/* The tables in `requests` are read if the file has all of them. */
trk_status tracks_reader_open(const char *path, unsigned requests, tracks_reader **reader, trk_error *error);
void tracks_reader_close(tracks_reader *reader);
const tracks_index *tracks_reader_index(const tracks_reader *reader);

/* Replaces the contents of `results` with one event. It must be zeroed, or last filled by this reader. */
trk_status tracks_read_event(tracks_reader *reader, uint64_t event, trk_results *results, trk_error *error);
