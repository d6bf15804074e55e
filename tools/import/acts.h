/* tools/import/acts.h: the files that ACTS writes and traccc reads. */
#pragma once

#include "tools/import/event.h"
#include "tools/import/event_files.h"

/* Both leave a module's pitch 0 if the file does not give it. */
trk_status acts_read_detector(const char *path, geometry *g, trk_error *error);
trk_status detray_read_detector(const char *path, const char *const *materials, int material_count, geometry *g,
                                trk_error *error);

/* A module that no entry covers gives ACTS no measurements, and so is marked dead. */
trk_status acts_read_digitization(const char *path, geometry *g, trk_error *error);

/* Gives a pitch to the modules that still have none. Such modules may have measurements, but no cells. */
void acts_assume_pitches(geometry *g);

trk_status acts_read_event(const event_files *files, imported_event *event, trk_error *error);
