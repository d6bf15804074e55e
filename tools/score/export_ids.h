/* tools/score/export_ids.h: finds the user's own ids of the measurements that tracks have. */
#pragma once

#include "hdf5io/events/file.h"
#include "hdf5io/tracks/reader.h"
#include "tools/score/pairing.h"

/* Zeroed but for `files`, it is ready. */
typedef struct {
    const pairing *files;
    tracks_reader *tracks;
    events_reader *events;
    uint64_t input, next_row; /* in the tracks file */
    uint64_t *ids;            /* of the event's measurements; NULL if its file has none */
} measurement_ids;

/* Whether the first events file has ids to give, but no truth. */
trk_status measurement_ids_lack_truth(const pairing *files, bool *lack, trk_error *error);

/* Call it for each event that pairing_visit brings. Afterwards every hit's `measurement` is a row of `ids`. */
trk_status measurement_ids_read(measurement_ids *own, const paired_event *event, trk_error *error);

void measurement_ids_free(measurement_ids *own);
