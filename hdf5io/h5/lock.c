#include "hdf5io/h5/lock.h"

#include "hdf5io/h5/file.h"

#include <pthread.h>

static pthread_mutex_t library = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

void h5_lock(void)
{
    pthread_mutex_lock(&library);
    h5_quiet(); /* a thread-safe HDF5 keeps this setting for each thread */
}

void h5_unlock(void)
{
    pthread_mutex_unlock(&library);
}
