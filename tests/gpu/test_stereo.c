/* Trackers of strips alone seed in stereo points, however their pairs are built. */
#include "tests/gpu/device.h"
#include "tests/gpu/outcome.h"

#include "tools/sim/detectors.h"

#include <stdlib.h>

/* The simulator reads the two sides of a pair out on opposite faces. */
static bool is_back(const trk_module *module)
{
    return module->readout_side > 0;
}

static void move_along(trk_module *module, int axis, float distance)
{
    for (int k = 0; k < 3; k++)
        module->center[k] += distance * module->rotation[3 * axis + k];
}

static void turn_about_normal(trk_module *module, float angle)
{
    for (int k = 0; k < 3; k++) {
        const float u = module->rotation[k], v = module->rotation[3 + k];
        module->rotation[k] = cosf(angle) * u + sinf(angle) * v;
        module->rotation[3 + k] = cosf(angle) * v - sinf(angle) * u;
    }
}

static void cross_its_strips(trk_module *module)
{
    module->pitch[1] = module->pitch[0];
    module->pitch[0] = 2 * module->half_u[0];
}

/* The built-in one, with a change to each module. */
static trk_detector strips_with(void (*change)(trk_module *))
{
    trk_detector detector = built_in("strips");
    for (uint32_t m = 0; m < detector.module_count; m++)
        change(&detector.modules[m]);
    return detector;
}

static void assert_found(outcome out, double efficiency)
{
    assert_between(out.figures.efficiency[0], efficiency, 1);
    assert_between(out.figures.fake_rate, 0, 0.01);
    assert_between(out.figures.duplicate_rate, 0, 0.01);
    for (int i = 0; i < PERIGEE_COUNT; i++)
        assert_between(out.pulls[i].width, 0.85, 1.15);
}

static void collisions_are_found_from_cells_and_from_measurements(void **state)
{
    for (int smear = 0; smear < 2; smear++) {
        sim_options options = sim_options_default();
        options.pileup = 20;
        options.noise = 1;
        options.smear = smear;
        assert_found(score_run(built_in("strips"), NULL, options, 6), 0.97);
    }
}

static sim_options soft_muons(void)
{
    return muon_gun(1.01, 100, -1, 1);
}

/* 10 mm and 20 mrad, with the sides swapped in every other layer: strips then seem to cross 4 to 9 cm off. */
static void part_the_sides(trk_module *module)
{
    const float side = module->readout_side;
    move_along(module, 2, module->layer % 2 ? 4 * side : -6 * side);
    turn_about_normal(module, -0.01F * side);
}

static void make_crossed(trk_module *module)
{
    turn_about_normal(module, -0.02F * module->readout_side);
    if (is_back(module))
        cross_its_strips(module);
}

static void stagger_the_sides(trk_module *module)
{
    move_along(module, 1, is_back(module) ? module->half_v : 0);
}

static void cut_into_rows(trk_module *module)
{
    module->pitch[1] /= 4;
}

static void fan_out(trk_module *module)
{
    module->fan_radius = is_back(module) ? 2000 : 0;
}

static void a_wide_gap_at_a_small_angle_costs_no_tracks(void **state)
{
    assert_found(score_run(strips_with(part_the_sides), NULL, soft_muons(), 4), 0.98);
}

static void strips_at_right_angles_make_points(void **state)
{
    assert_found(score_run(strips_with(make_crossed), NULL, soft_muons(), 4), 0.98);
}

static void a_module_pairs_up_with_both_that_it_faces(void **state)
{
    assert_found(score_run(strips_with(stagger_the_sides), NULL, soft_muons(), 4), 0.98);
}

static void modules_with_rows_of_strips_make_points(void **state)
{
    assert_found(score_run(strips_with(cut_into_rows), NULL, soft_muons(), 4), 0.98);
}

static void fanned_strips_pair_up_with_parallel_ones(void **state)
{
    assert_found(score_run(strips_with(fan_out), NULL, soft_muons(), 4), 0.98);
}

static void discs_seed_once_all_pixels_are_dead(void **state)
{
    trk_detector detector = built_in("stereo");
    for (uint32_t m = 0; m < detector.module_count; m++)
        detector.modules[m].dead = trk_module_channels(&detector.modules[m], 1) > 1;
    assert_found(score_run(detector, NULL, muon_gun(1.5, 100, 1, 2.4), 4), 0.99);
}

static void straighten(trk_module *module)
{
    turn_about_normal(module, -0.02F * module->readout_side);
}

static void parallel_strips_alone_are_refused(void **state)
{
    trk_detector detector = strips_with(straighten);
    const trk_config config = preset(NULL);
    trk_engine *engine = open_engine(&detector, &config, test_options());
    assert_fails(trk_engine_check_finding(engine, &error), TRK_USAGE, "stereo");
    trk_engine_destroy(engine);
    trk_detector_free(&detector);
}

