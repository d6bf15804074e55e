/* hdf5io/events/alignment_group.h: the output of `trkmpi align`, an events file without events whose group /alignment
 * tells how its detector came about; docs/alignment.md describes it. One rank makes these calls. */
#pragma once

#include "hdf5io/events/file.h"
#include "model/alignment.h"

/* Even `force` replaces no other HDF5 file than an earlier alignment's: a forgotten output makes the last input the
 * output. */
trk_status alignment_file_check_target(const char *path, bool force, trk_error *error);

trk_status alignment_file_write(const char *path, bool force, const trk_detector *detector, const trk_alignment *record,
                                const char *configuration, trk_error *error);
