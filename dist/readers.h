/* dist/readers.h: a rank's open inputs, which its threads share. A file is opened when a batch needs it, and closed
 * once a later one is opened and no thread uses it. */
#pragma once

#include "dist/inputs.h"
#include "hdf5io/events/file.h"

#include <pthread.h>

typedef struct {
    events_reader *reader;
    int users;
} reader_slot;

typedef struct {
    const job_inputs *inputs;
    reader_slot *slots; /* one an input */
    pthread_mutex_t mutex;
} reader_pool;

trk_status readers_create(const job_inputs *inputs, reader_pool *pool, trk_error *error);
void readers_destroy(reader_pool *pool);

trk_status readers_borrow(reader_pool *pool, uint32_t input, events_reader **reader, trk_error *error);
void readers_return(reader_pool *pool, uint32_t input);
