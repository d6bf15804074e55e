/* Sorting, conditions and clustering against a flood fill. */
#include "tests/gpu/device.h"
#include "tests/gpu/flood_fill.h"
#include "tests/gpu/input.h"

enum { PLAIN, SHIFTED, THRESHOLD, DEAD_CELLS, DEAD, STRIPS_U, STRIPS_V, TRAPEZOID, LARGE, WIDEST, MODULES };

static trk_module modules[MODULES];
static trk_dead_cell dead_cells[200];
static const trk_detector detector = {.modules = modules,
                                      .module_count = MODULES,
                                      .dead_cells = dead_cells,
                                      .dead_cell_count = COUNT_OF(dead_cells),
                                      .field = {.value = {0, 0, 2}}};

static trk_module module_with(uint32_t index, int channels0, int channels1)
{
    const trk_module shape = {.rotation = {0, 1, 0, 0, 0, 1, 1, 0, 0}, .pitch = {0.0625F, 0.125F}, .readout_side = 1};
    trk_module module = shape;
    module.geometry_id = module.layer = index;
    module.center[0] = 30 + 20 * (float)index;
    module.half_u[0] = module.half_u[1] = 0.5F * (float)channels0 * module.pitch[0];
    module.half_v = 0.5F * (float)channels1 * module.pitch[1];
    return module;
}

static int build_detector(void **state)
{
    for (uint32_t i = 0; i < MODULES; i++)
        modules[i] = module_with(i, 40, 50);
    modules[SHIFTED].shift[0] = 0.02F;
    modules[SHIFTED].shift[1] = -0.01F;
    modules[SHIFTED].resolution[0] = 0.004F;
    modules[THRESHOLD].threshold = 0.5F;
    modules[DEAD].dead = 1;
    modules[STRIPS_U] = module_with(STRIPS_U, 700, 1);
    modules[STRIPS_V] = module_with(STRIPS_V, 1, 700);
    modules[TRAPEZOID].half_u[0] /= 2;
    modules[LARGE] = module_with(LARGE, 336, 1280);
    modules[WIDEST] = module_with(WIDEST, TRK_MAX_CHANNELS, 3);
    sim_random random = sim_random_stream(1, 0);
    for (size_t i = 0; i < COUNT_OF(dead_cells); i++)
        dead_cells[i] = (trk_dead_cell){DEAD_CELLS, random_below(&random, 40), random_below(&random, 50)};
    return 0;
}

/* Frees the input, and returns how many clusters there are. */
static size_t check_clusters(test_input *input)
{
    trk_results results = cluster_in_any_order(&detector, input, assert_clusters);
    const size_t count = results.rows[TRK_TABLE_measurements];
    trk_results_free(&results);
    return count;
}

/* Activations are eighths, so that sums are exact and some equal the threshold. */
static void sprinkle(test_input *input, uint32_t module, double occupancy, double repeats, sim_random *random)
{
    const uint32_t width = trk_module_channels(&modules[module], 0), height = trk_module_channels(&modules[module], 1);
    for (uint32_t place = 0; place < width * height; place++)
        for (double chance = occupancy; sim_uniform(random, 0, 1) < chance; chance = repeats)
            add_cell(input, module, place % width, place / width, (float)random_below(random, 9) / 8);
}

static void random_cells_with_repeats_and_conditions_cluster_as_in_a_flood_fill(void **state)
{
    const double occupancies[] = {0.002, 0.05, 0, 0.2, 0.35, 0.42, 0.6, 0.95}; /* clusters percolate at 0.41 */
    sim_random random = sim_random_stream(3, 0);
    for (int repeated = 0; repeated < 2; repeated++) {
        test_input input = {0};
        for (size_t event = 0; event < 3 * COUNT_OF(occupancies); event++) {
            for (uint32_t module = 0; module < LARGE; module++)
                sprinkle(&input, module, occupancies[event % COUNT_OF(occupancies)], 0.1 * repeated, &random);
            end_event(&input);
        }
        assert_true(check_clusters(&input) > 5000);
    }
}

