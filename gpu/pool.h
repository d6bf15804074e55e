/* gpu/pool.h: lends each batch the arena that it needs from the engine's one block of memory. Arenas hold nothing
 * between batches, and may overlap: a batch then waits for those that asked earlier, and for no others. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    size_t begin, end; /* they stay after the batch, because its graph can be replayed only there */
    uint64_t ticket;   /* rises with the time of asking; 0 between batches */
} pool_loan;

typedef struct {
    size_t size, share; /* the latter is an even part for each stream */
    int streams, running;
    uint64_t tickets;
    pool_loan *loans; /* one a stream */
    pthread_mutex_t mutex;
    pthread_cond_t returned;
} arena_pool;

/* False if the host is out of memory. */
bool pool_open(arena_pool *pool, size_t size, int streams);
void pool_close(arena_pool *pool);

/* Waits for at most `size` bytes, and returns where they begin. `alone` says that no other stream has or wants any. */
size_t pool_borrow(arena_pool *pool, int stream, size_t bytes, bool *alone);
void pool_return(arena_pool *pool, int stream);
