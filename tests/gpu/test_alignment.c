/* The normal equations of an alignment, as the device sums them. */
#include "dist/align/unknowns.h"
#include "tests/gpu/device.h"
#include "tests/gpu/least_squares.h"

#include <stdlib.h>
#include <string.h>

static int compare_pairs(const void *left, const void *right)
{
    const trk_pair_sums *a = left, *b = right;
    return a->row != b->row ? trk_compare_words(&a->row, &b->row) : trk_compare_words(&a->column, &b->column);
}

/* In batches of so many events, which take turns on two streams. */
static trk_status sum_up(const trk_detector *detector, const trk_config *config, const trk_events *events,
                         uint32_t batch, trk_engine_options options, trk_alignment_sums *sums, trk_error *why)
{
    options.streams = 2;
    options.aligned_modules = detector->module_count;
    trk_engine *engine = open_engine(detector, config, options);
    float *constants = calloc(detector->module_count, sizeof(float[TRK_CONSTANTS]));
    for (size_t i = 0; i < (size_t)detector->module_count * TRK_CONSTANTS; i++)
        constants[i] = 0.01F * (float)(i % 7);
    assert_ok(trk_engine_begin_sums(engine, constants, &error));
    for (uint32_t first = 0; first < events->count; first += batch) {
        const trk_events slice = trk_events_slice(events, first, batch);
        trk_results results = {.requests = TRK_WRITE_STATES};
        assert_ok(trk_engine_run(engine, (int)(first / batch % 2), &slice, &results, &error));
        trk_results_free(&results);
    }
    const trk_status status = trk_engine_take_sums(engine, sums, why);
    if (status == TRK_OK)
        qsort(sums->pairs, sums->pair_count, sizeof *sums->pairs, compare_pairs);
    trk_engine_destroy(engine);
    free(constants);
    return status;
}

static void free_sums(trk_alignment_sums *sums)
{
    free(sums->modules);
    free(sums->pairs);
}

/* Those of x' A x - 2 b' x, which is the change of the chi-square. */
typedef struct {
    double square, linear;
} change_terms;

static change_terms terms_of(const trk_alignment_sums *sums, uint32_t modules, double (*x)[TRK_CONSTANTS])
{
    change_terms terms = {0};
    for (const trk_pair_sums *pair = sums->pairs; pair < sums->pairs + sums->pair_count; pair++)
        for (int i = 0; i < TRK_CONSTANTS; i++)
            for (int j = 0; j < TRK_CONSTANTS; j++)
                terms.square += (pair->row == pair->column ? 1 : 2) * x[pair->row][i] * x[pair->column][j] *
                                (double)pair->sums[i][j] / TRK_ALIGN_STEPS;
    for (uint32_t m = 0; m < modules; m++)
        for (int i = 0; i < TRK_CONSTANTS; i++)
            terms.linear -= 2 * x[m][i] * (double)sums->modules[m].right[i] / TRK_ALIGN_STEPS;
    return terms;
}

static double chi2_if_moved(const trk_detector *detector, const toy_track *track, double (*x)[TRK_CONSTANTS],
                            double sign)
{
    trk_detector moved = *detector;
    moved.modules = calloc(detector->module_count, sizeof *moved.modules);
    for (uint32_t m = 0; m < detector->module_count; m++) {
        double constants[TRK_CONSTANTS];
        for (int i = 0; i < TRK_CONSTANTS; i++)
            constants[i] = sign * x[m][i];
        moved.modules[m] = detector->modules[m];
        unknowns_move(constants, &moved.modules[m]);
    }
    const double chi2 = fit_least_squares(&moved, track, -1).chi2;
    free(moved.modules);
    return chi2;
}

static trk_alignment_sums sums_of_tracks(const trk_detector *detector, const toy_track *tracks, uint32_t count)
{
    test_input input = {0};
    for (uint32_t i = 0; i < count; i++) {
        add_toy_hits(&input, detector, &tracks[i]);
        end_event(&input);
    }
    const trk_events events = events_of(&input);
    trk_config config = preset(NULL);
    config.alignment.beam_constraint = 0;
    trk_alignment_sums sums;
    assert_ok(sum_up(detector, &config, &events, count, test_options(), &sums, &error));
    free_input(&input);
    return sums;
}

