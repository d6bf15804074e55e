/* The scorer's geometry and statistics against brute force, closed forms and tables. */
#include "model/limits.h"
#include "tests/check.h"
#include "tools/score/bins.h"
#include "tools/score/hit_index.h"
#include "tools/score/perigee.h"
#include "tools/score/statistics.h"
#include "tools/sim/random.h"

#include <math.h>

static double cells_apart(const trk_module *module, const float a[2], const float b[2])
{
    return hypot(((double)a[0] - b[0]) / module->pitch[0], ((double)a[1] - b[1]) / module->pitch[1]);
}

/* Module 0 is crowded, module 1 has its hits in a row and often on one spot, 2 is sparse, and 3 is empty. */
static void nearest_hit_agrees_with_brute_force(void **state)
{
    enum { HITS = 2000 };
    sim_random random = sim_random_stream(1, 0);
    trk_module modules[] = {
        {.pitch = {0.05f, 0.4f}}, {.pitch = {0.1f, 20}}, {.pitch = {0.1f, 0.1f}}, {.pitch = {1, 1}}};
    static trk_true_hit hits[HITS];
    for (int h = 0; h < HITS; h++) {
        hits[h] = (trk_true_hit){.module = h < 20 ? 2 : h % 2,
                                 .local = {sim_uniform(&random, -8, 8), sim_uniform(&random, -8, 8)}};
        if (hits[h].module == 1)
            hits[h] = (trk_true_hit){.module = 1, .local = {roundf(hits[h].local[0]), 0}};
    }
    const trk_detector detector = {.modules = modules, .module_count = 4};
    hit_index index;
    trk_error error;
    assert_int_equal(hit_index_build(&detector, &(trk_truth){.hits = hits, .hit_count = HITS}, &index, &error), TRK_OK);

    for (uint32_t query = 0; query < 2000; query++) {
        const uint32_t m = query % 4;
        const float local[2] = {sim_uniform(&random, -10, 10), sim_uniform(&random, -10, 10)};
        double least = INFINITY;
        for (int h = 0; h < HITS; h++)
            if (hits[h].module == m)
                least = fmin(least, cells_apart(&modules[m], local, hits[h].local));
        const uint32_t found = hit_index_nearest(&index, m, local);
        assert_int_equal(found != TRK_NONE, least < 12);
        if (found != TRK_NONE) {
            assert_int_equal(hits[found].module, m);
            assert_near(cells_apart(&modules[m], local, hits[found].local), least, 1e-9);
        }
    }
    hit_index_free(&index);
}

/* A particle is set on the helix of a chosen perigee, some way before or after it. */
static void perigee_is_recovered_from_a_point_on_its_helix(void **state)
{
    sim_random random = sim_random_stream(2, 0);
    for (int trial = 0; trial < 200; trial++) {
        const double bz = trial % 2 ? 2 : -4, charge = trial % 3 ? 1 : -1, pt = sim_uniform(&random, 0.1, 3);
        const double d0 = sim_uniform(&random, -2, 2), z0 = sim_uniform(&random, -90, 90),
                     phi = sim_uniform(&random, -3.1, 3.1), theta = sim_uniform(&random, 0.04, 3.1);
        const trk_detector detector = {.field.value = {0, 0, bz}, .beam.position = {1, -2, 7}};
        const double radius = -pt / (0.299792458e-3 * charge * bz); /* positive if it turns left */
        const double arc = sim_uniform(&random, -20, 20), turned = phi + arc / radius;
        const trk_particle particle = {
            .charge = charge,
            .vertex = {1 - d0 * sin(phi) + radius * (sin(turned) - sin(phi)),
                       -2 + d0 * cos(phi) - radius * (cos(turned) - cos(phi)), z0 + arc / tan(theta)},
            .momentum = {pt * cos(turned), pt * sin(turned), pt / tan(theta)},
        };
        double perigee[PERIGEE_COUNT];
        perigee_of_particle(&detector, &particle, perigee);
        const double expected[PERIGEE_COUNT] = {d0, z0, phi, theta, charge * sin(theta) / pt};
        for (int i = 0; i < PERIGEE_COUNT; i++)
            assert_near(perigee[i], expected[i], 1e-4);
    }
}

static void p_values_agree_with_the_table_of_percentiles(void **state)
{
    assert_near(chi2_p_value(3.8415, 1), 0.05, 1e-4);
    assert_near(chi2_p_value(9.2103, 2), 0.01, 1e-4);
    assert_near(chi2_p_value(1.6103, 5), 0.90, 1e-4);
    assert_near(chi2_p_value(19.3374, 20), 0.50, 1e-4);
    assert_near(chi2_p_value(124.342, 100), 0.05, 1e-4);
}

static void robust_width_ignores_a_tail(void **state)
{
    float values[1001];
    for (int i = 0; i <= 1000; i++)
        values[i] = 500 - i;
    const spread flat = spread_of(values, 1001);
    assert_near(flat.mean, 0, 1e-9);
    assert_near(flat.rms, sqrt((1001.0 * 1001 - 1) / 12), 1e-6);
    assert_near(flat.width, 341.345, 1e-2);
    values[1000] = 1e6f;
    const spread tailed = spread_of(values, 1001);
    assert_near(tailed.width, flat.width, 1e-9);
    assert_near(tailed.median, 0, 1e-9);
}

/* A mixture of widths has the tails that residuals have over a range of eta. */
static void a_width_s_error_is_its_scatter_between_samples(void **state)
{
    enum { SAMPLES = 400, SIZE = 300 };
    sim_random random = sim_random_stream(3, 0);
    for (int is_mixture = 0; is_mixture < 2; is_mixture++) {
        double sum = 0, squares = 0, errors = 0;
        for (int sample = 0; sample < SAMPLES; sample++) {
            float values[SIZE];
            for (int i = 0; i < SIZE; i++)
                values[i] = sim_gaussian(&random) * (is_mixture ? exp(sim_uniform(&random, 0, 3)) : 1);
            const spread each = spread_of(values, SIZE);
            sum += each.width;
            squares += each.width * each.width;
            errors += each.width_error;
        }
        const double scatter = sqrt((squares - sum * sum / SAMPLES) / (SAMPLES - 1));
        assert_near(errors / SAMPLES / scatter, 1, 0.12);
    }
}

static void rounding_does_not_part_a_value_from_its_edge(void **state)
{
    for (axis_kind kind = 0; kind < AXIS_COUNT; kind++) {
        const bin_axis *axis = &DEFAULT_AXES[kind];
        for (int bin = 1; bin < axis->bins; bin++) {
            assert_int_equal(axis_bin(axis, axis->edges[bin] - 8e-6 * fabs(axis->edges[bin]) - 1e-8), bin);
            assert_int_equal(axis_bin(axis, axis->edges[bin] - 1e-4 * fabs(axis->edges[bin]) - 1e-6), bin - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nearest_hit_agrees_with_brute_force),
        cmocka_unit_test(perigee_is_recovered_from_a_point_on_its_helix),
        cmocka_unit_test(p_values_agree_with_the_table_of_percentiles),
        cmocka_unit_test(robust_width_ignores_a_tail),
        cmocka_unit_test(a_width_s_error_is_its_scatter_between_samples),
        cmocka_unit_test(rounding_does_not_part_a_value_from_its_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
