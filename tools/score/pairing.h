/* tools/score/pairing.h: walks through a tracks file, and brings each event together with its truth from the events
 * files. */
#pragma once

#include "hdf5io/events/file.h"
#include "model/planes.h"
#include "model/results.h"
#include "model/truth.h"

typedef struct {
    const char *tracks_path;
    const char *const *events_paths; /* none; one for each of the run's inputs, in their order; or one for `input` */
    int events_count;
    int input;         /* only this input's events, counting from 0; or PAIR_ALL_INPUTS */
    unsigned requests; /* TRK_WRITE_ tables to read, each if the file has it */
    bool distinct_ids; /* refuse two events with one id, before any is visited */
    bool renumber;     /* give each event its row in the tracks file for an id */
    bool ids_suffice;  /* an events file that has the user's ids of its measurements needs no truth */
} pairing;

enum { PAIR_ALL_INPUTS = -1 };

typedef struct {
    uint64_t input, id;
    const trk_results *results; /* of this event alone */
    const trk_reference *reference;
    const trk_detector *detector;
    const trk_truth *truth; /* NULL, like the detector, if there is none */
    events_reader *events;  /* NULL without events files */
    const char *events_path;
    uint64_t entry;
} paired_event;

typedef trk_status (*event_visitor)(void *context, const paired_event *event, trk_error *error);

/* Refuses files that do not belong together. An input that the run was given twice is visited once. */
trk_status pairing_visit(const pairing *files, event_visitor visit, void *context, trk_error *error);
