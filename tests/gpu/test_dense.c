/* Events far denser than the usual are never refused: a bound costs the tracks where it is reached, and is reported. */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"
#include "tools/score/score.h"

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

enum { BYSTANDERS = 20 };

typedef struct {
    int tracks; /* beside the bystanders */
    uint32_t limited;
    score_figures figures; /* if there is truth */
} dense_outcome;

static score_figures score_middle_event(const trk_results *results, const trk_truth *truth)
{
    scorer s = {.options = SCORE_DEFAULTS};
    assert_ok(score_add_events(&s, &detector, results, (trk_truth[3]){[1] = *truth}, &error));
    const score_figures figures = score_get_figures(&s);
    score_free(&s);
    return figures;
}

/* Adds muons far from the dense place, which must all be found, and runs the event between two of the muons alone. */
static dense_outcome run_among_bystanders(const trk_events *dense, const trk_truth *truth)
{
    sim_options options = muon_gun(5, BYSTANDERS, -3, -2.5);
    options.smear = dense->clustered;
    sim_batch muons = simulate(&detector, &options, 1);
    test_input input = {0};
    add_event_of(&input, &muons.events, 0);
    for (size_t row = 0; row < dense->offset[1]; row++)
        add_row_of(&input, dense, row);
    add_event_of(&input, &muons.events, 0);
    add_event_of(&input, &muons.events, 0);
    const trk_events events = events_of(&input);
    const trk_config config = preset(NULL);
    trk_engine_options engine_options = test_options();
    engine_options.pool_bytes = 4096 * MIB;
    trk_engine *engine = open_engine(&detector, &config, engine_options);
    trk_results results = run_engine(engine, &events, WRITE_ALL);
    trk_engine_destroy(engine);

    const uint32_t *counts = results.events_track_count, *limited = results.events_limited;
    assert_int_equal(results.events_status[1], TRK_EVENT_GOOD);
    assert_true(counts[0] == BYSTANDERS && counts[2] == BYSTANDERS && limited[0] == 0 && limited[2] == 0);
    assert_memory_equal(results.tracks_chi2, &results.tracks_chi2[counts[0] + counts[1]], counts[0] * sizeof(float));
    for (uint32_t muon = 0; muon < BYSTANDERS; muon++) {
        bool found = false;
        for (size_t row = counts[0]; row < counts[0] + counts[1]; row++)
            found |= fabsf(results.tracks_parameters[5 * row + 2] - results.tracks_parameters[5 * muon + 2]) < 1e-3F &&
                     fabsf(results.tracks_parameters[5 * row + 3] - results.tracks_parameters[5 * muon + 3]) < 1e-3F;
        assert_true(found);
    }
    dense_outcome outcome = {.tracks = (int)counts[1] - BYSTANDERS, .limited = limited[1]};
    if (truth)
        outcome.figures = score_middle_event(&results, truth);
    print_message("%zu rows gave %d tracks, limited by %u\n", (size_t)dense->offset[1], outcome.tracks,
                  outcome.limited);
    trk_results_free(&results);
    free_input(&input);
    sim_batch_free(&muons);
    return outcome;
}

static dense_outcome run_simulated(sim_options options)
{
    sim_batch batch = simulate(&detector, &options, 1);
    const dense_outcome outcome = run_among_bystanders(&batch.events, batch.truth);
    sim_batch_free(&batch);
    return outcome;
}

static dense_outcome run_input(test_input *input)
{
    end_event(input);
    const trk_events events = events_of(input);
    const dense_outcome outcome = run_among_bystanders(&events, NULL);
    free_input(input);
    return outcome;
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
    const dense_outcome outcome = run_simulated(jet(300, true));
    assert_in_range(outcome.tracks, 270, 320);
    assert_between(outcome.figures.efficiency[0], 0.98, 1);
}

static void ten_thousand_tracks_in_a_narrow_jet_reach_a_bound(void **state)
{
    const dense_outcome outcome = run_simulated(jet(10000, false));
    assert_in_range(outcome.tracks, 100, 10000);
    assert_true(outcome.limited & 1 << TRK_BOUND_BIN);
}

