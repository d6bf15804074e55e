/* An event's results are the same bits whatever the batch, the streams, the memory and the events before it. */
#include "gpu/engine_state.h"
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EVENTS = 12, LARGE_EVENT = 3, STREAMS = 4 };

static trk_detector detector;
static trk_config config;
static test_input input;
static trk_events events;
static trk_results expected; /* each event from an arena that no other has used */

/* Memory that a kernel reads before any has written it now changes the result. */
static trk_engine *open_poisoned(trk_engine_options options, int byte)
{
    trk_engine *engine = open_engine(&detector, &config, options);
    trk_stream *stream = &engine->runners[0].stream;
    stream_fill(stream, engine->memory, byte, options.pool_bytes);
    assert_ok(stream_wait(stream, &error));
    return engine;
}

static void run_slice(trk_engine *engine, uint32_t first, uint32_t count, trk_results *results)
{
    const trk_events slice = trk_events_slice(&events, first, count < EVENTS - first ? count : EVENTS - first);
    assert_ok(trk_engine_run(engine, 0, &slice, results, &error));
}

static int make_events(void **state)
{
    const uint32_t particles[EVENTS] = {0, 150, 150, 2500, 3, 0, 0, 400, 1, 150, 40, 0};
    detector = built_in("barrel-endcap");
    config = preset("full");
    sim_world world;
    assert_ok(sim_world_build(&detector, &world, &error));
    expected.requests = WRITE_ALL;
    for (uint32_t event = 0; event < EVENTS; event++) {
        sim_options options = sim_options_default();
        options.particles = particles[event];
        options.noise = particles[event] > 100 ? 0.1 : 0;
        sim_batch batch;
        assert_ok(sim_batch_make(&world, &options, event, 1, &batch, &error));
        add_event_of(&input, &batch.events, 0);
        trk_engine *engine = open_engine(&detector, &config, test_options());
        assert_ok(trk_engine_run(engine, 0, &batch.events, &expected, &error));
        assert_in_range(expected.events_track_count[event], particles[event] / 4, particles[event]);
        trk_engine_destroy(engine);
        sim_batch_free(&batch);
    }
    sim_world_free(&world);
    events = events_of(&input);
    return 0;
}

static int free_events(void **state)
{
    trk_results_free(&expected);
    free_input(&input);
    trk_detector_free(&detector);
    return 0;
}

static void assert_expected(trk_results results)
{
    assert_same_results(&results, &expected);
    trk_results_free(&results);
}

static void one_batch_gives_the_same_bits_on_either_device(void **state)
{
    assert_expected(reconstruct(&detector, &config, &events));
}

/* The first of these has a small event after a large one, and empty ones first, in the middle and last. */
static void any_batch_size_gives_the_same_bits(void **state)
{
    const uint32_t sizes[] = {1, 2, 5, EVENTS, EVENTS};
    trk_engine *engine = open_engine(&detector, &config, test_options());
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        trk_results results = {.requests = WRITE_ALL};
        for (uint32_t first = 0; first < EVENTS; first += sizes[i])
            run_slice(engine, first, sizes[i], &results);
        assert_expected(results);
    }
    trk_engine_destroy(engine);
}

static void a_poisoned_arena_changes_nothing(void **state)
{
    const int bytes[] = {0x01, 0x7f, 0xff};
    trk_engine_options options = test_options();
    options.pool_bytes = 128 * MIB;
    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        trk_engine *engine = open_poisoned(options, bytes[i]);
        assert_expected(run_engine(engine, &events, WRITE_ALL));
        trk_engine_destroy(engine);
    }
}

static void optional_tables_and_timers_change_no_track(void **state)
{
    trk_engine_options options = test_options();
    options.time_stages = true;
    trk_engine *engine = open_engine(&detector, &config, options);
    assert_expected(run_engine(engine, &events, 0));
    assert_expected(run_engine(engine, &events, TRK_WRITE_CELL_LINKS));
    assert_expected(run_engine(engine, &events, TRK_WRITE_SEEDS));
    trk_engine_destroy(engine);
}

/* The last of them replays the graph. */
static trk_stream_usage usage_of_three_runs(bool timed)
{
    trk_engine_options options = test_options();
    options.time_stages = timed;
    trk_engine *engine = open_engine(&detector, &config, options);
    trk_stream_usage before = {0}, after = {0};
    for (int run = 0; run < 3; run++) {
        trk_results results = {0};
        run_slice(engine, 0, LARGE_EVENT, &results);
        trk_results_free(&results);
        before = after;
        after = trk_engine_usage(engine, 0);
    }
    assert_int_equal(after.graphs, before.graphs);
    const trk_stage stages[] = {TRK_STAGE_upload, TRK_STAGE_clustering, TRK_STAGE_ckf, TRK_STAGE_download};
    for (size_t i = 0; i < COUNT_OF(stages); i++)
        assert_int_equal(after.seconds[stages[i]] > before.seconds[stages[i]], timed);
    assert_true(after.seconds[TRK_STAGE_extension] == 0);
    trk_engine_destroy(engine);
    return after;
}

