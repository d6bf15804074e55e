/* hdf5io/tracks/tally.h: the groups /passes, /layers and /sums of a tracks file, which hold the run's tally. */
#pragma once

#include "hdf5io/h5/file.h"
#include "model/tally.h"

#include <mpi.h>

/* Collective. Writes the sum of the ranks' tallies, which it leaves in each; all ranks get the same status. */
trk_status tracks_tally_write(MPI_Comm ranks, hid_t file, trk_tally *tally, trk_error *error);

bool tracks_has_tally(hid_t file);

/* Adds the file's tally to `sum`. A file without one, as of version 0.1.0, adds nothing. */
trk_status tracks_tally_add(hid_t file, trk_tally *sum, trk_error *error);
