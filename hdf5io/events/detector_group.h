/* hdf5io/events/detector_group.h: the group /detector of an events file; docs/formats.md describes it. */
#pragma once

#include "hdf5io/h5/file.h"
#include "model/detector.h"

#include <mpi.h>

/* The result has passed trk_detector_check. After a failure there is nothing to free. */
trk_status detector_group_read(hid_t file, trk_detector *detector, trk_error *error);

/* Fails if /detector has a group, a dataset or an attribute of numbers that is not read: for a misspelt or misplaced
 * one, its default would stand in. */
trk_status detector_group_check_all_read(hid_t file, const trk_detector *detector, trk_error *error);

/* An upper bound on its datasets' size in the file. */
uint64_t detector_group_bytes(const trk_detector *detector);

/* Collective, with the same detector on every rank; all get the same status. */
trk_status detector_group_write(MPI_Comm ranks, hid_t file, const trk_detector *detector, trk_error *error);

/* "constant", "solenoid", "rz_map" or "xyz_map". */
const char *field_kind_name(trk_field_kind kind);
trk_status field_kind_parse(const char *name, trk_field_kind *kind, trk_error *error);
