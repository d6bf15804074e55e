/* tools/score/export.h: writes tracks in other programs' formats. docs/scoring.md lists the columns. */
#pragma once

#include "tools/score/pairing.h"

/* Two files an event in `folder`, which is made if it is missing, with the columns of ACTS's CsvTrackWriter and
 * CsvTrackParameterWriter. Without events files, the columns that need truth say so. */
trk_status export_acts(const pairing *files, const char *folder, bool force, trk_error *error);

/* A TrackML submission: every true hit once, with the longest track that has it, or with track 0. */
trk_status export_trackml(const pairing *files, const char *path, bool force, trk_error *error);
