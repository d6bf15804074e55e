/* Bounds on what the whole pipeline finds in simulated events, for ordinary and for awkward tracks. */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"
#include "tests/gpu/outcome.h"

static void assert_good(outcome out)
{
    assert_between(out.figures.efficiency[0], 0.995, 1);
    assert_between(out.figures.fake_rate, 0, 0.002);
    assert_between(out.figures.duplicate_rate, 0, 0.002);
    for (int i = 0; i < PERIGEE_COUNT; i++) {
        assert_near(out.pulls[i].mean, 0, 0.3);
        assert_between(out.pulls[i].width, 0.85, 1.1);
    }
}

static sim_options collisions(double pileup)
{
    sim_options options = sim_options_default();
    options.pileup = pileup;
    options.noise = 1;
    return options;
}

static void collisions_are_found_in_barrel_and_end_caps(void **state)
{
    assert_good(score_run(built_in("barrel-endcap"), NULL, collisions(100), 1));
}

static void collisions_are_found_in_stereo_strips_and_inclined_pixels(void **state)
{
    assert_good(score_run(built_in("stereo"), NULL, collisions(100), 1));
}

static void collisions_are_found_in_fans_of_pixels_and_of_strips(void **state)
{
    trk_detector detector = built_in("stereo");
    for (trk_module *module = detector.modules; module < detector.modules + detector.module_count; module++) {
        const float near = module->half_u[0], far = module->half_u[1];
        module->fan_radius = near != far ? module->half_v * (near + far) / (far - near) : 0;
    }
    assert_good(score_run(detector, NULL, collisions(100), 1));
}

static void a_reversed_field_a_shifted_beam_and_dead_modules_cost_no_tracks(void **state)
{
    trk_detector detector = built_in("barrel-endcap");
    sim_scale_field(&detector.field, -1);
    sim_kill_modules(&detector, 0.02);
    detector.beam = (trk_beam_spot){.position = {1, -2, 10}, .sigma = {0.015F, 0.015F, 50}};
    assert_good(score_run(detector, "full", collisions(50), 1));
}

static void muons_of_1_tev_are_found_with_right_errors(void **state)
{
    assert_good(score_run(built_in("barrel-endcap"), NULL, muon_gun(1000, 100, -3, 3), 5));
}

static void muons_almost_along_z_are_found_without_fakes(void **state)
{
    assert_good(score_run(built_in("barrel-endcap"), NULL, muon_gun(2, 100, 3.5, 4), 5));
    const outcome beyond = score_run(built_in("barrel-endcap"), "full", muon_gun(2, 100, -6, -4), 5);
    assert_in_range(beyond.figures.tracks, 25, 100); /* of 500, most of which miss the last discs */
    assert_between(beyond.figures.fake_rate, 0, 0);
    assert_between(beyond.figures.duplicate_rate, 0, 0);
}

static void loopers_end_and_give_no_fakes(void **state)
{
    sim_options options = muon_gun(0.2, 100, -0.5, 0.5);
    options.turns = 20;
    const outcome out = score_run(built_in("barrel-endcap"), "full", options, 2);
    assert_in_range(out.figures.tracks, 190, 230); /* of 200 particles */
    assert_between(out.figures.fake_rate, 0, 0.005);
}

static void muons_are_found_without_a_field(void **state)
{
    trk_detector detector = built_in("barrel-endcap");
    sim_scale_field(&detector.field, 0);
    const outcome out = score_run(detector, NULL, muon_gun(2, 100, -3, 3), 5);
    assert_between(out.figures.efficiency[0], 0.985, 1);
    assert_between(out.figures.fake_rate, 0, 0.002);
}

static void noise_alone_at_ten_times_gives_hardly_a_track(void **state)
{
    sim_options options = sim_options_default();
    options.noise = 10;
    assert_in_range(score_run(built_in("barrel-endcap"), NULL, options, 1).figures.tracks, 0, 20);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(collisions_are_found_in_barrel_and_end_caps),
        cmocka_unit_test(collisions_are_found_in_stereo_strips_and_inclined_pixels),
        cmocka_unit_test(collisions_are_found_in_fans_of_pixels_and_of_strips),
        cmocka_unit_test(a_reversed_field_a_shifted_beam_and_dead_modules_cost_no_tracks),
        cmocka_unit_test(muons_of_1_tev_are_found_with_right_errors),
        cmocka_unit_test(muons_almost_along_z_are_found_without_fakes),
        cmocka_unit_test(loopers_end_and_give_no_fakes),
        cmocka_unit_test(muons_are_found_without_a_field),
        cmocka_unit_test(noise_alone_at_ten_times_gives_hardly_a_track),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
