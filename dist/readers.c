#include "dist/readers.h"

#include "hdf5io/h5/lock.h"

#include <stdlib.h>

trk_status readers_create(const job_inputs *inputs, reader_pool *pool, trk_error *error)
{
    *pool = (reader_pool){.inputs = inputs, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pool->slots = calloc((size_t)inputs->count, sizeof *pool->slots);
    return pool->slots ? TRK_OK : trk_fail(error, "out of host memory");
}

static void close_unused(reader_pool *pool, uint32_t before)
{
    for (reader_slot *slot = pool->slots; slot < pool->slots + before; slot++) {
        if (slot->reader && slot->users == 0) {
            events_close(slot->reader);
            slot->reader = NULL;
        }
    }
}

void readers_destroy(reader_pool *pool)
{
    if (pool->slots)
        close_unused(pool, (uint32_t)pool->inputs->count);
    free(pool->slots);
}

static trk_status open_input(reader_pool *pool, uint32_t input, trk_error *error)
{
    close_unused(pool, input);
    return inputs_open(pool->inputs, (int)input, &pool->slots[input].reader, error);
}

trk_status readers_borrow(reader_pool *pool, uint32_t input, events_reader **reader, trk_error *error)
{
    reader_slot *slot = &pool->slots[input];
    trk_status status = TRK_OK;
    pthread_mutex_lock(&pool->mutex);
    if (!slot->reader) {
        h5_lock();
        status = open_input(pool, input, error);
        h5_unlock();
    }
    slot->users += status == TRK_OK;
    *reader = slot->reader;
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

void readers_return(reader_pool *pool, uint32_t input)
{
    pthread_mutex_lock(&pool->mutex);
    pool->slots[input].users--;
    pthread_mutex_unlock(&pool->mutex);
}
