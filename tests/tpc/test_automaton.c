/* The automaton on single tracks whose hits are drawn from exact circles, so that a test decides which rows they have.
 */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"

enum { PAD_ROWS = 152 };

static trk_detector detector;

static int build_detector(void **state)
{
    detector = built_in("tpc");
    detector.material_count = 0;
    return 0;
}

static int free_detector(void **state)
{
    trk_detector_free(&detector);
    return 0;
}

/* From the beam line. It has hits in the rows from `first` to `last`, counted from 1, but for those of the gap. */
typedef struct {
    double pt, phi, slope, z0;
    uint32_t first, last, gap_first, gap_last;
} circle;

static double dot(const double a[3], const float b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static bool crosses(const circle *c, const trk_module *module, float local[2])
{
    const double curvature = -0.299792458e-3 * 0.5 / c->pt, normal = atan2f(module->center[1], module->center[0]);
    const double start = c->phi - normal, sine = sin(start) + curvature * hypotf(module->center[0], module->center[1]);
    if (cos(start) < 0 || fabs(sine) > 1)
        return false;
    const double end = asin(sine) + normal, path = remainder(end - c->phi, 2 * M_PI) / curvature;
    const double offset[3] = {(sin(end) - sin(c->phi)) / curvature - module->center[0],
                              (cos(c->phi) - cos(end)) / curvature - module->center[1],
                              c->z0 + c->slope * path - module->center[2]};
    local[0] = (float)dot(offset, module->rotation);
    local[1] = (float)dot(offset, module->rotation + 3);
    return fabsf(local[0]) < module->half_u[0] && fabsf(local[1]) < module->half_v;
}

static uint32_t add_circle(test_input *input, circle c)
{
    uint32_t hits = 0;
    for (uint32_t m = 0; m < detector.module_count; m++) {
        const uint32_t row = detector.modules[m].layer;
        float local[2];
        if (row < c.first || row > c.last || (row >= c.gap_first && row <= c.gap_last) ||
            !crosses(&c, &detector.modules[m], local))
            continue;
        add_measurement(input, m, local, (float[]){1, 1});
        hits++;
    }
    return hits;
}

/* Frees the input. */
static trk_results find(test_input *input, const trk_config *config)
{
    end_event(input);
    const trk_events events = events_of(input);
    const trk_results results = reconstruct(&detector, config, &events);
    free_input(input);
    return results;
}

static size_t count_tracks(circle c, const trk_config *config)
{
    test_input input = {0};
    add_circle(&input, c);
    trk_results results = find(&input, config);
    const size_t count = results.rows[TRK_TABLE_tracks];
    trk_results_free(&results);
    return count;
}

static void assert_one_whole_track(circle c)
{
    const trk_config config = preset("tpc");
    test_input input = {0};
    const uint32_t hits = add_circle(&input, c);
    trk_results results = find(&input, &config);
    assert_int_equal(results.rows[TRK_TABLE_tracks], 1);
    assert_int_equal(results.tracks_hit_count[0], hits);
    for (uint32_t hit = 1; hit < hits; hit++)
        assert_true(detector.modules[results.hits_module[hit]].layer >
                    detector.modules[results.hits_module[hit - 1]].layer);
    assert_near(results.tracks_parameters[4] * c.pt * hypot(1, c.slope), 1, 0.01);
    assert_near(remainder(results.tracks_parameters[2] - c.phi, 2 * M_PI), 0, 0.005);
    trk_results_free(&results);
}

static void a_track_crosses_sectors_the_electrode_and_phi_of_pi(void **state)
{
    for (int step = 0; step < 6; step++)
        assert_one_whole_track((circle){step % 2 ? 0.25 : -0.25, 2.3 + 0.3 * step, 0.1, -150, .last = PAD_ROWS});
}

static void the_merger_joins_pieces_that_too_many_holes_part(void **state)
{
    const circle broken = {0.6, 0.3, 0.1, -150, .last = PAD_ROWS, .gap_first = 55, .gap_last = 90};
    assert_one_whole_track(broken);
    trk_config config = preset("tpc");
    config.automaton.merge_rows = 0;
    assert_int_equal(count_tracks(broken, &config), 2);
}

static void holes_are_the_live_rows_without_a_hit(void **state)
{
    const trk_config config = preset("tpc");
    test_input input = {0};
    add_circle(&input, (circle){5, atan2f(detector.modules[0].center[1], detector.modules[0].center[0]), 0.3,
                                .first = 10, .last = 140, .gap_first = 60, .gap_last = 79});
    trk_results results = find(&input, &config);
    assert_int_equal(results.rows[TRK_TABLE_tracks], 1);
    assert_int_equal(results.tracks_holes[0], 20);
    trk_results_free(&results);
}

static void the_merger_leaves_two_particles_apart(void **state)
{
    const trk_config config = preset("tpc");
    test_input input = {0};
    add_circle(&input, (circle){0.6, 0.3, 0.1, .last = 60});
    /* It meets the other's path at row 76, within the road, but at an angle. */
    add_circle(&input,
               (circle){-0.6, 0.3 - 2 * asin(1645 * 0.299792458e-3 * 0.25 / 0.6), 0.1, .first = 76, .last = PAD_ROWS});
    trk_results results = find(&input, &config);
    assert_int_equal(results.rows[TRK_TABLE_tracks], 2);
    trk_results_free(&results);
}

/* Together they look exactly like one particle that comes in, passes the beam and goes out again. */
static void two_soft_particles_that_leave_back_to_back_stay_two(void **state)
{
    const trk_config config = preset("tpc");
    for (int step = 0; step < 6; step++) {
        const double pt = 0.14 + 0.03 * step, slope = 0.1 + 0.15 * (step % 3);
        test_input input = {0};
        add_circle(&input, (circle){pt, 0.3, slope, 5, .last = PAD_ROWS});
        add_circle(&input, (circle){-pt, 0.3 - M_PI, -slope, 5, .last = PAD_ROWS});
        trk_results results = find(&input, &config);
        assert_int_equal(results.rows[TRK_TABLE_tracks], 2);
        trk_results_free(&results);
    }
}

static void a_secondary_that_misses_the_beam_spot_is_kept(void **state)
{
    trk_config config = preset("tpc");
    const circle secondary = {0.2, 0.3, -0.4, 1800, .first = 30, .last = 120};
    assert_int_equal(count_tracks(secondary, &config), 1);
    config.passes[1].leg_slope = 0;
    assert_int_equal(count_tracks(secondary, &config), 0);
}

static void the_clusters_needed_fall_with_momentum(void **state)
{
    const trk_config config = preset("tpc");
    const struct {
        double pt;
        uint32_t needed;
    } cases[] = {{1, 29}, {0.13, 15}, {0.085, 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const double pt = cases[i].pt, middle = atan2f(detector.modules[0].center[1], detector.modules[0].center[0]);
        const double phi = middle + asin(900 * 0.299792458e-3 * 0.25 / pt); /* stays within one sector */
        assert_int_equal(count_tracks((circle){pt, phi, 0.3, .last = cases[i].needed}, &config), 1);
        assert_int_equal(count_tracks((circle){pt, phi, 0.3, .last = cases[i].needed - 1}, &config), 0);
    }
}

static void no_cluster_is_on_two_tracks(void **state)
{
    trk_config config = preset("tpc");
    config.extension.enabled = 0;
    sim_options options = sim_options_default();
    options.pileup = 0;
    options.particles = 100;
    options.eta_min = 0.3;
    options.eta_max = 0.35;
    sim_batch batch = simulate(&detector, &options, 1);
    trk_results results = reconstruct(&detector, &config, &batch.events);
    assert_between((double)results.rows[TRK_TABLE_tracks], 90, 103);
    uint8_t *uses = test_calloc(results.rows[TRK_TABLE_measurements], 1);
    for (size_t hit = 0; hit < results.rows[TRK_TABLE_hits]; hit++)
        assert_int_equal(uses[results.hits_measurement[hit]]++, 0);
    test_free(uses);
    trk_results_free(&results);
    sim_batch_free(&batch);
}

static void a_heap_of_clusters_is_reported_and_spares_the_other_tracks(void **state)
{
    const trk_config config = preset("tpc");
    test_input input = {0};
    for (int copy = 0; copy < 5000; copy++)
        add_circle(&input, (circle){1, 0.2, 0.1, .last = 5});
    add_circle(&input, (circle){1, 2, 0.1, .last = PAD_ROWS});
    end_event(&input);
    end_event(&input);
    add_circle(&input, (circle){1, 0.2, 0.1, .last = PAD_ROWS});
    trk_results results = find(&input, &config);
    const uint32_t statuses[] = {TRK_EVENT_GOOD, TRK_EVENT_GOOD, TRK_EVENT_GOOD}, tracks[] = {1, 0, 1};
    const uint32_t limited[] = {1 << TRK_BOUND_BIN, 0, 0};
    assert_memory_equal(results.events_limited, limited, sizeof limited);
    assert_memory_equal(results.events_status, statuses, sizeof statuses);
    assert_memory_equal(results.events_track_count, tracks, sizeof tracks);
    trk_results_free(&results);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_track_crosses_sectors_the_electrode_and_phi_of_pi),
        cmocka_unit_test(the_merger_joins_pieces_that_too_many_holes_part),
        cmocka_unit_test(holes_are_the_live_rows_without_a_hit),
        cmocka_unit_test(the_merger_leaves_two_particles_apart),
        cmocka_unit_test(two_soft_particles_that_leave_back_to_back_stay_two),
        cmocka_unit_test(a_secondary_that_misses_the_beam_spot_is_kept),
        cmocka_unit_test(the_clusters_needed_fall_with_momentum),
        cmocka_unit_test(no_cluster_is_on_two_tracks),
        cmocka_unit_test(a_heap_of_clusters_is_reported_and_spares_the_other_tracks),
    };
    return cmocka_run_group_tests(tests, build_detector, free_detector);
}
