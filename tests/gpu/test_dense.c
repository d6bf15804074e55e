/* Events far denser than the usual end with tracks or with a mark, and leave their neighbours alone. */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"

static trk_detector detector;

static int build_detector(void **state)
{
    detector = built_in("barrel-endcap");
    return 0;
}

static int free_detector(void **state)
{
    trk_detector_free(&detector);
    return 0;
}

/* Runs it between two copies of a small event. Returns its tracks, or -1 if it is marked as too dense. */
static int run_between_small_events(const trk_events *dense)
{
    sim_options options = sim_options_default();
    options.particles = 50;
    options.smear = dense->clustered;
    sim_batch small = simulate(&detector, &options, 1);
    test_input input = {0};
    add_event_of(&input, &small.events, 0);
    add_event_of(&input, dense, 0);
    add_event_of(&input, &small.events, 0);
    const trk_events events = events_of(&input);
    const trk_config config = preset(NULL);
    trk_engine_options engine_options = test_options();
    engine_options.pool_bytes = 4096 * MIB;
    trk_engine *engine = open_engine(&detector, &config, engine_options);
    trk_results results = run_engine(engine, &events, WRITE_ALL);
    trk_engine_destroy(engine);

    const uint32_t *counts = results.events_track_count, status = results.events_status[1];
    assert_true(counts[0] > 10);
    assert_int_equal(counts[2], counts[0]);
    assert_memory_equal(results.tracks_chi2, &results.tracks_chi2[counts[0] + counts[1]], counts[0] * sizeof(float));
    assert_true(status == TRK_EVENT_GOOD || (status == TRK_EVENT_TOO_DENSE && counts[1] == 0));
    const int tracks = status == TRK_EVENT_GOOD ? (int)counts[1] : -1;
    print_message("%zu rows gave %d tracks\n", (size_t)(dense->offset[1] - dense->offset[0]), tracks);
    trk_results_free(&results);
    free_input(&input);
    sim_batch_free(&small);
    return tracks;
}

static int run_simulated(sim_options options)
{
    sim_batch batch = simulate(&detector, &options, 1);
    const int tracks = run_between_small_events(&batch.events);
    sim_batch_free(&batch);
    return tracks;
}

static int run_input(test_input *input)
{
    end_event(input);
    const trk_events events = events_of(input);
    const int tracks = run_between_small_events(&events);
    free_input(input);
    return tracks;
}

static sim_options jet(uint32_t particles, bool smear)
{
    sim_options options = sim_options_default();
    options.jet = particles;
    options.eta_min = -1;
    options.eta_max = 1;
    options.smear = smear;
    return options;
}

static void hundreds_of_tracks_in_a_narrow_cone_are_found(void **state)
{
    assert_in_range(run_simulated(jet(300, true)), 270, 320);
}

static void ten_thousand_tracks_in_a_narrow_jet_are_marked(void **state)
{
    assert_int_equal(run_simulated(jet(10000, false)), -1);
}

/* A slice in eta is as dense as the whole event, which takes a CPU core a minute. */
static void pile_up_2000_ends(void **state)
{
    sim_options options = sim_options_default();
    options.pileup = 2000;
    options.eta_max = test_device() == TRK_CPU ? 0.4 : 4;
    options.eta_min = -options.eta_max;
    const int tracks = run_simulated(options);
    assert_true(tracks == -1 || tracks > 4000 * options.eta_max);
}

/* Every other cell in both directions: as many clusters as a module can hold, on modules that lie behind one another.
 */
static void modules_full_of_single_cells_are_marked(void **state)
{
    test_input input = {0};
    for (uint32_t index = 0; index < detector.module_count; index++) {
        const trk_module *module = &detector.modules[index];
        const float *center = module->center;
        if (center[0] < 0 || center[0] > 100 || fabsf(center[1]) > 8 || center[2] < 0 || center[2] > 70)
            continue;
        for (uint32_t v = 0; v < trk_module_channels(module, 1); v += 2)
            for (uint32_t u = 0; u < trk_module_channels(module, 0); u += 2)
                add_cell(&input, index, u, v, 0.15F);
    }
    assert_true(input.rows.module.count > 300000);
    assert_int_equal(run_input(&input), -1);
}

static void a_million_measurements_in_one_place_are_marked(void **state)
{
    test_input input = {0};
    for (int i = 0; i < 1000000; i++)
        add_measurement(&input, 0, (float[]){0, 0}, (float[]){1e-4F, 1e-4F});
    assert_int_equal(run_input(&input), -1);
}

static void a_hundred_copies_of_one_track_end(void **state)
{
    sim_batch one = simulate(&detector, (sim_options[]){jet(1, true)}, 1);
    test_input input = {0};
    for (int copy = 0; copy < 100; copy++)
        for (size_t row = 0; row < one.events.offset[1]; row++)
            add_row_of(&input, &one.events, row);
    const int tracks = run_input(&input);
    assert_true(tracks != 0 && tracks <= 100);
    sim_batch_free(&one);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hundreds_of_tracks_in_a_narrow_cone_are_found),
        cmocka_unit_test(ten_thousand_tracks_in_a_narrow_jet_are_marked),
        cmocka_unit_test(modules_full_of_single_cells_are_marked),
        cmocka_unit_test(a_million_measurements_in_one_place_are_marked),
        cmocka_unit_test(a_hundred_copies_of_one_track_end),
        cmocka_unit_test(pile_up_2000_ends),
    };
    return cmocka_run_group_tests(tests, build_detector, free_detector);
}
