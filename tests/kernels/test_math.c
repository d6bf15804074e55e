/* The kernels' elementary functions, p-value and sort, against libm, double and qsort. */
#include "gpu/math/p_value.h"
#include "gpu/runtime/group_sort.h"
#include "tests/check.h"
#include "tools/sim/random.h"

#include <stdlib.h>

enum { SAMPLES = 100000 };
static const double ULP = 0x1p-23;

/* Of either sign, and evenly spread over the orders of magnitude. */
static float any_size(sim_random *random, double smallest, double largest)
{
    const double size = exp(sim_uniform(random, log(smallest), log(largest)));
    return (float)copysign(size, sim_uniform(random, -1, 1));
}

static void atan2_is_right_in_every_octant(void **state)
{
    sim_random random = sim_random_stream(1, 0);
    for (int i = 0; i < SAMPLES; i++) {
        const double x = any_size(&random, 1e-3, 1e4), y = any_size(&random, 1e-3, 1e4);
        assert_near(trk_atan2(y, x) / atan2(y, x), 1, 3 * ULP);
    }
    for (int x = -1; x <= 1; x++)
        for (int y = -1; y <= 1; y++)
            assert_near(trk_atan2(y, x), atan2(y, x), 2 * ULP);
}

static void ratios_stay_exact_towards_zero(void **state)
{
    sim_random random = sim_random_stream(2, 0);
    for (int i = 0; i < SAMPLES; i++) {
        const double x = any_size(&random, 1e-8, 1e3), sine = any_size(&random, 1e-8, 0.99);
        assert_near(atan_ratio(x) / (atan(x) / x), 1, 4 * ULP);
        assert_near(asin_ratio(sine) / (asin(sine) / sine), 1, 5 * ULP);
    }
    assert_true(atan_ratio(0) == 1 && asin_ratio(0) == 1 && sin_ratio(0) == 1);
    assert_near(asin_ratio(-2), M_PI / 4, 2 * ULP);
}

static void sine_and_cosine_hold_for_half_a_turn(void **state)
{
    for (int i = -SAMPLES / 2; i < SAMPLES / 2; i++) {
        const double x = (float)(2 * M_PI * (i + 0.5) / SAMPLES), tolerance = fabs(x) < 2 ? 2 * ULP : 2e-5;
        assert_near(sin_ratio(x), sin(x) / x, tolerance);
        assert_near(cos_remainder(x), 2 * pow(sin(x / 2) / x, 2), tolerance);
        assert_near(sin_remainder(x), (x - sinl(x)) / (x * x * x), tolerance);
    }
}

static void logarithms_are_as_close_as_they_promise(void **state)
{
    sim_random random = sim_random_stream(3, 0);
    for (int i = 0; i < SAMPLES; i++) {
        const double x = fabsf(i % 2 ? any_size(&random, 1e-37, 1e38) : any_size(&random, 0.5, 2));
        assert_near(trk_log(x), log(x), 3 * ULP * fabs(log(x)));
        assert_near(rough_log(x), log(x), 0.006);
    }
}

static void ordered_bits_sort_as_their_floats(void **state)
{
    sim_random random = sim_random_stream(4, 0);
    for (int i = 0; i < SAMPLES; i++) {
        const float a = any_size(&random, 1e-40, 1e38), b = any_size(&random, 1e-40, 1e38);
        assert_int_equal(ordered_bits(a) < ordered_bits(b), a < b);
    }
}

static void any_float_has_a_bin(void **state)
{
    assert_int_equal(bin_of(NAN, 10), 0);
    assert_int_equal(bin_of(-INFINITY, 10), 0);
    assert_int_equal(bin_of(3.99F, 10), 3);
    assert_int_equal(bin_of(10, 10), 9);
    assert_int_equal(bin_of(INFINITY, 10), 9);
}

static double log_p_by_recurrence(double chi2, uint32_t ndf)
{
    const long double x = chi2 / 2;
    long double p = ndf % 2 ? erfcl(sqrtl(x)) : 0;
    for (uint32_t k = ndf % 2; k < ndf; k += 2)
        p += expl(k / 2.0L * logl(x) - x - lgammal(k / 2.0L + 1));
    return (double)logl(p);
}

static void p_values_hold_far_into_the_tail(void **state)
{
    sim_random random = sim_random_stream(5, 0);
    for (int i = 0; i < 5000; i++) {
        const uint32_t ndf = 2 + i % (i % 10 ? 60 : 400);
        const float chi2 = fabsf(any_size(&random, 0.01, 1200));
        const double expected = log_p_by_recurrence(chi2, ndf);
        assert_near(log_p_value(chi2, ndf), expected, 1e-6 * chi2 + 2e-5 * (1 - expected));
    }
    assert_near(expf(log_p_value(3.841F, 1)), 0.05, 1e-4); /* from tables */
    assert_near(expf(log_p_value(23.209F, 10)), 0.01, 1e-5);
    assert_true(log_p_value(0, 7) > -1e-6 && log_p_value(5, 0) == 0);
    assert_between(log_p_value(INFINITY, 63), -1e10, -1e8);
}

static int compare_keys(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* The GPU's sort is tested by clustering, which gives it every count up to 300 and some large ones. */
static void a_group_sorts_as_qsort_does(void **state)
{
    static uint64_t keys[20000], expected[COUNT_OF(keys)];
    sim_random random = sim_random_stream(6, 0);
    for (uint32_t count = 0; count < COUNT_OF(keys); count += 1 + count / 8) {
        for (uint32_t i = 0; i <= count; i++)
            keys[i] = expected[i] = (uint64_t)sim_uniform(&random, 0, count + 1) << (i % 2 ? 40 : 0);
        group_sort(keys, count);
        qsort(expected, count, sizeof *expected, compare_keys);
        assert_memory_equal(keys, expected, (count + 1) * sizeof *keys);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(atan2_is_right_in_every_octant),
        cmocka_unit_test(ratios_stay_exact_towards_zero),
        cmocka_unit_test(sine_and_cosine_hold_for_half_a_turn),
        cmocka_unit_test(logarithms_are_as_close_as_they_promise),
        cmocka_unit_test(ordered_bits_sort_as_their_floats),
        cmocka_unit_test(any_float_has_a_bin),
        cmocka_unit_test(p_values_hold_far_into_the_tail),
        cmocka_unit_test(a_group_sorts_as_qsort_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
