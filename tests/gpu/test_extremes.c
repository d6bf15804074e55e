/* Options, beam spots, fields and modules at the ends of their ranges. Each run has sound results, and finds what can
 * be found. */
#include "model/config/schema.h"
#include "tests/gpu/device.h"
#include "tests/gpu/input.h"
#include "tests/gpu/toy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARTICLES = 60, MUONS = 20, REFUSED = -1 };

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
    batch = simulate_particles(&detector, PARTICLES, 1);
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
        return strstr(error.message, ".r_min") || strstr(error.message, "beam");
    trk_engine *engine = open_engine(&detector, config, test_options());
    const bool can_find = trk_engine_check_finding(engine, &error) == TRK_OK;
    trk_engine_destroy(engine);
    return !can_find && (strstr(error.message, "no pass can make a seed") || strstr(error.message, "pt_min"));
}

/* Or REFUSED. */
static int count_tracks(const trk_config *config)
{
    if (is_refused(config))
        return REFUSED;
    trk_results results = reconstruct(&detector, config, &batch.events);
    const int tracks = (int)results.rows[TRK_TABLE_tracks];
    assert_int_equal(results.events_status[0], TRK_EVENT_GOOD);
    assert_in_range(tracks, 0, PARTICLES);
    trk_results_free(&results);
    return tracks;
}

/* Fires muons through the detector as it now is. Returns how many have exactly one track in their direction. */
static int muons_found(const trk_config *config, double pt)
{
    sim_options gun = muon_gun(pt, MUONS, -1, 1);
    gun.smear = true;
    sim_batch muons = simulate(&detector, &gun, 1);
    trk_results results = reconstruct(&detector, config, &muons.events);
    int found = 0;
    for (int muon = 0; muon < MUONS; muon++) {
        const double *p = muons.truth->particles[muon].momentum;
        const double phi = atan2(p[1], p[0]), theta = atan2(hypot(p[0], p[1]), p[2]), near = 0.01; /* radians */
        int tracks = 0;
        for (size_t row = 0; row < results.rows[TRK_TABLE_tracks]; row++) {
            const float *fitted = &results.tracks_parameters[PARAMETERS * row];
            tracks += hypot(remainder(fitted[PHI] - phi, 2 * M_PI), fitted[THETA] - theta) < near;
        }
        found += tracks == 1;
    }
    trk_results_free(&results);
    sim_batch_free(&muons);
    return found;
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

/* Every other end of a range leaves some tracks. */
static const struct {
    const char *section, *name;
    int tracks;
} FATAL_MAXIMA[] = {{"passes.*", "finder", REFUSED},   {"passes.*", "seed_layer_min", REFUSED},
                    {"extension", "enabled", REFUSED}, {"passes.*", "pt_min", 0},
                    {"passes.*", "seed_score_min", 0}, {"ambiguity", "min_measurements", 0},
                    {"passes.*", "score_min", 0},      {"clustering", "added_error", 0}};

static void check_outcome(const char *section, const trk_option *option, double value, int tracks)
{
    const bool needs_planes =
        strcmp(section, "beam") == 0 &&
        (strcmp(option->name, "from_spot") == 0 ? value == 0 : strcmp(option->name, "momentum") == 0 && value != 0);
    bool is_right = needs_planes ? tracks == REFUSED : tracks >= 5;
    for (size_t i = 0; i < COUNT_OF(FATAL_MAXIMA); i++)
        if (value == option->max && strcmp(FATAL_MAXIMA[i].section, section) == 0 &&
            strcmp(FATAL_MAXIMA[i].name, option->name) == 0)
            is_right = tracks == FATAL_MAXIMA[i].tracks;
    if (!is_right)
        fail_msg("%s.%s=%g gives %d tracks", section, option->name, value, tracks);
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
                check_outcome(section, option, values[i], count_tracks(&config));
        }
    }
}

static void only_the_known_ends_of_options_leave_no_tracks(void **state)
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

static void random_mixtures_of_extreme_options_give_sound_results(void **state)
{
    sim_random random = sim_random_stream(1, 0);
    int with_tracks = 0;
    for (int i = 0; i < 100; i++) {
        trk_config config = preset(NULL);
        push_some_options(&config, "passes.*", trk_pass_options(), &random);
        for (const trk_section *section = trk_sections; section->name; section++)
            push_some_options(&config, section->name, section->options(), &random);
        config.beam = preset(NULL).beam; /* any other needs planes */
        with_tracks += count_tracks(&config) > 0;
    }
    assert_in_range(with_tracks, 15, 100);
}

static void the_most_passes_find_no_track_twice(void **state)
{
    trk_config config = preset(NULL);
    const int usual = count_tracks(&config);
    assert_true(usual >= 10);
    for (; config.pass_count < TRK_MAX_PASSES; config.pass_count++)
        config.passes[config.pass_count] = config.passes[0];
    assert_in_range(count_tracks(&config), usual, usual + 3);
}

static void a_beam_spot_of_no_size_or_off_the_axis_loses_no_muon(void **state)
{
    const trk_config config = preset("full");
    const trk_beam_spot spots[] = {{.position = {0}}, {.sigma = {1, 1, 200}}, {.position = {10, -10, 500}}};
    for (size_t i = 0; i < COUNT_OF(spots); i++) {
        detector.beam = spots[i];
        assert_int_equal(muons_found(&config, 5), MUONS);
    }
}

