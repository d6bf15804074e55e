/* tools/score/summary_text.c: prints a summary by its shape alone, so that the text and the JSON cannot drift apart. */
#include "tools/score/summary.h"

#include <string.h>

enum { NAME_WIDTH = 20, COLUMN_WIDTH = 11 };

static void print_value(FILE *out, const json_t *value, int width, int digits)
{
    if (json_is_integer(value))
        fprintf(out, "%*" JSON_INTEGER_FORMAT, width, json_integer_value(value));
    else if (json_is_real(value))
        fprintf(out, "%*.*g", width, digits, json_real_value(value));
    else
        fprintf(out, "%*s", width, json_is_string(value) ? json_string_value(value) : "-");
}

void summary_print_figures(FILE *out, json_t *summary)
{
    const char *key;
    json_t *value;
    json_object_foreach (summary, key, value) {
        if (!json_is_number(value) && !json_is_string(value))
            continue;
        fprintf(out, "%-*s", NAME_WIDTH, key);
        print_value(out, value, 0, 6);
        fputc('\n', out);
    }
}

static void print_row(FILE *out, json_t *row, bool as_heading)
{
    const char *key;
    json_t *value;
    json_object_foreach (row, key, value) {
        if (json_is_array(value))
            continue;
        const int width = strlen(key) < COLUMN_WIDTH ? COLUMN_WIDTH : (int)strlen(key) + 1;
        if (as_heading)
            fprintf(out, "%*s", width, key);
        else
            print_value(out, value, width, 4);
    }
    fputc('\n', out);
}

static void print_table(FILE *out, json_t *table)
{
    print_row(out, json_array_get(table, 0), true);
    for (size_t i = 0; i < json_array_size(table); i++)
        print_row(out, json_array_get(table, i), false);
}

void summary_print_details(FILE *out, json_t *summary)
{
    const char *key;
    json_t *value;
    json_object_foreach (summary, key, value) {
        if (!json_is_array(value) && !json_is_object(value))
            continue;
        fprintf(out, "\n%s\n", key);
        if (json_is_array(value)) {
            print_table(out, value);
        } else {
            summary_print_figures(out, value);
            summary_print_details(out, value);
        }
    }
}
