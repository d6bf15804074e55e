#include "model/config/option.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

trk_phrase trk_option_range(const trk_option *option)
{
    trk_phrase range;
    if (option->words[0]) {
        snprintf(range.text, sizeof range.text, "one of %s", option->words[0]);
        for (int i = 1; option->words[i]; i++)
            trk_list_add(range.text, sizeof range.text, option->words[i]);
    } else if (option->real) {
        snprintf(range.text, sizeof range.text, "a number from %g to %g", option->min, option->max);
    } else {
        snprintf(range.text, sizeof range.text, "a whole number from %.0f to %.0f", option->min, option->max);
    }
    return range;
}

static void store(const trk_option *option, double value, void *owner)
{
    void *field = (char *)owner + option->offset;
    if (option->real)
        *(float *)field = (float)value;
    else
        *(int *)field = (int)value;
}

void trk_option_reset(const trk_option *option, void *owner)
{
    store(option, option->fallback, owner);
}

/* False for NaN. A real is judged as it will be stored, so that a dumped limit is still within the limits. */
static bool admits(const trk_option *option, double value)
{
    if (option->real)
        return (float)value >= (float)option->min && (float)value <= (float)option->max;
    return value >= option->min && value <= option->max && value == floor(value);
}

/* These three give NaN for what is no value of the option. */
static double word_value(const trk_option *option, const char *word)
{
    for (int i = 0; word && option->words[i]; i++)
        if (strcasecmp(word, option->words[i]) == 0)
            return i;
    return NAN;
}

static double text_value(const char *text)
{
    /* A program that uses the library may have set a locale with a decimal comma. */
    const locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *end;
    const double value = strtod_l(text, &end, plain);
    freelocale(plain);
    return end > text && !*end ? value : NAN;
}

static double number_value(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static trk_status refuse(const trk_option *option, const char *given, trk_error *error)
{
    return trk_misuse(error, "%s must be %s, not %.80s", option->name, trk_option_range(option).text, given);
}

trk_status trk_option_parse(const trk_option *option, const char *text, void *owner, trk_error *error)
{
    const double value = option->words[0] ? word_value(option, text) : text_value(text);
    if (!admits(option, value))
        return refuse(option, *text ? text : "empty", error);
    store(option, value, owner);
    return TRK_OK;
}

trk_status trk_option_from_json(const trk_option *option, const json_t *value, void *owner, trk_error *error)
{
    const double number = option->words[0] ? word_value(option, json_string_value(value)) : number_value(value);
    if (!admits(option, number)) {
        char *given = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(DBL_DIG));
        const trk_status status = refuse(option, given ? given : "that", error);
        free(given);
        return status;
    }
    store(option, number, owner);
    return TRK_OK;
}

/* The shortest decimal that reads back as the same float: 0.1, not 0.100000001. */
static double shortest_decimal(float value)
{
    for (int digits = 1; digits < FLT_DECIMAL_DIG; digits++) {
        char text[32];
        snprintf(text, sizeof text, "%.*g", digits, value);
        const double decimal = strtod(text, NULL);
        if ((float)decimal == value)
            return decimal;
    }
    return value;
}

json_t *trk_option_to_json(const trk_option *option, const void *owner)
{
    const void *field = (const char *)owner + option->offset;
    if (option->real)
        return json_real(shortest_decimal(*(const float *)field));
    const int value = *(const int *)field;
    return option->words[0] ? json_string(option->words[value]) : json_integer(value);
}
