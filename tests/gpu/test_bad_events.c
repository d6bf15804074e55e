/* The device marks the events that trk_event_check finds fault with. They change no other, and cause no second run. */
#include "tests/gpu/device.h"
#include "tests/gpu/toy.h"

#include <float.h>

enum { EVENTS = 100, TRACKS = 3, ONE_CELL = 0 };

static const float REALS[] = {NAN, INFINITY, -INFINITY, -1, -0.0F, 0, 1e-45F, FLT_MAX, -FLT_MAX, 19.99F, 20, 20.01F};

static trk_detector odd_detector(void)
{
    trk_detector detector = toy_detector((toy_design){.layers = 7, .field = 2, .x_over_x0 = 0.01, .first_strips = 5});
    detector.modules[ONE_CELL].pitch[0] = detector.modules[ONE_CELL].pitch[1] = 5000;
    return detector;
}

static void add_as_cells(test_input *input, const trk_detector *detector, const toy_track *track)
{
    for (int i = 0; i < track->count; i++) {
        const trk_module *module = &detector->modules[track->hits[i].module];
        const double *local = track->hits[i].local;
        add_cell(input, track->hits[i].module, (uint32_t)((local[0] + module->half_u[0]) / module->pitch[0]),
                 (uint32_t)((local[1] + module->half_v) / module->pitch[1]), 1);
    }
}

static uint32_t odd_module(const trk_detector *detector, sim_random *random)
{
    const uint32_t count = detector->module_count,
                   choices[] = {ONE_CELL, 1, 2, 3, count - 1, count - 1, count, TRK_NONE};
    return choices[random_below(random, COUNT_OF(choices))];
}

static float perhaps_odd(float usual, sim_random *random)
{
    return random_below(random, 3) ? usual : REALS[random_below(random, COUNT_OF(REALS))];
}

/* On either side of each limit. */
static void add_odd_row(test_input *input, const trk_detector *detector, bool clustered, sim_random *random)
{
    const uint32_t module = odd_module(detector, random),
                   channels[] = {0, 0, 0, 0, 0, 0, 1, 399, 400, 29999, 30000, 65535};
    float local[2], variance[2];
    uint32_t channel[2];
    for (int k = 0; k < 2; k++) {
        local[k] = perhaps_odd(0, random);
        variance[k] = perhaps_odd(1e-4F, random);
        channel[k] = channels[random_below(random, COUNT_OF(channels))];
    }
    if (clustered)
        add_measurement(input, module, local, variance);
    else
        add_cell(input, module, channel[0], channel[1], REALS[random_below(random, COUNT_OF(REALS))]);
}

static test_input make_events(const trk_detector *detector, bool clustered)
{
    sim_random random = sim_random_stream(1, clustered);
    test_input input = {0};
    for (int event = 0; event < EVENTS; event++) {
        for (int i = 0; i < TRACKS; i++) {
            toy_track track = toy_particle(detector, 2, &random);
            toy_fly(detector, &track, NULL);
            (clustered ? add_toy_hits : add_as_cells)(&input, detector, &track);
        }
        for (int i = 0; i < event % 4; i++)
            add_odd_row(&input, detector, clustered, &random);
        end_event(&input);
    }
    return input;
}

static void check_statuses(bool clustered)
{
    trk_detector detector = odd_detector();
    const trk_config config = preset(NULL);
    test_input input = make_events(&detector, clustered), emptied = {0};
    const trk_events events = events_of(&input);
    trk_engine *engine = open_engine(&detector, &config, test_options());
    trk_results results = run_engine(engine, &events, WRITE_ALL);
    assert_int_equal(trk_engine_usage(engine, 0).batches + trk_engine_usage(engine, 0).retries, 1);
    trk_engine_destroy(engine);
    int seen[TRK_EVENT_BAD_VALUE + 1] = {0};
    for (uint32_t event = 0; event < EVENTS; event++) {
        trk_error error;
        const trk_event_status status = trk_event_check(&detector, &events, event, &error);
        assert_int_equal(results.events_status[event], status);
        seen[status]++;
        results.events_status[event] = TRK_EVENT_GOOD;
        if (status == TRK_EVENT_GOOD)
            add_event_of(&emptied, &events, event);
        else
            end_event(&emptied);
    }
    for (size_t status = 0; status < COUNT_OF(seen); status++)
        assert_true(seen[status] >= 2);

    const trk_events good_events = events_of(&emptied);
    trk_results expected = reconstruct(&detector, &config, &good_events);
    assert_true(expected.rows[TRK_TABLE_tracks] > (size_t)seen[TRK_EVENT_GOOD]);
    assert_same_results(&results, &expected);
    trk_results_free(&expected);
    trk_results_free(&results);
    free_input(&emptied);
    free_input(&input);
    trk_detector_free(&detector);
}

static void bad_cells_mark_their_event_alone(void **state)
{
    check_statuses(false);
}

static void bad_measurements_mark_their_event_alone(void **state)
{
    check_statuses(true);
}

/* It has no arrays, so reading one cell would crash. */
static void an_event_past_the_limit_is_marked_unread(void **state)
{
    trk_detector detector = odd_detector();
    const trk_config config = preset(NULL);
    const trk_events events = {.count = 2, .offset = (uint64_t[]){0, 0, TRK_MAX_EVENT_CELLS + 1}};
    trk_results results = reconstruct(&detector, &config, &events);
    assert_int_equal(results.events_status[0], TRK_EVENT_GOOD);
    assert_int_equal(results.events_status[1], TRK_EVENT_TOO_LARGE);
    trk_results_free(&results);
    trk_detector_free(&detector);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_cells_mark_their_event_alone),
        cmocka_unit_test(bad_measurements_mark_their_event_alone),
        cmocka_unit_test(an_event_past_the_limit_is_marked_unread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