/* A slice in eta is as dense as the whole event, which takes a CPU core a minute. */
static void pile_up_2000_reaches_no_bound_and_its_particles_are_found(void **state)
{
    sim_options options = sim_options_default();
    options.pileup = 2000;
    const bool is_narrow = test_device() == TRK_CPU;
    options.eta_max = is_narrow ? 0.4 : 2;
    options.eta_min = -options.eta_max;
    const dense_outcome outcome = run_simulated(options);
    assert_int_equal(outcome.limited, 0);
    assert_between(outcome.figures.efficiency[0], is_narrow ? 0.99 : 0.94, 1);
    assert_between(outcome.figures.efficiency[1], is_narrow ? 0.98 : 0.6, 1);
    assert_between(outcome.figures.fake_rate, 0, 0.002);
}

/* Every `step`-th cell in both directions, on modules that lie behind one another. */
static test_input lit_modules(uint32_t step)
{
    test_input input = {0};
    for (uint32_t index = 0; index < detector.module_count; index++) {
        const trk_module *module = &detector.modules[index];
        const float *center = module->center;
        if (center[0] < 0 || center[0] > 100 || fabsf(center[1]) > 8 || center[2] < 0 || center[2] > 70)
            continue;
        for (uint32_t v = 0; v < trk_module_channels(module, 1); v += step)
            for (uint32_t u = 0; u < trk_module_channels(module, 0); u += step)
                add_cell(&input, index, u, v, 0.15F);
    }
    assert_true(input.rows.module.count > 300000);
    return input;
}

static void modules_full_of_single_cells_reach_the_bound_on_a_bin(void **state)
{
    test_input input = lit_modules(2);
    assert_true(run_input(&input).limited & 1 << TRK_BOUND_BIN);
}

static void a_module_with_every_cell_on_is_one_cluster(void **state)
{
    test_input input = lit_modules(1);
    const dense_outcome outcome = run_input(&input);
    assert_int_equal(outcome.tracks, 0);
    assert_int_equal(outcome.limited, 0);
}

static void a_million_measurements_in_one_place_reach_the_bound_on_a_bin(void **state)
{
    test_input input = {0};
    uint32_t module = 0;
    while (detector.modules[module].center[2] < 100)
        module++;
    for (int i = 0; i < 1000000; i++)
        add_measurement(&input, module, (float[]){0, 0}, (float[]){1e-4F, 1e-4F});
    const dense_outcome outcome = run_input(&input);
    assert_int_equal(outcome.tracks, 0);
    assert_int_equal(outcome.limited, 1 << TRK_BOUND_BIN);
}

static int tracks_of_copies(int copies)
{
    sim_batch one = simulate(&detector, (sim_options[]){jet(1, true)}, 1);
    test_input input = {0};
    for (int copy = 0; copy < copies; copy++)
        for (size_t row = 0; row < one.events.offset[1]; row++)
            add_row_of(&input, &one.events, row);
    sim_batch_free(&one);
    return run_input(&input).tracks;
}

static void copies_of_one_track_spare_the_bystanders(void **state)
{
    assert_in_range(tracks_of_copies(10), 1, 10);
    assert_in_range(tracks_of_copies(100), 0, 100); /* among so many, no hit is likelier than chance */
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hundreds_of_tracks_in_a_narrow_cone_are_found),
        cmocka_unit_test(ten_thousand_tracks_in_a_narrow_jet_reach_a_bound),
        cmocka_unit_test(modules_full_of_single_cells_reach_the_bound_on_a_bin),
        cmocka_unit_test(a_module_with_every_cell_on_is_one_cluster),
        cmocka_unit_test(a_million_measurements_in_one_place_reach_the_bound_on_a_bin),
        cmocka_unit_test(copies_of_one_track_spare_the_bystanders),
        cmocka_unit_test(pile_up_2000_reaches_no_bound_and_its_particles_are_found),
    };
    return cmocka_run_group_tests(tests, build_detector, free_detector);
}
