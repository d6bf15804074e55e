/* The three ways through a window of the grid, against a look at every bin. */
#include "gpu/spacepoints/sweep.h"
#include "tests/check.h"
#include "tools/sim/random.h"

enum { ROWS = 5, BINS = ROWS * PHI_BINS, MOST_IN_BIN = 3, POINTS = BINS * MOST_IN_BIN, WINDOWS = 2000 };

static const trk_layer layer = {.along_min = 0, .along_max = ROWS, .rows_per_mm = 1, .rows = ROWS};
static const trk_geometry geometry = {.row_count = ROWS, .phi_zoom = 1, .phi_limit = TRK_HUGE};
static uint32_t offsets[BINS + 1];
static const trk_grid grid = {.bin_offset = offsets};

typedef struct {
    uint32_t items[POINTS], count;
} point_list;

static void fill_grid(sim_random *random)
{
    for (uint32_t bin = 0; bin < BINS; bin++)
        offsets[bin + 1] = offsets[bin] + (uint32_t)sim_uniform(random, 0, MOST_IN_BIN + 1);
}

/* Row by row, and in each from the window's low edge on, which may lie before phi wraps round. */
static void list_by_bins(float phi, float half_width, interval along, point_list *list)
{
    list->count = 0;
    for (uint32_t row = layer_row(&layer, along.low); row <= layer_row(&layer, along.high); row++)
        for (uint32_t bin = unwrapped_phi_bin(phi - half_width); bin <= unwrapped_phi_bin(phi + half_width); bin++) {
            const uint32_t *ends = &offsets[row * PHI_BINS + bin % PHI_BINS];
            for (uint32_t point = ends[0]; point < ends[1]; point++)
                list->items[list->count++] = point;
        }
}

static void assert_first_points(const point_list *all, uint32_t tries, const grid_window *window, point_list *found)
{
    assert_int_equal(found->count, least_u32(all->count, tries));
    assert_memory_equal(found->items, all->items, found->count * sizeof *found->items);
    assert_int_equal(window->starved, all->count > tries);
    assert_int_equal(window->tries_left, tries - found->count);
    found->count = 0;
}

static void a_window_gives_the_points_of_its_bins_until_its_tries_end(void **state)
{
    static point_list all, found;
    sim_random random = sim_random_stream(1, 0);
    fill_grid(&random);
    uint32_t wrapping = 0, starved = 0;
    for (int i = 0; i < WINDOWS; i++) {
        const float phi = (float)sim_uniform(&random, -TRK_PI, TRK_PI), half_width = (float)sim_uniform(&random, 0, 3);
        const float low = (float)sim_uniform(&random, -1, ROWS);
        const interval along = {low, low + (float)sim_uniform(&random, 0, 3)};
        const uint32_t tries = (uint32_t)sim_uniform(&random, 0, 1000);
        list_by_bins(phi, half_width, along, &all);
        const grid_window opened =
            window_open(&geometry, &grid, 0, &layer, phi, half_width, along.low, along.high, tries);
        wrapping += fabsf(phi) + half_width > TRK_PI;
        starved += all.count > tries;

        grid_window window = opened;
        for (uint32_t point; window_next(&window, &point);)
            found.items[found.count++] = point;
        assert_first_points(&all, tries, &window, &found);

        window = opened;
        FOR_WINDOW (point, &window)
            found.items[found.count++] = point;
        assert_first_points(&all, tries, &window, &found);

        window = opened;
        window_sweep sweep = sweep_open(&window);
        for (swept_point point; sweep_next(&sweep, &window, &point);)
            found.items[found.count++] = point.index;
        assert_first_points(&all, tries, &window, &found);
    }
    assert_in_range(wrapping, WINDOWS / 10, WINDOWS - WINDOWS / 10);
    assert_in_range(starved, WINDOWS / 10, WINDOWS - WINDOWS / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_window_gives_the_points_of_its_bins_until_its_tries_end)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