static void diagonal_neighbours_join_but_rows_and_modules_do_not_wrap(void **state)
{
    const uint32_t cells[][3] = {{PLAIN, 39, 0},     {PLAIN, 0, 1},   {PLAIN, 10, 10},   {PLAIN, 11, 11},
                                 {PLAIN, 10, 12},    {PLAIN, 39, 49}, {SHIFTED, 0, 0},   {SHIFTED, 39, 0},
                                 {WIDEST, 65534, 0}, {WIDEST, 0, 1},  {WIDEST, 65534, 2}};
    test_input input = {0};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        add_cell(&input, cells[i][0], cells[i][1], cells[i][2], 1);
    end_event(&input);
    assert_int_equal(check_clusters(&input), 9);
}

static void clusters_cross_tiles_in_large_and_wide_modules(void **state)
{
    sim_random random = sim_random_stream(4, 0);
    test_input input = {0};
    sprinkle(&input, LARGE, 0.3, 0.1, &random);
    end_event(&input);
    sprinkle(&input, WIDEST, 0.45, 0.1, &random);
    end_event(&input);
    assert_true(check_clusters(&input) > 10000);
}

static void a_module_with_every_cell_lit_is_one_cluster(void **state)
{
    sim_random random = sim_random_stream(5, 0);
    test_input input = {0};
    sprinkle(&input, LARGE, 1, 0, &random);
    end_event(&input);
    assert_int_equal(check_clusters(&input), 1);
}

/* Its runs lie along channel1, so that they meet only at the far ends of the sorted cells. */
static void a_snake_of_5000_cells_is_one_cluster(void **state)
{
    test_input input = {0};
    for (uint32_t run = 0; run < 10; run++) {
        for (uint32_t v = 1; v < 500; v++)
            add_cell(&input, LARGE, 2 * run, v, 1);
        add_cell(&input, LARGE, 2 * run + 1, run % 2 ? 0 : 500, 1);
    }
    end_event(&input);
    assert_int_equal(check_clusters(&input), 1);
}

static void a_cell_repeated_over_several_tiles_still_joins_its_neighbours(void **state)
{
    sim_random random = sim_random_stream(6, 0);
    test_input input = {0};
    for (int i = 0; i < 7000; i++)
        add_cell(&input, PLAIN, 5, 5, (float)sim_uniform(&random, 0, 1));
    add_cell(&input, PLAIN, 6, 5, 3000);
    add_cell(&input, PLAIN, 4, 6, 1000);
    end_event(&input);
    assert_int_equal(check_clusters(&input), 1);
}

/* Beside 2^24, a float has no room for a single 1. */
static void repeats_in_sorted_input_are_summed_from_the_least(void **state)
{
    for (int repeats = 2; repeats <= 3; repeats++)
        for (int largest = 0; largest < repeats; largest++) {
            test_input input = {0};
            for (int i = 0; i < repeats; i++)
                add_cell(&input, PLAIN, 5, 5, i == largest ? 0x1p24f : 1);
            end_event(&input);
            trk_results results = cluster_in_any_order(&detector, &input, NULL);
            assert_true(results.measurements_charge[0] == (repeats == 3 ? 0x1p24f + 2 : 0x1p24f));
            trk_results_free(&results);
        }
}

static void any_number_of_cells_in_a_module_is_sorted(void **state)
{
    sim_random random = sim_random_stream(7, 0);
    test_input input = {0};
    for (uint32_t count = 0; count < 300; count++) {
        for (uint32_t i = 0; i < count; i++)
            add_cell(&input, PLAIN, random_below(&random, 40), random_below(&random, 50), 1);
        end_event(&input);
    }
    assert_true(check_clusters(&input) > 20000);
}

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_cells_with_repeats_and_conditions_cluster_as_in_a_flood_fill),
        cmocka_unit_test(diagonal_neighbours_join_but_rows_and_modules_do_not_wrap),
        cmocka_unit_test(clusters_cross_tiles_in_large_and_wide_modules),
        cmocka_unit_test(a_module_with_every_cell_lit_is_one_cluster),
        cmocka_unit_test(a_snake_of_5000_cells_is_one_cluster),
        cmocka_unit_test(a_cell_repeated_over_several_tiles_still_joins_its_neighbours),
        cmocka_unit_test(repeats_in_sorted_input_are_summed_from_the_least),
        cmocka_unit_test(any_number_of_cells_in_a_module_is_sorted),
    };
    return cmocka_run_group_tests(tests, build_detector, NULL);
}
