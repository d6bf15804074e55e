/* hdf5io/h5/copy_dataset.h: copies a dataset of any type, without its attributes. H5Ocopy would crash on a full disk,
 * and would leave the values of a virtual dataset in files that the copy may not find. */
#pragma once

#include "hdf5io/h5/file.h"

/* It keeps its chunks and filters, and what was never written stays so. */
trk_status h5_copy_dataset(hid_t dataset, hid_t to_file, const char *path, trk_error *error);
