/* app/timing.h: the JSON file of --timing. docs/running.md describes its keys. */
#pragma once

#include "dist/report.h"

/* Fails if the file could not be written, or is an HDF5 file that a slip of the hand would destroy. */
trk_status timing_check_path(const char *path, trk_error *error);

trk_status timing_write(const char *path, const job_report *report, trk_error *error);