static void an_absurd_beam_spot_runs_unless_no_seed_can_come_from_it(void **state)
{
    const trk_config config = preset("full");
    const struct {
        trk_beam_spot spot;
        bool refused;
    } cases[] = {{{.sigma = {1e6, 1e6, 1e6}}, false},
                 {{.position = {35, 0, 0}}, false},
                 {{.position = {0, -200, 0}}, false},
                 {{.position = {0, 0, 1e6}}, true},
                 {{.position = {-1e6, 1e6, -1e6}}, true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        detector.beam = cases[i].spot;
        assert_int_equal(count_tracks(&config) == REFUSED, cases[i].refused);
    }
    detector.beam = (trk_beam_spot){.sigma = {-1, 0, 0}};
    assert_fails(trk_detector_check(&detector, &error), TRK_FAILED, "/detector/beam: sigma");
}

static void stiff_muons_are_found_in_any_field(void **state)
{
    const trk_config config = preset("full");
    const trk_field fields[] = {
        {.value = {0, 0, 0}},
        {.value = {0, 0, 1e-30}},
        {.value = {0, 0, 0.004}},
        {.value = {0, 0, -100}},
        {.kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .half_length = 1, .radius = 1},
        {.kind = TRK_FIELD_SOLENOID, .value = {0, 0, 2}, .center = {1e6, 0, -1e6}, .half_length = 1e6, .radius = 1e6}};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        detector.field = fields[i];
        assert_in_range(muons_found(&config, 200), MUONS - 1, MUONS);
        assert_int_not_equal(count_tracks(&config), REFUSED); /* soft tracks, which this field did not bend */
    }
}

static void a_field_across_a_barrel_is_refused_unless_only_stiff_tracks_are_sought(void **state)
{
    trk_config config = preset("full");
    detector.field = (trk_field){.value = {100, 100, 2}};
    assert_int_equal(count_tracks(&config), REFUSED);
    detector.field = (trk_field){.value = {2, 0, 0}};
    assert_int_equal(count_tracks(&config), REFUSED);
    for (int pass = 0; pass < config.pass_count; pass++)
        config.passes[pass].pt_min = 5;
    assert_in_range(muons_found(&config, 200), MUONS - 1, MUONS);
    assert_int_not_equal(count_tracks(&config), REFUSED); /* soft tracks, which this field did not bend */
}

static void muons_are_found_in_modules_with_one_extreme(void **state)
{
    const trk_config config = preset("full");
    const struct {
        float x_over_x0, areal_density, resolution;
    } cases[] = {{0, 0, 0.01F},         {1, 0.2F, 0.01F}, {0.01F, 100, 0.01F}, {0.01F, 0.2F, 1e-4F},
                 {0.01F, 0.2F, 1e-18F}, {0, 0, 1e-4F},    {0.01F, 0.2F, 0.1F}};
    for (size_t c = 0; c < COUNT_OF(cases); c++) {
        for (uint32_t i = 0; i < detector.module_count; i++) {
            trk_module *module = &detector.modules[i];
            module->x_over_x0 = cases[c].x_over_x0;
            module->areal_density = cases[c].areal_density;
            module->resolution[0] = module->resolution[1] = cases[c].resolution;
        }
        assert_int_equal(muons_found(&config, 20), MUONS);
    }
}

static void absurd_modules_give_sound_results(void **state)
{
    const trk_config config = preset("full");
    const float resolutions[] = {1e-20F, 0.01F, 1e6F};
    int with_tracks = 0;
    for (size_t extremes = 0; extremes < 16 * COUNT_OF(resolutions); extremes++) {
        for (uint32_t i = 0; i < detector.module_count; i++) {
            trk_module *module = &detector.modules[i];
            module->x_over_x0 = extremes & 1 ? 100 : 0;
            module->areal_density = extremes & 2 ? 1e4 : 0;
            module->resolution[0] = module->resolution[1] = resolutions[extremes / 16];
            module->thickness = extremes & 4 ? 1e6 : 0;
            module->charge_spread = extremes & 8 ? 100 : 0;
        }
        const int tracks = count_tracks(&config);
        assert_int_not_equal(tracks, REFUSED);
        with_tracks += tracks > 0;
    }
    assert_true(with_tracks >= 4); /* those with sensible errors and no material, at least */
}

#define EXTREME_TEST(name) cmocka_unit_test_setup_teardown(name, make_event, free_event)

int main(void)
{
    test_device();
    const struct CMUnitTest tests[] = {
        EXTREME_TEST(only_the_known_ends_of_options_leave_no_tracks),
        EXTREME_TEST(random_mixtures_of_extreme_options_give_sound_results),
        EXTREME_TEST(the_most_passes_find_no_track_twice),
        EXTREME_TEST(a_beam_spot_of_no_size_or_off_the_axis_loses_no_muon),
        EXTREME_TEST(an_absurd_beam_spot_runs_unless_no_seed_can_come_from_it),
        EXTREME_TEST(stiff_muons_are_found_in_any_field),
        EXTREME_TEST(a_field_across_a_barrel_is_refused_unless_only_stiff_tracks_are_sought),
        EXTREME_TEST(muons_are_found_in_modules_with_one_extreme),
        EXTREME_TEST(absurd_modules_give_sound_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
