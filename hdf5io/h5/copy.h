/* hdf5io/h5/copy.h: copies all that a file holds into another, which then stands alone: what lay in other files,
 * behind external links or virtual datasets, is brought in. Soft links stay links. One process does it. */
#pragma once

#include "hdf5io/h5/file.h"

/* Fails if something cannot be copied, or lies in the file `output`, which the copy would replace. */
trk_status h5_check_copyable(hid_t from, const char *output, trk_error *error);

/* Adds to the groups that `to` has already, and leaves out the paths in `except`, which ends with NULL. */
trk_status h5_copy_all(hid_t from, hid_t to, const char *const *except, trk_error *error);

/* If `to_path` is missing and there is an attribute to copy, it is made as a group. Those that it has stay. */
trk_status h5_copy_attributes(hid_t from, const char *from_path, hid_t to, const char *to_path, trk_error *error);

/* Whether a dataset, a link or, with `attributes`, an attribute lies under `path` that `except` does not cover. That
 * lists an attribute as if it were a member of its object. `found` gets the first one's path. */
bool h5_finds_other(hid_t from, const char *path, const char *const *except, bool attributes, trk_error *found);
