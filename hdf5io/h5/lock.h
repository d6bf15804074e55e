/* hdf5io/h5/lock.h: HDF5 takes one call at a time. While several threads run, each holds this lock around its calls.
 * A thread that holds it may take it again. */
#pragma once

void h5_lock(void);
void h5_unlock(void);