static void timers_run_in_a_replayed_graph_and_add_no_launch(void **state)
{
    const trk_stream_usage plain = usage_of_three_runs(false), timed = usage_of_three_runs(true);
    assert_int_equal(timed.graphs, plain.graphs);
    assert_int_equal(timed.launches, plain.launches);
}

/* Both the events and the cells are fewer in the later batches. */
static void a_graph_serves_smaller_batches_with_the_same_bits(void **state)
{
    trk_engine *engine = open_engine(&detector, &config, test_options());
    for (int run = 0; run < 2; run++)
        assert_expected(run_engine(engine, &events, WRITE_ALL));
    const uint64_t graphs = trk_engine_usage(engine, 0).graphs;
    trk_results results = {.requests = WRITE_ALL};
    run_slice(engine, 0, 5, &results);
    run_slice(engine, 5, EVENTS, &results);
    assert_expected(results);
    assert_int_equal(trk_engine_usage(engine, 0).graphs, graphs);
    trk_engine_destroy(engine);
}

static void results_borrow_a_room_if_they_come_whole_and_fit(void **state)
{
    trk_engine *engine = open_engine(&detector, &config, test_options());
    trk_results_room room = {.base = trk_engine_host_alloc(engine, 32 * MIB), .size = 32 * MIB};
    trk_results whole = {.requests = WRITE_ALL, .room = &room}, in_parts = whole, too_late = whole;
    run_slice(engine, 0, EVENTS, &whole);
    assert_ptr_equal(whole.events_status, room.base);
    run_slice(engine, 0, 5, &in_parts);
    run_slice(engine, 5, EVENTS, &in_parts);
    room.size = room.used + 1000;
    run_slice(engine, 0, EVENTS, &too_late);
    assert_false(in_parts.is_borrowed || too_late.is_borrowed);
    assert_expected(whole);
    assert_expected(in_parts);
    assert_expected(too_late);
    trk_engine_host_free(engine, room.base);
    trk_engine_destroy(engine);
}

static void the_order_of_cells_changes_only_their_links(void **state)
{
    sim_random random = sim_random_stream(1, 0);
    test_input mixed = shuffled(&events, &random);
    const trk_events mixed_events = events_of(&mixed);
    trk_engine *engine = open_engine(&detector, &config, test_options());
    assert_expected(run_engine(engine, &mixed_events, WRITE_ALL & ~TRK_WRITE_CELL_LINKS));
    trk_engine_destroy(engine);
    free_input(&mixed);
}

static void new_tables_replace_the_old_ones_wholly(void **state)
{
    trk_detector other = built_in("stereo");
    const trk_config other_config = preset("fast");
    sim_options options = sim_options_default();
    options.particles = 100;
    options.smear = true;
    sim_batch batch = simulate(&other, &options, 2);
    trk_engine *engine = open_engine(&other, &other_config, test_options());
    trk_results first = run_engine(engine, &batch.events, 0);
    assert_true(first.rows[TRK_TABLE_tracks] > 0);
    load_tables(engine, &detector, &config);
    assert_expected(run_engine(engine, &events, WRITE_ALL));
    trk_engine_destroy(engine);
    trk_results_free(&first);
    sim_batch_free(&batch);
    trk_detector_free(&other);
}

/* Follows the failures' advice from 1 MiB on, until the large event fits. */
static size_t smallest_pool(void)
{
    const trk_events large = trk_events_slice(&events, LARGE_EVENT, 1);
    trk_engine_options options = test_options();
    for (size_t pool = 1, attempts = 0;; attempts++) {
        assert_true(attempts < 10);
        options.pool_bytes = pool * MIB;
        trk_engine *engine = open_engine(&detector, &config, options);
        trk_results results = {.requests = WRITE_ALL};
        trk_error error;
        const trk_status status = trk_engine_run(engine, 0, &large, &results, &error);
        assert_int_equal(results.rows[TRK_TABLE_events], status == TRK_OK);
        trk_results_free(&results);
        trk_engine_destroy(engine);
        if (status == TRK_OK)
            return options.pool_bytes;
        assert_int_equal(status, TRK_FAILED);
        const char *advice = strstr(error.message, "at least ");
        assert_non_null(advice);
        const size_t needed = strtoul(advice + strlen("at least "), NULL, 10);
        assert_true(needed > pool);
        pool = needed;
    }
}

