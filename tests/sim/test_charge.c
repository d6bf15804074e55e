#include "tests/sim/support.h"
#include "tools/sim/charge.h"
#include "tools/sim/gas.h"

#include <stdlib.h>

enum { CHANNELS = 16, SLICES = 20000 };

typedef struct {
    double at[CHANNELS][CHANNELS];
} charge_map;

static trk_module small_sensor(void)
{
    trk_module sensor = plane_at(0, 1);
    sensor.thickness = 0.3F;
    sensor.charge_spread = 1e-9F;
    return sensor;
}

static charge_map deposit(const trk_module *sensor, const sim_hit *hit, sim_random *random)
{
    sim_list cells = {0};
    sim_deposit(sensor, hit, random, &cells);
    charge_map map = {0};
    for (size_t i = 0; i < cells.count; i++) {
        const sim_cell *cell = (const sim_cell *)cells.items + i;
        assert_true(cell->channel[0] < CHANNELS && cell->channel[1] < CHANNELS && cell->activation > 0);
        map.at[cell->channel[0]][cell->channel[1]] += cell->activation;
    }
    free(cells.items);
    return map;
}

static charge_map drift_slice_by_slice(const trk_module *sensor, const sim_hit *hit)
{
    charge_map map = {0};
    for (int slice = 0; slice < SLICES; slice++) {
        const double depth = sensor->thickness * ((slice + 0.5) / SLICES - 0.5);
        int channel[2];
        for (int axis = 0; axis < 2; axis++) {
            const double made = hit->local[axis] + depth * hit->direction[axis] / hit->direction[2];
            const double drift = -sensor->shift[axis] * (1 - 2 * sensor->readout_side * depth / sensor->thickness);
            channel[axis] = (int)floor((made + drift + 1) / sensor->pitch[axis]);
        }
        if (channel[0] >= 0 && channel[0] < CHANNELS && channel[1] >= 0 && channel[1] < CHANNELS)
            map.at[channel[0]][channel[1]] += sensor->thickness / fabsf(hit->direction[2]) / SLICES;
    }
    return map;
}

static void cells_hold_the_path_whose_charge_drifts_to_them(void **state)
{
    sim_random random = sim_random_stream(1, 0);
    for (int trial = 0; trial < 300; trial++) {
        trk_module sensor = small_sensor();
        sensor.readout_side = trial % 2 ? 1 : -1;
        double draws[6];
        for (int i = 0; i < 6; i++)
            draws[i] = sim_uniform(&random, -1, 1);
        sensor.shift[0] = (float)(0.1 * draws[0]);
        sensor.shift[1] = (float)(0.1 * draws[1]);
        const dvec direction = dvec_unit((dvec){trial % 3 ? 0.3 : -0.3, draws[2], draws[3]});
        const sim_hit hit = sim_hit_at(&sensor, (dvec){0, draws[4], draws[5]}, direction);
        const charge_map got = deposit(&sensor, &hit, &random), expected = drift_slice_by_slice(&sensor, &hit);
        for (int u = 0; u < CHANNELS; u++)
            for (int v = 0; v < CHANNELS; v++)
                assert_near(got.at[u][v], expected.at[u][v], 2e-4);
    }
}

static void activation_spreads_as_the_module_says_or_is_binary(void **state)
{
    trk_module sensor = small_sensor();
    const sim_hit hit = {.local = {0.06F, 0.06F}, .direction = {0, 0, 1}};
    sim_random random = sim_random_stream(2, 0);
    sensor.charge_spread = 0.2F;
    sample deviation = {0};
    for (int trial = 0; trial < 10000; trial++)
        sample_add(&deviation, deposit(&sensor, &hit, &random).at[8][8] / 0.3 - 1);
    assert_near(sample_mean(&deviation), 0, 0.006);
    assert_near(sample_rms(&deviation), 0.2, 0.005);
    sensor.charge_spread = 0;
    assert_near(deposit(&sensor, &hit, &random).at[8][8], 1, 0);
}

/* Variances add: the cloud's, its centroid's (a sixth of that) and the cell's. */
static void a_cloud_keeps_its_mean_charge_and_widens_with_drift(void **state)
{
    trk_module sensor = small_sensor();
    sensor.cloud_width[0] = 0.05F;
    sensor.cloud_width[1] = 0.15F;
    const sim_hit hit = {.local = {0, -0.5F}, .direction = {0, 0, 1}, .ionisation = 1};
    sim_random random = sim_random_stream(3, 0);
    double charge = 0, squares = 0;
    for (int trial = 0; trial < 5000; trial++) {
        const charge_map map = deposit(&sensor, &hit, &random);
        for (int u = 0; u < CHANNELS; u++) {
            for (int v = 0; v < CHANNELS; v++) {
                charge += map.at[u][v];
                squares += map.at[u][v] * pow((u - 7.5) * 0.125, 2);
            }
        }
    }
    assert_near(charge / 5000, 0.3, 0.012);
    assert_near(squares / charge, (0.75 * 0.0025 + 0.25 * 0.0225) * 7 / 6 + 0.125 * 0.125 / 12, 2e-4);
}

/* Landau's distribution has a quarter below its mode, and its tail falls as the inverse square. */
static void a_gas_follows_bethe_and_bloch_with_a_long_tail(void **state)
{
    assert_near(sim_gas_ionisation(3.5), 1, 0.01);
    assert_near(sim_gas_ionisation(0.5), 3.2, 0.2);
    assert_near(sim_gas_ionisation(1e4), 1.6, 0.02);
    sim_random random = sim_random_stream(4, 0);
    sample charge = {0}, below_half = {0}, above_three = {0};
    for (int trial = 0; trial < 200000; trial++) {
        const double drawn = sim_gas_straggling(&random);
        sample_add(&charge, drawn);
        sample_add(&below_half, drawn < 0.485);
        sample_add(&above_three, drawn > 3);
    }
    assert_near(sample_mean(&charge), 1, 0.01);
    assert_near(sample_mean(&below_half), 0.25, 0.01);
    assert_near(sample_mean(&above_three), 0.045, 0.01);
}

static void only_a_gas_with_a_gain_reads_counts(void **state)
{
    trk_module sensor = small_sensor();
    sensor.threshold = 3;
    assert_near(sim_gas_digitise(&sensor, 2000.25F), 2000.25, 0);
    sensor.gain = 10;
    assert_near(sim_gas_digitise(&sensor, 2000.25F), 1023, 0);
    assert_near(sim_gas_digitise(&sensor, 2.6F), 3, 0);
    assert_near(sim_gas_digitise(&sensor, 2.4F), 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_hold_the_path_whose_charge_drifts_to_them),
        cmocka_unit_test(activation_spreads_as_the_module_says_or_is_binary),
        cmocka_unit_test(a_cloud_keeps_its_mean_charge_and_widens_with_drift),
        cmocka_unit_test(a_gas_follows_bethe_and_bloch_with_a_long_tail),
        cmocka_unit_test(only_a_gas_with_a_gain_reads_counts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
