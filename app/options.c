#include "app/options.h"

#include "dist/ranks.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_OPTIONS = 64, HELP_CODE = 256, FIRST_CODE = 257, HELP_COLUMN = 26 };

bool parse_count(const char *text, uint64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoull(text, &end, 10);
    return isdigit((unsigned char)text[0]) && *end == '\0' && errno == 0;
}

/* Returns what follows the number, or NULL if there is none. */
static const char *parse_leading_real(const char *text, double *value)
{
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && isfinite(*value) ? end : NULL;
}

bool parse_real(const char *text, double *value)
{
    const char *rest = parse_leading_real(text, value);
    return rest && *rest == '\0';
}

static bool parse_bytes(const char *text, double *bytes)
{
    static const char units[] = "KMGT";
    const char *rest = parse_leading_real(text, bytes);
    if (!rest)
        return false;
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit) {
        *bytes = ldexp(*bytes, 10 * (int)(unit - units + 1));
        rest++;
    }
    return (*rest == '\0' || strcasecmp(rest, "B") == 0 || strcasecmp(rest, "iB") == 0) && *bytes < 0x1p62;
}

/* M:S is refused, since it could as well mean H:M. */
static bool parse_seconds(const char *text, double *seconds)
{
    const char *rest = parse_leading_real(text, seconds);
    if (!rest)
        return false;
    if (*rest == ':') {
        double minutes = 0;
        double last = 0;
        rest = parse_leading_real(rest + 1, &minutes);
        if (!rest || *rest != ':' || !parse_real(rest + 1, &last) || minutes < 0 || last < 0)
            return false;
        *seconds = 3600 * *seconds + 60 * minutes + last;
        return true;
    }
    *seconds *= *rest == 'h' ? 3600 : *rest == 'm' ? 60 : 1;
    return *rest == '\0' || (strchr("smh", *rest) && rest[1] == '\0');
}

/* Returns what was expected if the text is not that, else NULL. `value` is for the range check. */
static const char *store_number(const option *entry, const char *text, double *value)
{
    if (entry->count) {
        const bool valid = parse_count(text, entry->count);
        *value = (double)*entry->count;
        return valid ? NULL : "a whole number that is not negative";
    }
    if (entry->integer) {
        if (!parse_real(text, value) || *value != floor(*value) || fabs(*value) > INT_MAX)
            return "a whole number";
        *entry->integer = (int)*value;
    } else if (entry->bytes) {
        if (!parse_bytes(text, value) || *value < 0)
            return "a size such as 512M or 2G";
        *entry->bytes = (size_t)*value;
    } else if (entry->seconds) {
        if (!parse_seconds(text, value))
            return "a time such as 90s, 15m, 2h or 1:30:00";
        *entry->seconds = *value;
    } else {
        if (!parse_real(text, value))
            return "a number";
        *entry->real = *value;
    }
    return NULL;
}

static trk_status store_checked_number(const option *entry, const char *text, trk_error *error)
{
    double value = 0;
    const char *expected = store_number(entry, text, &value);
    if (expected)
        return trk_misuse(error, "--%s needs %s, not '%s'", entry->name, expected, text);
    if (value < entry->min)
        return trk_misuse(error, "--%s must be at least %.15g, not %s", entry->name, entry->min, text);
    if (entry->max != 0 && value > entry->max)
        return trk_misuse(error, "--%s must be at most %.15g, not %s", entry->name, entry->max, text);
    return TRK_OK;
}

static trk_status store(const option *entry, const char *text, trk_error *error)
{
    if (entry->flag) {
        *entry->flag = true;
    } else if (entry->text) {
        *entry->text = text;
    } else if (entry->repeats) {
        if (entry->repeats->count == OPTION_MAX_REPEATS)
            return trk_misuse(error, "--%s may be given at most %d times", entry->name, OPTION_MAX_REPEATS);
        entry->repeats->items[entry->repeats->count++] = text;
    } else {
        return store_checked_number(entry, text, error);
    }
    return TRK_OK;
}

static void print_option(const char *name, const char *argument, const char *help)
{
    const int width = printf("  --%s %s", name, argument ? argument : "");
    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", help);
}

static _Noreturn void exit_with_help(const command_syntax *syntax)
{
    if (ranks_self(MPI_COMM_WORLD) == 0) {
        printf("Usage: trkmpi %s\n\n%s\n\nOptions:\n", syntax->usage, syntax->description);
        for (const option *entry = syntax->options; entry && entry->name; entry++)
            print_option(entry->name, entry->argument, entry->help);
        print_option("help", NULL, "show this text");
    }
    MPI_Finalize();
    exit(EXIT_SUCCESS);
}

static trk_status refuse_option(int code, const char *word, trk_error *error)
{
    if (code == ':')
        return trk_misuse(error, "%s needs a value", word);
    if (optopt >= HELP_CODE)
        return trk_misuse(error, "%s: this option takes no value", word);
    if (optopt != 0)
        return trk_misuse(error, "unknown option -%c; see --help", optopt);
    return trk_misuse(error, "unknown option %s; see --help", word);
}

trk_status options_parse(int argc, char **argv, const command_syntax *syntax, text_list *operands, trk_error *error)
{
    struct option known[MAX_OPTIONS + 2] = {{"help", no_argument, NULL, HELP_CODE}};
    for (int i = 0; syntax->options && i < MAX_OPTIONS && syntax->options[i].name; i++) {
        const option *entry = &syntax->options[i];
        known[i + 1] =
            (struct option){entry->name, entry->flag ? no_argument : required_argument, NULL, FIRST_CODE + i};
    }
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (code == HELP_CODE || code == 'h')
            exit_with_help(syntax);
        if (code < FIRST_CODE || !syntax->options)
            return refuse_option(code, argv[optind - 1], error);
        TRK_TRY(store(&syntax->options[code - FIRST_CODE], optarg, error));
    }
    *operands = (text_list){(const char *const *)argv + optind, argc - optind};
    if (operands->count < syntax->min_operands || operands->count > syntax->max_operands)
        return trk_misuse(error, "too %s arguments; usage: trkmpi %s",
                          operands->count < syntax->min_operands ? "few" : "many", syntax->usage);
    return TRK_OK;
}
