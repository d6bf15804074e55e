/* hdf5io/tracks/reader.h: reads a complete tracks file, event by event, in one process. Every message names the
 * file. */
#pragma once

#include "hdf5io/tracks/header.h"
#include "model/results.h"

#include <stdbool.h>

typedef struct tracks_reader tracks_reader;

typedef struct {
    uint64_t event_count, input_count, module_count;
    uint64_t *id, *input, *entry; /* for each event; `input` is checked */
    uint64_t *geometry_id;        /* for each module */
    tracks_input *inputs;
    trk_reference reference;
    unsigned requests; /* the TRK_WRITE_ tables that are read */
    bool bare; /* another program's file, which may have only what given tracks need; then all after `id` may be NULL */
    bool lacks_places; /* its hits have no module or no position */
} tracks_index;

/* In place of `requests`: any file that a command takes or writes is opened, with all the tables that it has. */
#define TRACKS_AS_STORED (~0u)

/* Each table in `requests` is read if the file has it. A run without the fit or the hits is refused. */
trk_status tracks_reader_open(const char *path, unsigned requests, tracks_reader **reader, trk_error *error);
void tracks_reader_close(tracks_reader *reader);
const tracks_index *tracks_reader_index(const tracks_reader *reader);

/* Holds every `stride`th dataset, from `first`, against its checksum. */
trk_status tracks_reader_verify(const tracks_reader *reader, int first, int stride, trk_error *error);

/* Names the first hit on a module beyond that count. */
trk_status tracks_check_modules(const trk_results *results, uint64_t module_count, trk_error *error);

/* Replaces the contents of `results` with one event. It must be zeroed, or last filled by this reader. */
trk_status tracks_read_event(tracks_reader *reader, uint64_t event, trk_results *results, trk_error *error);
