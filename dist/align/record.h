/* dist/align/record.h: what the last round of an alignment tells of each module and layer. */
#pragma once

#include "dist/align/solver.h"

/* The caller frees the record's arrays, also after a failure. */
trk_status record_complete(const align_problem *problem, trk_alignment *record, trk_error *error);
