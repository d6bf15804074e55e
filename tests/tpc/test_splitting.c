/* Clusters of gas modules: where they are split, and where their positions come out. */
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"

enum { GAS, SILICON, MODULES, CHANNELS = 200 };
static const double PITCH = 5, WIDTH = 3;

static trk_module modules[MODULES];
static const trk_detector detector = {.modules = modules, .module_count = MODULES, .field = {.value = {0, 0, 0.5}}};

static int build_detector(void **state)
{
    const float half = (float)(CHANNELS * PITCH / 2);
    for (uint32_t i = 0; i < MODULES; i++)
        modules[i] = (trk_module){.geometry_id = i,
                                  .layer = i,
                                  .center = {1000 + 100 * (float)i},
                                  .rotation = {0, 1, 0, 0, 0, 1, 1, 0, 0},
                                  .half_u = {half, half},
                                  .half_v = half,
                                  .pitch = {(float)PITCH, (float)PITCH},
                                  .readout_side = 1,
                                  .threshold = 0.01F};
    modules[GAS].cloud_width[0] = modules[GAS].cloud_width[1] = (float)WIDTH;
    return 0;
}

typedef struct {
    double u, v, height;
} cloud;

/* Where clouds overlap, their cells repeat. */
static void add_cloud(test_input *input, uint32_t module, cloud c)
{
    for (uint32_t row = 0; row < CHANNELS; row++)
        for (uint32_t pad = 0; pad < CHANNELS; pad++) {
            const double distance =
                hypot((pad + 0.5 - CHANNELS / 2.0) * PITCH - c.u, (row + 0.5 - CHANNELS / 2.0) * PITCH - c.v);
            if (distance < 4 * WIDTH)
                add_cell(input, module, pad, row, (float)(c.height * exp(-0.5 * pow(distance / WIDTH, 2))));
        }
}

/* Frees the input. */
static trk_results cluster(test_input *input)
{
    end_event(input);
    return cluster_in_any_order(&detector, input, NULL);
}

static size_t count_clusters(test_input *input)
{
    trk_results results = cluster(input);
    const size_t count = results.rows[TRK_TABLE_measurements];
    trk_results_free(&results);
    return count;
}

static void assert_found(const trk_results *results, size_t index, cloud c, double tolerance)
{
    assert_near(results->measurements_local[2 * index], c.u, tolerance);
    assert_near(results->measurements_local[2 * index + 1], c.v, tolerance);
}

static void touching_clouds_are_split_in_a_gas_and_not_in_silicon(void **state)
{
    const cloud lone = {-101, -203, 5}, first = {1, 2, 5};
    for (int direction = 0; direction < 8; direction++) {
        const double angle = 0.15 + direction * M_PI / 8;
        const cloud second = {first.u + 15 * cos(angle), first.v + 15 * sin(angle), 3};
        test_input input = {0};
        add_cloud(&input, GAS, lone);
        for (uint32_t module = 0; module < MODULES; module++) {
            add_cloud(&input, module, first);
            add_cloud(&input, module, second);
        }
        trk_results results = cluster(&input);
        assert_int_equal(results.rows[TRK_TABLE_measurements], 4);
        assert_int_equal(results.measurements_module[3], SILICON);
        const size_t of_first =
            fabs(results.measurements_local[2] - first.u) + fabs(results.measurements_local[3] - first.v) < 5 ? 1 : 2;
        assert_found(&results, 0, lone, 0.05);
        assert_found(&results, of_first, first, 1);
        assert_found(&results, 3 - of_first, second, 1);
        assert_true(results.measurements_variance[2] > results.measurements_variance[0]);
        trk_results_free(&results);
    }
}

static size_t clusters_along(const float *activations, uint32_t count, bool along_u)
{
    test_input input = {0};
    for (uint32_t i = 0; i < count; i++)
        add_cell(&input, GAS, along_u ? i : 0, along_u ? 0 : i, activations[i]);
    return count_clusters(&input);
}

static void a_shallow_dip_is_no_valley(void **state)
{
    for (int along_u = 0; along_u < 2; along_u++) {
        assert_int_equal(clusters_along((float[]){1, 4, 3.7F, 4.1F, 1}, 5, along_u), 1);
        assert_int_equal(clusters_along((float[]){1, 4, 3, 4.1F, 1}, 5, along_u), 2);
    }
}

static void measurements_go_by_their_lowest_cells_not_their_peaks(void **state)
{
    test_input input = {0};
    for (uint32_t row = 0; row < 6; row++)
        add_cell(&input, GAS, 50, row, 1 + (float)row);
    add_cell(&input, GAS, 10, 2, 1);
    trk_results results = cluster(&input);
    const uint32_t expected[] = {0, 0, 0, 0, 0, 0, 1};
    assert_memory_equal(results.cell_links_measurement, expected, sizeof expected);
    trk_results_free(&results);
}

static void a_cell_below_the_threshold_parts_clusters(void **state)
{
    assert_int_equal(clusters_along((float[]){0.02F, 0.005F, 0.03F}, 3, true), 2);
}

static void a_plateau_or_a_slope_over_the_whole_module_is_one_cluster(void **state)
{
    for (int rise = -1; rise <= 1; rise++) {
        test_input input = {0};
        for (uint32_t i = 0; i < CHANNELS * CHANNELS; i++)
            add_cell(&input, GAS, i % CHANNELS, i / CHANNELS, 1e5F + (float)rise * (float)i);
        assert_int_equal(count_clusters(&input), 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(touching_clouds_are_split_in_a_gas_and_not_in_silicon),
        cmocka_unit_test(a_shallow_dip_is_no_valley),
        cmocka_unit_test(measurements_go_by_their_lowest_cells_not_their_peaks),
        cmocka_unit_test(a_cell_below_the_threshold_parts_clusters),
        cmocka_unit_test(a_plateau_or_a_slope_over_the_whole_module_is_one_cluster),
    };
    return cmocka_run_group_tests(tests, build_detector, NULL);
}
