/* Where the pool puts each batch's arena, and whom a large one holds up. */
#include "gpu/pool.h"
#include "tests/check.h"

#include <sched.h>

enum { STREAMS = 8, SHARE = 1 << 20, SMALL = SHARE / 2 };

static size_t borrow(arena_pool *pool, int stream, size_t bytes)
{
    bool alone;
    const size_t begin = pool_borrow(pool, stream, bytes, &alone);
    assert_true(begin + bytes <= pool->size);
    return begin;
}

static void a_stream_keeps_its_place_while_that_is_free(void **state)
{
    arena_pool pool;
    assert_true(pool_open(&pool, (size_t)STREAMS * SHARE, STREAMS));
    for (int stream = 0; stream < STREAMS; stream++)
        assert_int_equal(borrow(&pool, stream, SMALL), stream * SHARE);
    pool_return(&pool, 3);
    assert_int_equal(borrow(&pool, 3, SHARE), 3 * SHARE);
    pool_return(&pool, 5);
    assert_int_equal(borrow(&pool, 5, SHARE + SMALL), 4 * SHARE + SMALL); /* the only gap that is so large */
    pool_close(&pool);
}

static void *borrow_three_shares(void *pool)
{
    pool_borrow(pool, 0, (size_t)3 * SHARE, &(bool){false});
    return NULL;
}

static int running(arena_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
    const int count = pool->running;
    pthread_mutex_unlock(&pool->mutex);
    return count;
}

/* This test would hang if the other streams had to wait, or the large batch waited for them. */
static void a_large_batch_waits_only_for_those_in_its_way(void **state)
{
    arena_pool pool;
    assert_true(pool_open(&pool, (size_t)STREAMS * SHARE, STREAMS));
    for (int stream = 1; stream < STREAMS; stream++)
        borrow(&pool, stream, SMALL);
    pthread_t large;
    assert_int_equal(pthread_create(&large, NULL, borrow_three_shares, &pool), 0);
    while (running(&pool) < STREAMS)
        sched_yield();
    for (int stream = STREAMS - 1; stream > 0; stream--) {
        assert_int_not_equal(pthread_tryjoin_np(large, NULL), 0);
        pool_return(&pool, stream);
        assert_true(borrow(&pool, stream, SMALL) >= (size_t)3 * SHARE);
    }
    assert_int_equal(pthread_join(large, NULL), 0);
    assert_int_equal(pool.loans[0].begin, 0);
    pool_close(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stream_keeps_its_place_while_that_is_free),
        cmocka_unit_test(a_large_batch_waits_only_for_those_in_its_way),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