static void the_equations_tell_how_a_global_fits_chi_square_changes(void **state)
{
    trk_detector detector = toy_detector((toy_design){.layers = 8, .field = 2, .x_over_x0 = 0.005, .first_strips = 5});
    sim_random random = sim_random_stream(1, 0);
    toy_track track = toy_particle(&detector, 2, &random);
    toy_fly(&detector, &track, &random);
    trk_alignment_sums sums = sums_of_tracks(&detector, &track, 1);
    double(*x)[TRK_CONSTANTS] = calloc(detector.module_count, sizeof *x);
    for (int constant = 0; constant < TRK_CONSTANTS; constant++) {
        for (uint32_t m = 0; m < detector.module_count; m++)
            for (int i = 0; i < TRK_CONSTANTS; i++)
                x[m][i] = i == constant ? 0.01 * sim_gaussian(&random) : 0;
        const double ahead = chi2_if_moved(&detector, &track, x, 1), back = chi2_if_moved(&detector, &track, x, -1);
        const double square = (ahead + back) / 2 - chi2_if_moved(&detector, &track, x, 0);
        const change_terms terms = terms_of(&sums, detector.module_count, x);
        assert_near(terms.square, square, 0.03 * square);
        assert_near(terms.linear, (ahead - back) / 2, 0.06 * sqrt(square));
    }
    free(x);
    free_sums(&sums);
    trk_detector_free(&detector);
}

/* Along the fit's own path, each track would push a rotation by about one unit. */
static void tracks_neither_hold_nor_push_a_rotation_of_the_whole_detector(void **state)
{
    enum { TRACKS = 200 };
    trk_detector detector = toy_detector((toy_design){.layers = 8, .field = 2, .x_over_x0 = 0.02});
    sim_random random = sim_random_stream(2, 0);
    toy_track *tracks = calloc(TRACKS, sizeof *tracks);
    for (int i = 0; i < TRACKS; i++) {
        tracks[i] = toy_particle(&detector, 0.7, &random);
        toy_fly(&detector, &tracks[i], &random);
    }
    trk_alignment_sums sums = sums_of_tracks(&detector, tracks, TRACKS);
    double(*x)[TRK_CONSTANTS] = calloc(detector.module_count, sizeof *x);
    int64_t used = 0;
    for (uint32_t m = 0; m < detector.module_count; m++) { /* by a radian about z, which is each stave's v */
        const trk_module *module = &detector.modules[m];
        for (size_t i = 0; i < TRK_SHIFTS; i++)
            x[m][i] = module->center[0] * (double)module->rotation[3 * i + 1] -
                      module->center[1] * (double)module->rotation[3 * i];
        x[m][TRK_SHIFTS + 1] = TRK_ALIGN_LEVER;
        used += sums.modules[m].tracks;
    }
    assert_true(used > 0.95 * TRACKS);
    const change_terms terms = terms_of(&sums, detector.module_count, x);
    assert_near(terms.linear / TRACKS, 0, 0.02);
    assert_near(terms.square / TRACKS, 0, 1); /* one hit alone would give a million */
    free(x);
    free(tracks);
    free_sums(&sums);
    trk_detector_free(&detector);
}

static void the_sums_are_the_same_bits_for_any_batches_and_device(void **state)
{
    enum { EVENTS = 4 };
    trk_detector detector = toy_detector((toy_design){.layers = 8, .field = 2, .x_over_x0 = 0.01, .first_strips = 5});
    sim_batch batch = simulate_particles(&detector, 400, EVENTS);
    const trk_config config = preset(NULL);
    trk_engine_options on_cpu = test_options();
    on_cpu.gpu = TRK_CPU;
    trk_alignment_sums expected, found;
    assert_ok(sum_up(&detector, &config, &batch.events, EVENTS, on_cpu, &expected, &error));
    assert_ok(sum_up(&detector, &config, &batch.events, 1, test_options(), &found, &error));
    assert_true(expected.pair_count > 3000);
    assert_int_equal(found.pair_count, expected.pair_count);
    assert_memory_equal(found.pairs, expected.pairs, found.pair_count * sizeof *found.pairs);
    assert_memory_equal(found.modules, expected.modules, detector.module_count * sizeof *found.modules);
    free_sums(&found);
    free_sums(&expected);
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

static void sums_that_find_no_room_are_a_failure(void **state)
{
    enum { EVENTS = 100 };
    trk_detector detector = toy_detector((toy_design){.layers = 16, .field = 2});
    sim_batch batch = simulate_particles(&detector, 60, EVENTS);
    const trk_config config = preset(NULL);
    trk_engine_options options = test_options();
    options.pool_bytes = 32 * MIB;
    trk_alignment_sums sums;
    trk_error why;
    assert_int_equal(sum_up(&detector, &config, &batch.events, 1, options, &sums, &why), TRK_FAILED);
    assert_non_null(strstr(why.message, "pairs of modules, whose sums have no room"));
    sim_batch_free(&batch);
    trk_detector_free(&detector);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_equations_tell_how_a_global_fits_chi_square_changes),
        cmocka_unit_test(tracks_neither_hold_nor_push_a_rotation_of_the_whole_detector),
        cmocka_unit_test(the_sums_are_the_same_bits_for_any_batches_and_device),
        cmocka_unit_test(sums_that_find_no_room_are_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
