/* hdf5io/h5/threads.h: shares numbered tasks among threads that live for one call. */
#pragma once

#include "model/error.h"

#include <stddef.h>

enum { H5_MOST_THREADS = 64 };

/* `thread` is below H5_MOST_THREADS, and 0 for the caller's. */
typedef trk_status (*h5_task)(void *context, size_t task, int thread, trk_error *error);

/* Begins the tasks in order, and no more after a failure. Gives the failure of the first task that had one. */
trk_status h5_run_tasks(h5_task run, void *context, size_t tasks, int threads, trk_error *error);
