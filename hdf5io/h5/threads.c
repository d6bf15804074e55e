#include "hdf5io/h5/threads.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

typedef struct {
    h5_task run;
    void *context;
    size_t tasks;
    atomic_size_t next;
    atomic_int helpers;
    pthread_mutex_t mutex; /* guards the failure */
    size_t failed_task;
    trk_error *error;
} team;

static void take_tasks(team *all, int thread)
{
    trk_error error;
    for (size_t task; (task = all->next++) < all->tasks;) {
        if (all->run(all->context, task, thread, &error) == TRK_OK)
            continue;
        all->next = all->tasks;
        pthread_mutex_lock(&all->mutex);
        if (task < all->failed_task) {
            all->failed_task = task;
            *all->error = error;
        }
        pthread_mutex_unlock(&all->mutex);
    }
}

static void *help(void *argument)
{
    team *all = argument;
    take_tasks(all, ++all->helpers);
    return NULL;
}

trk_status h5_run_tasks(h5_task run, void *context, size_t tasks, int threads, trk_error *error)
{
    team all = {run, context, tasks, .mutex = PTHREAD_MUTEX_INITIALIZER, .failed_task = tasks, .error = error};
    const size_t wanted = MIN((size_t)MIN(threads, H5_MOST_THREADS), tasks);
    pthread_t helpers[H5_MOST_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&helpers[started], NULL, help, &all) == 0)
        started++;
    take_tasks(&all, 0);
    for (size_t i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    return all.failed_task == tasks ? TRK_OK : TRK_FAILED;
}
