/* tools/import/trackml.h: the CSV files of the TrackML challenge. */
#pragma once

#include "tools/import/event.h"
#include "tools/import/event_files.h"

trk_status trackml_read_detector(const char *path, geometry *g, trk_error *error);

/* Of the hits file, cells take only their module; its positions go to the truth, or are the ready measurements. */
trk_status trackml_read_event(const event_files *files, imported_event *event, trk_error *error);
