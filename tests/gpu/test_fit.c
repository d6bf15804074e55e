/* The Kalman fit and its smoother against a global least-squares fit in double. */
#include "tests/gpu/device.h"
#include "tests/gpu/least_squares.h"

enum { TRACKS = 40, SMOOTHED_TRACKS = 6 };

/* The two fits take the scattering from slightly different momenta, and linearise around different tracks. The latter
 * shows most at the outer hits, where the filter starts and knows little. */
static const double SIGMAS_APART = 0.2, SMOOTHED_SIGMAS_APART = 0.5, ERRORS_APART = 0.06;

static struct {
    trk_detector detector;
    trk_config config;
    toy_track tracks[TRACKS]; /* an event each */
    trk_results results;
} s;

/* Cuts are wide open, so that the fit gets every hit and drops none. */
static void make_sample(trk_detector detector, double pt)
{
    s.detector = detector;
    s.config = preset(NULL);
    assert_ok(trk_config_set(&s.config, "passes.*.chi2_max=200", &error));
    assert_ok(trk_config_set(&s.config, "passes.*.pt_min=0.25", &error));
    s.config.fit.max_outliers = 0;
    sim_random random = sim_random_stream(1, (uint64_t)(1000 * pt));
    for (int i = 0; i < TRACKS; i++) {
        s.tracks[i] = toy_particle(&s.detector, pt, &random);
        toy_fly(&s.detector, &s.tracks[i], &random);
    }
}

static void fit_sample(void)
{
    test_input input = {0};
    for (int i = 0; i < TRACKS; i++) {
        add_toy_hits(&input, &s.detector, &s.tracks[i]);
        end_event(&input);
    }
    const trk_events events = events_of(&input);
    trk_results_free(&s.results);
    s.results = reconstruct(&s.detector, &s.config, &events);
    free_input(&input);
}

static int free_sample(void **state)
{
    trk_results_free(&s.results);
    trk_detector_free(&s.detector);
    return 0;
}

static void assert_same_fit(uint32_t row, const reference_fit *reference)
{
    const float *parameters = &s.results.tracks_parameters[5 * row],
                *covariance = &s.results.tracks_covariance[15 * row];
    for (int i = 0; i < PARAMETERS; i++) {
        const double sigma = sqrt(reference->covariance[i][i]), difference = parameters[i] - reference->parameters[i];
        assert_near((i == PHI ? remainder(difference, 2 * M_PI) : difference) / sigma, 0, SIGMAS_APART);
        for (int j = 0; j <= i; j++) {
            const double scale = sigma * sqrt(reference->covariance[j][j]);
            assert_near(covariance[i * (i + 1) / 2 + j] / scale, reference->covariance[i][j] / scale, ERRORS_APART);
        }
    }
    assert_int_equal(s.results.tracks_ndf[row], reference->ndf);
    assert_near(s.results.tracks_chi2[row], reference->chi2, 0.2 + ERRORS_APART * reference->chi2);
}

static void assert_same_state(const float found[6], const reference_fit *reference, int hit)
{
    const toy_state *expected = &reference->states[hit];
    const double angle = 2e-5 + SIGMAS_APART * reference->kink_sigma[hit];
    for (int i = 0; i < 3; i++)
        assert_near(found[i], expected->position[i], 0.005);
    assert_near(remainder(found[3] - expected->phi, 2 * M_PI), 0, angle);
    assert_near(found[4], expected->theta, angle);
    assert_near(found[5], expected->qop, SMOOTHED_SIGMAS_APART * sqrt(reference->covariance[QOP][QOP]));
}

static void assert_same_residual(size_t row, const toy_track *track, int hit)
{
    const reference_fit without = fit_least_squares(&s.detector, track, hit);
    for (int k = 0; k < 2; k++) {
        const double variance = without.residual_variance[hit][k], pull = without.residual[hit][k] / sqrt(variance);
        if (trk_module_channels(&s.detector.modules[track->hits[hit].module], k) == 1) {
            assert_true(s.results.hits_residual_variance[2 * row + k] == 0);
            continue;
        }
        assert_near(s.results.hits_residual[2 * row + k] / sqrt(variance), pull, SMOOTHED_SIGMAS_APART);
        assert_near(s.results.hits_residual_variance[2 * row + k] / variance, 1, ERRORS_APART);
    }
}

