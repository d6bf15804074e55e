/* The factored covariance in float against a dense one in double. */
#include "gpu/math/covariance.h"
#include "tests/check.h"
#include "tools/sim/random.h"

enum { CASES = 2000 };

typedef struct {
    double c[PAR_COUNT][PAR_COUNT];
} dense;

static trk_covariance random_covariance(sim_random *random)
{
    trk_covariance c;
    for (size_t i = 0; i < COUNT_OF(c.lower); i++)
        c.lower[i] = (float)sim_gaussian(random);
    for (int i = 0; i < PAR_COUNT; i++)
        c.diagonal[i] = (float)exp(sim_uniform(random, -6, 3));
    return c;
}

static dense multiplied_out(const trk_covariance *c)
{
    double lower[PAR_COUNT][PAR_COUNT] = {{0}};
    for (int i = 0, next = 0; i < PAR_COUNT; i++)
        for (int j = 0; j <= i; j++)
            lower[i][j] = j == i ? 1 : c->lower[next++];
    dense d = {{{0}}};
    for (int i = 0; i < PAR_COUNT; i++)
        for (int j = 0; j < PAR_COUNT; j++)
            for (int k = 0; k < PAR_COUNT; k++)
                d.c[i][j] += lower[i][k] * c->diagonal[k] * lower[j][k];
    return d;
}

static void assert_same_covariance(const trk_covariance *c, const dense *expected, double tolerance)
{
    for (int i = 0; i < PAR_COUNT; i++) {
        assert_true(c->diagonal[i] > 0);
        for (int j = 0; j < PAR_COUNT; j++) {
            const double scale = sqrt(expected->c[i][i] * expected->c[j][j]);
            assert_near(covariance_element(c, i, j) / scale, expected->c[i][j] / scale, tolerance);
        }
    }
}

/* The textbook update. Returns the residual's variance. */
static double update_dense(dense *d, const float h[PAR_COUNT], double variance, double gain[PAR_COUNT])
{
    double spread[PAR_COUNT] = {0};
    for (int i = 0; i < PAR_COUNT; i++) {
        for (int j = 0; j < PAR_COUNT; j++)
            spread[i] += d->c[i][j] * h[j];
        variance += h[i] * spread[i];
    }
    for (int i = 0; i < PAR_COUNT; i++) {
        gain[i] = spread[i] / variance;
        for (int j = 0; j < PAR_COUNT; j++)
            d->c[i][j] -= gain[i] * spread[j];
    }
    return variance;
}

static void an_update_is_the_textbook_one(void **state)
{
    sim_random random = sim_random_stream(1, 0);
    for (int n = 0; n < CASES; n++) {
        trk_covariance c = random_covariance(&random);
        const dense before = multiplied_out(&c);
        assert_same_covariance(&c, &before, 1e-6);
        float h[PAR_COUNT], gain[PAR_COUNT], response[PAR_COUNT];
        for (int i = 0; i < PAR_COUNT; i++)
            h[i] = (float)sim_gaussian(&random);
        const float variance = (float)exp(sim_uniform(&random, -10, 3));
        dense after = before;
        double expected_gain[PAR_COUNT];
        const double total = update_dense(&after, h, variance, expected_gain);
        covariance_project(&c, h, response);
        assert_near((covariance_between(&c, response, response) + variance) / total, 1, 1e-4);
        assert_near(covariance_update(&c, h, variance, gain) * total, 1, 1e-4);
        for (int i = 0; i < PAR_COUNT; i++)
            assert_near(gain[i], expected_gain[i], 1e-4 * sqrt(before.c[i][i] / total));
        assert_same_covariance(&c, &after, 1e-4);
    }
}

static void sources_add_up_to_their_outer_products(void **state)
{
    sim_random random = sim_random_stream(2, 0);
    for (int n = 0; n < CASES; n++) {
        error_sources sources = {0};
        dense sum = {{{0}}};
        for (int k = 0; k < SOURCE_COUNT; k++) {
            sources.variance[k] = k >= PAR_COUNT && n % 2 ? 0 : (float)exp(sim_uniform(&random, -10, 3));
            for (int i = 0; i < PAR_COUNT; i++)
                sources.effect[k][i] = k >= POSITION_SOURCES && i <= PAR_Z ? 0 : (float)sim_gaussian(&random);
            for (int i = 0; i < PAR_COUNT; i++)
                for (int j = 0; j < PAR_COUNT; j++)
                    sum.c[i][j] += (double)sources.effect[k][i] * sources.variance[k] * sources.effect[k][j];
        }
        trk_covariance c;
        covariance_from_sources(&c, &sources);
        assert_same_covariance(&c, &sum, 1e-5);
    }
}

/* A parabola and a line through hits of 5 um over a metre. A dense filter in float ends with negative variances. */
static void fifteen_precise_hits_after_a_huge_prior_leave_the_right_errors(void **state)
{
    trk_covariance c = covariance_of_sigmas(1000, 1000, 1, 1, 100);
    dense expected = multiplied_out(&c);
    for (int hit = 0; hit < 15; hit++) {
        const float s = 30 + 70 * (float)hit;
        const float projections[2][PAR_COUNT] = {{1, 0, s, 0, 3e-4F * s * s}, {0, 1, 0, s, 0}};
        for (int k = 0; k < 2; k++) {
            float gain[PAR_COUNT];
            double expected_gain[PAR_COUNT];
            covariance_update(&c, projections[k], 2.5e-5F, gain);
            update_dense(&expected, projections[k], 2.5e-5F, expected_gain);
        }
    }
    assert_same_covariance(&c, &expected, 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_update_is_the_textbook_one),
        cmocka_unit_test(sources_add_up_to_their_outer_products),
        cmocka_unit_test(fifteen_precise_hits_after_a_huge_prior_leave_the_right_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
