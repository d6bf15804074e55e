/* tools/import/convert.h: turns a folder of events into an events file. In each round every thread of every rank reads
 * one event, so memory does not grow with the folder, and the file is the same for any number of either. */
#pragma once

#include "hdf5io/events/file.h"
#include "tools/import/event.h"
#include "tools/import/event_files.h"

typedef struct {
    const geometry *geometry;
    const event_folder *folder;
    trk_status (*read_event)(const event_files *files, imported_event *event, trk_error *error);
    events_layout layout;
} conversion;

/* Collective; all ranks get the same status. `*rows` counts the cells or measurements of all events. */
trk_status convert_events(MPI_Comm ranks, const conversion *job, const char *output, uint64_t *rows, trk_error *error);
