/* hdf5io/tracks/tally.h: the groups /passes, /layers and /sums of a tracks file, which hold the run's tally. */
#pragma once

#include "hdf5io/h5/file.h"
#include "model/tally.h"

#include <mpi.h>

/* Both are collective. The first leaves the sum of the ranks' tallies in each, for the second. */
void tracks_tally_sum(MPI_Comm ranks, trk_tally *tally);
trk_status tracks_tally_write(MPI_Comm ranks, hid_t file, trk_tally *tally, trk_error *error);

bool tracks_has_tally(hid_t file);

/* Adds the file's tally to `sum`. A file without one, as of version 0.1.0, adds nothing. */
trk_status tracks_tally_add(hid_t file, trk_tally *sum, trk_error *error);
