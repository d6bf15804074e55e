/* Options, beam spots, fields and modules at the ends of their ranges. Each run must end with sound results. */
#include "model/config/schema.h"
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"
#include "tests/gpu/toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const toy_design DESIGN = {.layers = 7, .field = 2, .x_over_x0 = 0.01, .first_strips = 5};
static trk_detector detector;
static sim_batch batch;

static int make_event(void **state)
{
    detector = toy_detector(DESIGN);
    for (uint32_t i = 0; i < detector.module_count; i++) {
        detector.modules[i].thickness = 0.2F;
        detector.modules[i].areal_density = 0.2F;
        detector.modules[i].charge_spread = 0.1F;
    }
    batch = simulate_particles(&detector, 60, 1);
    return 0;
}

static int free_event(void **state)
{
    sim_batch_free(&batch);
    trk_detector_free(&detector);
    return 0;
}

/* A configuration that cannot work on the detector is refused, with the options to change. */
static bool is_refused(const trk_config *config)
{
    trk_tables tables = {0};
    trk_error error;
    const bool has_tables = trk_tables_build(&detector, config, &tables, &error) == TRK_OK;
    free(tables.data);
    if (!has_tables)
        return strstr(error.message, ".r_min");
    trk_engine *engine = open_engine(&detector, config, test_options());
    const bool can_find = trk_engine_check_finding(engine, &error) == TRK_OK;
    trk_engine_destroy(engine);
    return !can_find && strstr(error.message, "no pass can make a seed");
}

static size_t count_tracks(const trk_config *config)
{
    if (is_refused(config))
        return 0;
    trk_results results = reconstruct(&detector, config, &batch.events);
    const size_t tracks = results.rows[TRK_TABLE_tracks];
    assert_int_equal(results.events_status[0], TRK_EVENT_GOOD);
    trk_results_free(&results);
    return tracks;
}

static trk_status set_option(trk_config *config, const char *section, const trk_option *option, double value)
{
    char setting[256];
    trk_error error;
    if (option->words[0] && value >= option->min && value <= option->max)
        snprintf(setting, sizeof setting, "%s.%s=%s", section, option->name, option->words[(int)value]);
    else
        snprintf(setting, sizeof setting, "%s.%s=%.15g", section, option->name, value);
    return trk_config_set(config, setting, &error);
}

static void try_each_option(const char *section, const trk_option *options)
{
    for (const trk_option *option = options; option->name; option++) {
        const double values[] = {option->min, option->max, 0, -1, NAN};
        for (size_t i = 0; i < COUNT_OF(values); i++) {
            trk_config config = preset(NULL);
            const bool allowed = values[i] >= option->min && values[i] <= option->max;
            assert_int_equal(set_option(&config, section, option, values[i]), allowed ? TRK_OK : TRK_USAGE);
            if (allowed && (i < 2 || values[i] != option->min))
                count_tracks(&config);
        }
    }
}

static void each_option_is_refused_or_runs(void **state)
{
    const trk_config usual = preset(NULL);
    assert_true(count_tracks(&usual) >= 10);
    try_each_option("passes.*", trk_pass_options());
    for (const trk_section *section = trk_sections; section->name; section++)
        try_each_option(section->name, section->options());
}

static void push_some_options(trk_config *config, const char *section, const trk_option *options, sim_random *random)
{
    for (const trk_option *option = options; option->name; option++)
        if (random_below(random, 3) == 0)
            assert_int_equal(set_option(config, section, option, random_below(random, 2) ? option->min : option->max),
                             TRK_OK);
}

static void random_mixtures_of_extreme_options_run(void **state)
{
    sim_random random = sim_random_stream(1, 0);
    size_t tracks = 0;
    for (int i = 0; i < 100; i++) {
        trk_config config = preset(NULL);
        push_some_options(&config, "passes.*", trk_pass_options(), &random);
        for (const trk_section *section = trk_sections; section->name; section++)
            push_some_options(&config, section->name, section->options(), &random);
        tracks += count_tracks(&config);
    }
    assert_true(tracks > 0);
}

static void the_most_passes_find_no_track_twice(void **state)
{
    trk_config config = preset(NULL);
    const size_t usual = count_tracks(&config);
    for (; config.pass_count < TRK_MAX_PASSES; config.pass_count++)
        config.passes[config.pass_count] = config.passes[0];
    assert_in_range(count_tracks(&config), usual, usual + 3);
}

static void any_beam_spot_runs(void **state)
{
    const trk_config config = preset("full");
    const trk_beam_spot usual = detector.beam;
    detector.beam = (trk_beam_spot){0};
    assert_true(count_tracks(&config) >= 10);
    const trk_beam_spot spots[] = {{.sigma = {1e6, 1e6, 1e6}},
                                   {.position = {35, 0, 0}},
                                   {.position = {0, -200, 0}},
                                   {.position = {0, 0, 1e6}},
                                   {.position = {-1e6, 1e6, -1e6}}};
    for (size_t i = 0; i < COUNT_OF(spots); i++) {
        detector.beam = spots[i];
        count_tracks(&config);
    }
    trk_error error;
    detector.beam = (trk_beam_spot){.sigma = {-1, 0, 0}};
    assert_int_not_equal(trk_detector_check(&detector, &error), TRK_OK);
    detector.beam = usual;
}

static void any_field_runs(void **state)
{
    const trk_config config = preset("full");
    const trk_field usual = detector.field,
                    fields[] = {{.value = {0, 0, 0}},
                                {.value = {0, 0, 1e-30}},
                                {.value = {0, 0, 0.004}},
                                {.value = {0, 0, -100}},
                                {.value = {2, 0, 0}},
                                {.value = {100, 100, 2}},
                                {.kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .half_length = 1, .radius = 1},
                                {.kind = TRK_FIELD_SOLENOID,
                                 .value = {0, 0, 2},
                                 .center = {1e6, 0, -1e6},
                                 .half_length = 1e6,
                                 .radius = 1e6}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        detector.field = fields[i];
        count_tracks(&config);
    }
    detector.field = usual;
}

static void any_material_and_resolution_run(void **state)
{
    const trk_config config = preset("full");
    for (int extremes = 0; extremes < 32; extremes++) {
        for (uint32_t i = 0; i < detector.module_count; i++) {
            trk_module *module = &detector.modules[i];
            module->x_over_x0 = extremes & 1 ? 100 : 0;
            module->areal_density = extremes & 2 ? 1e4 : 0;
            module->resolution[0] = module->resolution[1] = extremes & 4 ? 1e6 : 1e-20;
            module->thickness = extremes & 8 ? 1e6 : 0;
            module->charge_spread = extremes & 16 ? 100 : 0;
        }
        count_tracks(&config);
    }
}

#define EXTREME_TEST(name) cmocka_unit_test_setup_teardown(name, make_event, free_event)

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        EXTREME_TEST(each_option_is_refused_or_runs),
        EXTREME_TEST(random_mixtures_of_extreme_options_run),
        EXTREME_TEST(the_most_passes_find_no_track_twice),
        EXTREME_TEST(any_beam_spot_runs),
        EXTREME_TEST(any_field_runs),
        EXTREME_TEST(any_material_and_resolution_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