static void the_memory_that_a_failure_names_gives_the_same_bits(void **state)
{
    trk_engine_options options = test_options();
    options.pool_bytes = smallest_pool();
    assert_true(options.pool_bytes > MIB);
    trk_engine *engine = open_poisoned(options, 0xff);
    assert_expected(run_engine(engine, &events, WRITE_ALL));
    assert_true(trk_engine_usage(engine, 0).batches > 1);
    assert_true(trk_engine_usage(engine, 0).peak_bytes <= options.pool_bytes);
    trk_engine_destroy(engine);
}

typedef struct {
    trk_engine *engine;
    int stream;
    pthread_t thread;
    trk_results results;
    trk_status status;
} driver;

static void *drive(void *context)
{
    driver *d = context;
    trk_error error;
    d->status = trk_engine_run(d->engine, d->stream, &events, &d->results, &error);
    return NULL;
}

static void check_streams(size_t pool_bytes)
{
    const trk_engine_options options = {.gpu = test_device(), .streams = STREAMS, .pool_bytes = pool_bytes};
    trk_engine *engine = open_engine(&detector, &config, options);
    driver drivers[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        drivers[i] = (driver){.engine = engine, .stream = i, .results.requests = WRITE_ALL};
        assert_int_equal(pthread_create(&drivers[i].thread, NULL, drive, &drivers[i]), 0);
    }
    for (int i = 0; i < STREAMS; i++)
        pthread_join(drivers[i].thread, NULL);
    for (int i = 0; i < STREAMS; i++) {
        assert_int_equal(drivers[i].status, TRK_OK);
        assert_expected(drivers[i].results);
    }
    trk_engine_destroy(engine);
}

static void streams_side_by_side_give_the_same_bits(void **state)
{
    check_streams(512 * MIB);
}

static void streams_take_turns_in_the_whole_pool_for_a_large_event(void **state)
{
    check_streams(2 * smallest_pool());
}

/* The event needs more than a stream's share of the pool, and more than the stages ask for at first. */
static void what_one_stream_has_learnt_serves_the_others(void **state)
{
    enum { SHARES = 64 };
    const trk_engine_options options = {.gpu = test_device(), .streams = SHARES, .pool_bytes = 256 * MIB};
    trk_engine *engine = open_engine(&detector, &config, options);
    memset(engine->factors[0].usual, 0, sizeof engine->factors[0].usual);
    const trk_events large = trk_events_slice(&events, LARGE_EVENT, 1);
    trk_results results = {0};
    for (int run = 0; run < 3; run++)
        assert_ok(trk_engine_run(engine, run > 0, &large, &results, &error));
    assert_true(trk_engine_usage(engine, 0).retries > 0);
    assert_int_equal(trk_engine_usage(engine, 1).retries, 0);
    assert_true(trk_engine_usage(engine, 1).peak_bytes > options.pool_bytes / SHARES);
    trk_results_free(&results);
    trk_engine_destroy(engine);
}

static void more_events_than_one_launch_takes_may_all_be_empty(void **state)
{
    static const uint64_t offsets[1001];
    for (int clustered = 0; clustered < 2; clustered++) {
        const trk_events empty = {.count = 1000, .clustered = clustered, .offset = offsets};
        trk_results results = reconstruct(&detector, &config, &empty);
        for (uint32_t event = 0; event < empty.count; event++)
            assert_int_equal(results.events_status[event], TRK_EVENT_GOOD);
        assert_int_equal(results.rows[TRK_TABLE_tracks] + results.rows[TRK_TABLE_measurements], 0);
        trk_results_free(&results);
    }
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_batch_gives_the_same_bits_on_either_device),
        cmocka_unit_test(any_batch_size_gives_the_same_bits),
        cmocka_unit_test(a_poisoned_arena_changes_nothing),
        cmocka_unit_test(optional_tables_and_timers_change_no_track),
        cmocka_unit_test(timers_run_in_a_replayed_graph_and_add_no_launch),
        cmocka_unit_test(a_graph_serves_smaller_batches_with_the_same_bits),
        cmocka_unit_test(results_borrow_a_room_if_they_come_whole_and_fit),
        cmocka_unit_test(the_order_of_cells_changes_only_their_links),
        cmocka_unit_test(new_tables_replace_the_old_ones_wholly),
        cmocka_unit_test(the_memory_that_a_failure_names_gives_the_same_bits),
        cmocka_unit_test(streams_side_by_side_give_the_same_bits),
        cmocka_unit_test(streams_take_turns_in_the_whole_pool_for_a_large_event),
        cmocka_unit_test(what_one_stream_has_learnt_serves_the_others),
        cmocka_unit_test(more_events_than_one_launch_takes_may_all_be_empty),
    };
    return cmocka_run_group_tests(tests, make_events, free_events);
}
