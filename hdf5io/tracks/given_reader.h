/* hdf5io/tracks/given_reader.h: reads tracks to extend, refit or follow: a tracks file, or the few datasets of one that
 * another program has written. Every message names the file. One thread at a time makes all calls. */
#pragma once

#include "hdf5io/h5/sources.h"
#include "model/given.h"
#include "model/planes.h"

typedef struct given_reader given_reader;

/* What the file says of the run that made it. */
typedef struct {
    uint64_t events;
    uint64_t first_input, last_input, first_entry; /* where its events lie in that run's inputs */
    char *configuration, *detector;                /* NULL if it records none, or had no --detector */
    bool has_hits, has_parameters, local_form;
    trk_reference reference;
    h5_age age;
} given_origin;

trk_status given_open(const char *path, given_reader **reader, trk_error *error);
void given_close(given_reader *reader);
const given_origin *given_get_origin(const given_reader *reader);

/* It lasts until the next call. */
typedef struct {
    trk_given_tracks tracks;
    const uint32_t *status, *limited; /* for each event; NULL if the file has none */
} given_events;

/* Reads `count` events from the row `first`, which must have these ids. */
trk_status given_read(given_reader *reader, uint64_t first, uint32_t count, const uint64_t *ids, given_events *events,
                      trk_error *error);
