/* These tests walk the option tables, so they cover every option without naming one. */
#include "model/config/load.h"
#include "model/config/schema.h"
#include "tests/check.h"

#include <stdint.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *text(const char *format, ...) __attribute__((format(printf, 1, 2)));
static const char *text(const char *format, ...)
{
    static char buffer[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    return buffer;
}

#define assert_refused(call, named) assert_fails(call, TRK_USAGE, named)

static trk_config three_passes(void)
{
    trk_config config = trk_config_default();
    assert_ok(trk_config_apply_json(&config, "{\"passes\": [{}, {}, {}]}", &error));
    return config;
}

static const trk_option *a_real_pass_option(void)
{
    const trk_option *option = trk_pass_options();
    while (!option->real || option->fallback == option->min || option->fallback == option->max)
        option++;
    return option;
}

static void assert_passes(const trk_config *config, const trk_option *option, const double expected[3])
{
    assert_int_equal(config->pass_count, 3);
    for (int i = 0; i < 3; i++)
        assert_true(*(const float *)((const char *)&config->passes[i] + option->offset) == (float)expected[i]);
}

static void assert_dump_loads_back(const trk_config *config)
{
    char *json;
    assert_ok(trk_config_dump(config, &json, &error));
    trk_config loaded;
    assert_ok(trk_config_preset(&loaded, "full", &error));
    assert_ok(trk_config_apply_json(&loaded, json, &error));
    assert_memory_equal(&loaded, config, sizeof loaded);
    free(json);
}

static void for_each_option(trk_config *config, void (*visit)(trk_config *, const char *, const trk_option *))
{
    for (const trk_section *section = trk_sections; section->name; section++)
        for (const trk_option *option = section->options(); option->name; option++)
            visit(config, section->name, option);
    for (const trk_option *option = trk_pass_options(); option->name; option++)
        visit(config, "passes.1", option);
}

static void defaults_are_those_of_the_lists(void **state)
{
    const trk_config config = trk_config_default();
#define VALUE(type, name, fallback, min, max, meaning) .name = fallback,
#define X(section, OPTIONS) .section = {OPTIONS(VALUE)},
    const trk_config expected = {TRK_CONFIG_SECTIONS(X).pass_count = 1, .passes = {{TRK_PASS_OPTIONS(VALUE)}}};
    assert_memory_equal(&config, &expected, sizeof config);
    assert_dump_loads_back(&config);
}

static void every_preset_loads_and_dumps(void **state)
{
    for (const trk_preset *preset = trk_presets; preset->name; preset++) {
        trk_config config;
        assert_ok(trk_config_preset(&config, preset->name, &error));
        assert_dump_loads_back(&config);
    }
}

static void set_at_random(trk_config *config, const char *prefix, const trk_option *option)
{
    const double share = drand48() < 0.2 ? round(drand48()) : pow(drand48(), 8);
    const double value = fmin(option->min + share * (option->max - option->min), option->max);
    if (option->words[0])
        assert_ok(trk_config_set(config, text("%s.%s=%s", prefix, option->name, option->words[lround(value)]), &error));
    else
        assert_ok(trk_config_set(config, text("%s.%s=%.17g", prefix, option->name, option->real ? value : round(value)),
                                 &error));
}

static void any_values_dump_to_the_same_bits(void **state)
{
    srand48(1);
    trk_config config = three_passes();
    for (int trial = 0; trial < 200; trial++) {
        for_each_option(&config, set_at_random);
        assert_dump_loads_back(&config);
    }
}

static void set_badly(trk_config *config, const char *prefix, const trk_option *option)
{
    const double outside[] = {option->min - fmax(1e-3, fabs(option->min)), 2 * fabs(option->max) + 1, NAN, INFINITY,
                              -1e300};
    for (size_t i = 0; i < COUNT_OF(outside); i++)
        assert_refused(trk_config_set(config, text("%s.%s=%g", prefix, option->name, outside[i]), &error),
                       option->name);
    const char *const garbled[] = {"", "1,5", "1 GeV", "nonsense"};
    for (size_t i = 0; i < COUNT_OF(garbled); i++)
        assert_refused(trk_config_set(config, text("%s.%s=%s", prefix, option->name, garbled[i]), &error),
                       option->name);
    if (!option->real)
        assert_refused(trk_config_set(config, text("%s.%s=%f", prefix, option->name, option->min + 0.5), &error),
                       option->name);
}

static void every_option_refuses_what_is_out_of_range(void **state)
{
    const trk_config before = three_passes();
    trk_config config = before;
    for_each_option(&config, set_badly);
    assert_memory_equal(&config, &before, sizeof config);
}

static void a_setting_changes_one_pass_or_all(void **state)
{
    const trk_option *o = a_real_pass_option();
    trk_config config = three_passes();
    assert_ok(trk_config_set(&config, text("passes.2.%s=%.17g", o->name, o->max), &error));
    assert_passes(&config, o, (double[]){o->fallback, o->fallback, o->max});
    assert_ok(trk_config_set(&config, text("passes.*.%s=%.17g", o->name, o->min), &error));
    assert_passes(&config, o, (double[]){o->min, o->min, o->min});
}

static void pass_defaults_lie_under_a_list_and_over_the_passes_in_force(void **state)
{
    const trk_option *o = a_real_pass_option();
    trk_config config = trk_config_default();
    const char *json =
        text("{\"passes\": [{}, {\"%s\": %.17g}, {\"comment\": \"\"}], \"pass_defaults\": {\"%s\": %.17g}}", o->name,
             o->max, o->name, o->min);
    assert_ok(trk_config_apply_json(&config, json, &error));
    assert_passes(&config, o, (double[]){o->min, o->max, o->min});
    assert_ok(trk_config_apply_json(&config, text("{\"pass_defaults\": {\"%s\": %.17g}}", o->name, o->max), &error));
    assert_passes(&config, o, (double[]){o->max, o->max, o->max});
    assert_ok(trk_config_apply_json(&config, "{\"passes\": [{}, {}, {}]}", &error));
    assert_passes(&config, o, (double[]){o->fallback, o->fallback, o->fallback});
}

static void a_bad_key_is_named(void **state)
{
    const char *const cases[][2] = {
        {"fot.x=1", "unknown section \"fot\""},
        {"fit.x=1", "unknown option \"x\""},
        {"passes.0.x=1", "unknown option \"x\""},
        {"passes.3.x=1", "no pass 3"},
        {"passes.-1.x=1", "no pass -1"},
        {"passes.1st.x=1", "no pass 1st"},
        {"passes.x=1", "passes.NUMBER"},
        {"passes=1", "passes.NUMBER"},
        {"fit.x", "=VALUE"},
        {"", "=VALUE"},
    };
    trk_config config = three_passes();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(trk_config_set(&config, cases[i][0], &error), cases[i][1]);
    assert_refused(trk_config_preset(&config, "quick", &error), "unknown preset \"quick\"; choose from fast");
}

static void a_bad_document_is_named_and_changes_nothing(void **state)
{
    const char *const cases[][2] = {
        {"", "line 1"},
        {"[]", "must be an object"},
        {"{\n\"fit\": {},\n}", "line 3"},
        {"{\"fit\": {}, \"fit\": {}}", "duplicate"},
        {"{\"Fit\": {}}", "unknown section \"Fit\""},
        {"{\"fit\": 3}", "fit: must be an object"},
        {"{\"passes\": []}", "1 to 32"},
        {"{\"passes\": {}}", "list"},
        {"{\"passes\": [{}, {\"x\": 1}]}", "passes.1: unknown option \"x\""},
        {"{\"pass_defaults\": {\"x\": 1}}", "pass_defaults: unknown option \"x\""},
        {"\xFF\xFE{", "UTF-8"},
    };
    const trk_config before = three_passes();
    trk_config config = before;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_refused(trk_config_apply_json(&config, cases[i][0], &error), cases[i][1]);

    const char *const values[] = {"NaN", "1e999", "1e99", "\"1\"", "true", "null", "[1]"};
    const char *name = a_real_pass_option()->name;
    for (size_t i = 0; i < COUNT_OF(values); i++)
        assert_refused(trk_config_apply_json(&config, text("{\"passes\": [{\"%s\": %s}]}", name, values[i]), &error),
                       name);
    assert_memory_equal(&config, &before, sizeof config);
}

static void a_choice_is_spelled_as_a_word(void **state)
{
    const trk_option colour = {.name = "colour", .words = (const char *const[]){"red", "green", NULL}, .max = 1};
    int value = 0;
    assert_ok(trk_option_parse(&colour, "Green", &value, &error));
    assert_int_equal(value, 1);
    assert_refused(trk_option_parse(&colour, "0", &value, &error), "colour must be one of red, green, not 0");

    json_t *word = trk_option_to_json(&colour, &value);
    assert_string_equal(json_string_value(word), "green");
    value = 0;
    assert_ok(trk_option_from_json(&colour, word, &value, &error));
    assert_int_equal(value, 1);
    json_decref(word);
    assert_refused(trk_option_from_json(&colour, json_true(), &value, &error), "not true");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_those_of_the_lists),
        cmocka_unit_test(every_preset_loads_and_dumps),
        cmocka_unit_test(any_values_dump_to_the_same_bits),
        cmocka_unit_test(every_option_refuses_what_is_out_of_range),
        cmocka_unit_test(a_setting_changes_one_pass_or_all),
        cmocka_unit_test(pass_defaults_lie_under_a_list_and_over_the_passes_in_force),
        cmocka_unit_test(a_bad_key_is_named),
        cmocka_unit_test(a_bad_document_is_named_and_changes_nothing),
        cmocka_unit_test(a_choice_is_spelled_as_a_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
