#include "gpu/pool.h"

#include <stdlib.h>
#include <sys/param.h>

enum { PAGE = 4096 };

bool pool_open(arena_pool *pool, size_t size, int streams)
{
    *pool = (arena_pool){.size = size,
                         .share = size / (size_t)streams / PAGE * PAGE,
                         .streams = streams,
                         .loans = calloc((size_t)streams, sizeof *pool->loans),
                         .mutex = PTHREAD_MUTEX_INITIALIZER,
                         .returned = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < streams && pool->loans; i++)
        pool->loans[i].begin = pool->loans[i].end = (size_t)i * pool->share;
    return pool->loans != NULL;
}

void pool_close(arena_pool *pool)
{
    free(pool->loans);
}

static bool overlap(const pool_loan *a, const pool_loan *b)
{
    return a->begin < b->end && b->begin < a->end;
}

/* The last of the earlier batches that lie in a loan's way; 0 if none does. */
static uint64_t last_in_the_way(const arena_pool *pool, const pool_loan *loan)
{
    uint64_t last = 0;
    for (const pool_loan *other = pool->loans; other < pool->loans + pool->streams; other++)
        if (other->ticket < loan->ticket && overlap(other, loan))
            last = MAX(last, other->ticket);
    return last;
}

static int streams_displaced(const arena_pool *pool, int stream, const pool_loan *loan)
{
    int count = 0;
    for (int other = 0; other < pool->streams; other++)
        count += other != stream && overlap(&pool->loans[other], loan);
    return count;
}

static pool_loan loan_near(const arena_pool *pool, size_t begin, size_t bytes)
{
    begin = MIN(roundup(begin, PAGE), (pool->size - bytes) / PAGE * PAGE);
    return (pool_loan){begin, begin + bytes, pool->tickets};
}

/* Where the stream was, if that is free. Otherwise where the wait should be shortest, and fewest others must move. */
static pool_loan best_loan(const arena_pool *pool, int stream, size_t bytes)
{
    pool_loan best = loan_near(pool, pool->loans[stream].begin, bytes);
    uint64_t best_wait = last_in_the_way(pool, &best);
    if (best_wait == 0)
        return best;
    for (int after = -1; after < pool->streams; after++) {
        const pool_loan loan = loan_near(pool, after < 0 ? 0 : pool->loans[after].end, bytes);
        const uint64_t wait = last_in_the_way(pool, &loan);
        if (wait < best_wait ||
            (wait == best_wait && streams_displaced(pool, stream, &loan) < streams_displaced(pool, stream, &best))) {
            best = loan;
            best_wait = wait;
        }
    }
    return best;
}

size_t pool_borrow(arena_pool *pool, int stream, size_t bytes, bool *alone)
{
    pthread_mutex_lock(&pool->mutex);
    pool->tickets++;
    pool->running++;
    const pool_loan loan = pool->loans[stream] = best_loan(pool, stream, bytes);
    while (last_in_the_way(pool, &loan) != 0)
        pthread_cond_wait(&pool->returned, &pool->mutex);
    *alone = pool->running == 1;
    pthread_mutex_unlock(&pool->mutex);
    return loan.begin;
}

void pool_return(arena_pool *pool, int stream)
{
    pthread_mutex_lock(&pool->mutex);
    pool->loans[stream].ticket = 0;
    pool->running--;
    pthread_cond_broadcast(&pool->returned);
    pthread_mutex_unlock(&pool->mutex);
}
