/* app/diagnosis.h: words what a tracks file's tally and bounds tell, for the run's summary and for `info`. */
#pragma once

#include "hdf5io/file_summary.h"
#include "model/warnings.h"

/* A line for each bound that an event reached, which begins with `prefix`. */
void diagnosis_print_bounds(const tracks_summary *summary, const char *prefix);

/* The tables of the passes and of the layers. */
void diagnosis_print_tables(const trk_tally *tally);