static void any_batches_and_any_order_of_cells_give_the_same_bits(void **state)
{
    enum { EVENTS = 4 };
    trk_detector detector = built_in("strips");
    const trk_config config = preset("full");
    sim_batch batch = simulate_particles(&detector, 400, EVENTS);
    trk_results expected = reconstruct(&detector, &config, &batch.events);
    assert_in_range(expected.rows[TRK_TABLE_tracks], 100, 400 * EVENTS);

    sim_random random = sim_random_stream(1, 0);
    test_input input = shuffled(&batch.events, &random);
    const trk_events events = events_of(&input);
    trk_engine *engine = open_engine(&detector, &config, test_options());
    trk_results results = {.requests = WRITE_ALL & ~TRK_WRITE_CELL_LINKS};
    for (uint32_t first = 0, count = 1; first < EVENTS; first += count, count = EVENTS - 1) {
        const trk_events slice = trk_events_slice(&events, first, count);
        assert_ok(trk_engine_run(engine, 0, &slice, &results, &error));
    }
    assert_same_results(&results, &expected);
    trk_engine_destroy(engine);
    trk_results_free(&results);
    trk_results_free(&expected);
    free_input(&input);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

/* Every third strip of the modules at one end fires, which would make 10^5 points on each pair. */
static void a_flooded_pair_is_left_out_and_reported(void **state)
{
    trk_detector detector = strips_with(make_crossed);
    const trk_config config = preset(NULL);
    const sim_options options = muon_gun(2, 50, -0.5, 0.5);
    sim_batch batch = simulate(&detector, &options, 1);
    test_input input = {0};
    add_event_of(&input, &batch.events, 0);
    for (size_t row = 0; row < batch.events.offset[1]; row++)
        add_row_of(&input, &batch.events, row);
    for (uint32_t m = 0; m < detector.module_count; m++) {
        const trk_module *module = &detector.modules[m];
        const uint32_t along_v = is_back(module), strips = trk_module_channels(module, (int)along_v);
        for (uint32_t strip = 0; module->center[2] > 700 && module->center[0] > 250 && strip < strips; strip += 3)
            add_cell(&input, m, along_v ? 0 : strip, along_v ? strip : 0, 1);
    }
    end_event(&input);
    const trk_events events = events_of(&input);
    trk_results results = reconstruct(&detector, &config, &events);
    assert_int_equal(results.events_limited[0], 0);
    assert_true(results.events_limited[1] >> TRK_BOUND_GHOSTS & 1);
    assert_int_equal(results.events_track_count[0], 50);
    assert_int_equal(results.events_track_count[1], 50);
    trk_results_free(&results);
    free_input(&input);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

/* Each of its pixel planes becomes strips along y, and 3 mm behind them strips along x. */
static void a_telescope_of_crossed_strips_finds_its_beam(void **state)
{
    trk_detector detector = built_in("telescope");
    const uint32_t planes = detector.module_count;
    detector.modules = realloc(detector.modules, 2 * planes * sizeof *detector.modules);
    assert_non_null(detector.modules);
    for (uint32_t m = 0; m < planes; m++) {
        trk_module *front = &detector.modules[m], *back = &detector.modules[detector.module_count++];
        front->pitch[1] = 2 * front->half_v;
        *back = *front;
        back->geometry_id += planes << 8;
        move_along(back, 2, 3);
        cross_its_strips(back);
    }
    sim_options options = sim_options_default();
    const sim_options *beam = sim_detector_beam("telescope");
    options.gun = beam->gun;
    options.momentum = beam->momentum;
    memcpy(options.divergence, beam->divergence, sizeof options.divergence);
    const uint32_t events = 200;
    options.particles = 1;
    const outcome out = score_run(detector, "telescope", options, events);
    assert_between(out.figures.tracks, 0.93 * events, events);
    assert_between(out.figures.fake_rate, 0, 0);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collisions_are_found_from_cells_and_from_measurements),
        cmocka_unit_test(a_wide_gap_at_a_small_angle_costs_no_tracks),
        cmocka_unit_test(strips_at_right_angles_make_points),
        cmocka_unit_test(a_module_pairs_up_with_both_that_it_faces),
        cmocka_unit_test(modules_with_rows_of_strips_make_points),
        cmocka_unit_test(fanned_strips_pair_up_with_parallel_ones),
        cmocka_unit_test(discs_seed_once_all_pixels_are_dead),
        cmocka_unit_test(parallel_strips_alone_are_refused),
        cmocka_unit_test(any_batches_and_any_order_of_cells_give_the_same_bits),
        cmocka_unit_test(a_flooded_pair_is_left_out_and_reported),
        cmocka_unit_test(a_telescope_of_crossed_strips_finds_its_beam),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