static void check_fits(trk_detector detector, double pt)
{
    make_sample(detector, pt);
    fit_sample();
    int compared = 0;
    for (uint32_t event = 0; event < TRACKS; event++) {
        const toy_track *track = &s.tracks[event];
        if (!has_first_measurements(&s.results, event, track->count))
            continue;
        const found_track found = first_track(&s.results, event);
        const reference_fit reference = fit_least_squares(&s.detector, track, -1);
        assert_same_fit(found.row, &reference);
        for (int hit = 0; hit < track->count; hit++) {
            assert_same_state(&s.results.hits_state[6 * (found.first_hit + hit)], &reference, hit);
            if (compared < SMOOTHED_TRACKS)
                assert_same_residual(found.first_hit + hit, track, hit);
        }
        compared++;
    }
    assert_in_range(compared, TRACKS * 8 / 10, TRACKS);
}

static void the_fits_agree_on_stiff_tracks(void **state)
{
    check_fits(toy_detector((toy_design){.layers = 10, .field = 2, .x_over_x0 = 0.01}), 20);
}

static void the_fits_agree_on_tracks_that_scatter(void **state)
{
    check_fits(toy_detector((toy_design){.layers = 10, .field = 2, .x_over_x0 = 0.01}), 1);
}

static void the_fits_agree_on_soft_tracks_in_a_reversed_field(void **state)
{
    check_fits(toy_detector((toy_design){.layers = 8, .field = -2, .x_over_x0 = 0.005}), 0.35);
}

static void the_fits_agree_on_fifteen_precise_hits_at_1_tev(void **state)
{
    check_fits(toy_detector((toy_design){.layers = 15, .field = 2, .x_over_x0 = 0.002}), 1000);
}

static void strips_measure_one_coordinate(void **state)
{
    check_fits(toy_detector((toy_design){.layers = 9, .field = 2, .x_over_x0 = 0.01, .first_strips = 5}), 3);
}

static void the_perigee_is_to_the_line_through_the_beam_spot(void **state)
{
    trk_detector detector = toy_detector((toy_design){.layers = 10, .field = 2, .x_over_x0 = 0.01});
    detector.beam = (trk_beam_spot){.position = {1.5F, -2, 40}, .sigma = {0.3F, 0.3F, 30}};
    check_fits(detector, 2);
}

/* The hit is moved by 8 sigma of its residual, which the wide-open CKF still takes. */
static int spoil_a_hit(toy_track *track, int choice)
{
    const int hit = track->count - 2 - choice % 4, k = choice % 2;
    const reference_fit without = fit_least_squares(&s.detector, track, hit);
    track->hits[hit].local[k] += 8 * sqrt(without.residual_variance[hit][k]) - without.residual[hit][k];
    return hit;
}

static void an_outlier_is_dropped_and_the_rest_fitted_again(void **state)
{
    make_sample(toy_detector((toy_design){.layers = 12, .field = 2, .x_over_x0 = 0.002}), 10);
    assert_ok(trk_config_set(&s.config, "passes.*.hole_cost=500", &error));
    int spoilt[TRACKS], compared = 0;
    bool taken[TRACKS];
    for (int i = 0; i < TRACKS; i++)
        spoilt[i] = spoil_a_hit(&s.tracks[i], i);
    fit_sample();
    for (uint32_t event = 0; event < TRACKS; event++)
        taken[event] = has_first_measurements(&s.results, event, s.tracks[event].count);

    s.config.fit.max_outliers = 2;
    s.config.fit.outlier_chi2 = 30;
    fit_sample();
    for (uint32_t event = 0; event < TRACKS; event++) {
        if (!taken[event])
            continue;
        const found_track found = first_track(&s.results, event);
        assert_int_equal(found.count, s.tracks[event].count - 1);
        for (int i = 0; i < (int)found.count; i++)
            assert_int_equal(s.results.hits_measurement[found.first_hit + i], i + (i >= spoilt[event]));
        const reference_fit reference = fit_least_squares(&s.detector, &s.tracks[event], spoilt[event]);
        assert_same_fit(found.row, &reference);
        compared++;
    }
    assert_in_range(compared, TRACKS / 2, TRACKS);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_fits_agree_on_stiff_tracks, free_sample),
        cmocka_unit_test_teardown(the_fits_agree_on_tracks_that_scatter, free_sample),
        cmocka_unit_test_teardown(the_fits_agree_on_soft_tracks_in_a_reversed_field, free_sample),
        cmocka_unit_test_teardown(the_fits_agree_on_fifteen_precise_hits_at_1_tev, free_sample),
        cmocka_unit_test_teardown(strips_measure_one_coordinate, free_sample),
        cmocka_unit_test_teardown(the_perigee_is_to_the_line_through_the_beam_spot, free_sample),
        cmocka_unit_test_teardown(an_outlier_is_dropped_and_the_rest_fitted_again, free_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
