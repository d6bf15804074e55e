#include "tools/import/json_file.h"

#include "tools/import/text_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_BYTES = 1 << 28, MAX_LIST = 16, SAFE_DIGITS = 18 };

/* Jansson refuses integers from 2^63 on, and geometry ids reach there; so long integers are put in quotes. */
static void copy_quoting_long_integers(const char *line, FILE *copy)
{
    while (*line) {
        size_t length = strspn(line, "0123456789+-.eE");
        const bool is_long = length > SAFE_DIGITS && strspn(line, "0123456789") == length;
        if (*line == '"') {
            for (length = 1; line[length] && line[length] != '"'; length++)
                length += line[length] == '\\' && line[length + 1];
            length += line[length] == '"';
        } else if (length == 0) {
            length = strcspn(line, "0123456789+-.eE\"");
        }
        fputs(is_long ? "\"" : "", copy);
        fwrite(line, 1, length, copy);
        fputs(is_long ? "\"" : "", copy);
        line += length;
    }
    fputc('\n', copy);
}

static trk_status copy_text(const char *path, FILE *copy, trk_error *error)
{
    text_file file;
    char *line;
    trk_status status = text_open(path, MAX_BYTES, &file, error);
    while (status == TRK_OK && (status = text_next_line(&file, &line, error)) == TRK_OK && line) {
        copy_quoting_long_integers(line + strspn(line, " \t"), copy); /* indents are most of a material map */
        if (ftell(copy) > MAX_BYTES)
            status = trk_fail(error, "is larger than the limit of %d MiB", MAX_BYTES >> 20);
    }
    text_close(&file);
    return status;
}

static trk_status parse(const char *text, json_t **root, trk_error *error)
{
    json_error_t cause;
    *root = json_loads(text, JSON_REJECT_DUPLICATES, &cause);
    if (!*root)
        return trk_fail(error, "line %d: not valid JSON: %s", cause.line, cause.text);
    if (json_is_object(*root))
        return TRK_OK;
    json_decref(*root);
    *root = NULL;
    return trk_fail(error, "holds a list, but should hold an object: {...}");
}

trk_status json_file_load(const char *path, json_t **root, trk_error *error)
{
    *root = NULL;
    char *text = NULL;
    size_t size;
    FILE *copy = open_memstream(&text, &size);
    if (!copy)
        return trk_fail(error, "out of memory");
    trk_status status = copy_text(path, copy, error);
    if (fclose(copy) != 0 || !text)
        status = trk_fail(error, "out of memory");
    if (status == TRK_OK)
        status = parse(text, root, error);
    free(text);
    return status;
}

static json_t *first_of_name(const json_t *object, const char *key, const char **spelling)
{
    json_t *value;
    json_object_foreach ((json_t *)object, *spelling, value)
        if (strcasecmp(*spelling, key) == 0)
            return value;
    return NULL;
}

json_t *json_member(const json_t *object, const char *key)
{
    const char *spelling;
    json_t *value = first_of_name(object, key, &spelling);
    return json_is_null(value) ? NULL : value;
}

static bool is_among(const char *key, const char *keys)
{
    for (size_t length; *keys; keys += length + (keys[length] == ' ')) {
        length = strcspn(keys, " ");
        if (strlen(key) == length && strncasecmp(keys, key, length) == 0)
            return true;
    }
    return false;
}

trk_status json_check_keys(const json_t *object, const char *keys, trk_error *error)
{
    if (!json_is_object(object))
        return trk_fail(error, "should be an object: {...}");
    const char *key, *spelling;
    json_t *value;
    json_object_foreach ((json_t *)object, key, value) {
        if (!is_among(key, keys) && !is_among(key, "comment"))
            return trk_fail(error, "the key \"%.60s\" is unknown; known are: %s", key, keys);
        if (first_of_name(object, key, &spelling) && spelling != key)
            return trk_fail(error, "the key \"%.60s\" appears twice", key);
    }
    return TRK_OK;
}

bool json_to_id(const json_t *value, uint64_t *id)
{
    if (json_is_number(value)) {
        const double real = json_number_value(value);
        if (real < 0 || (json_is_real(value) && real >= 0x1p53))
            return false;
        *id = json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real;
        return (double)*id == real;
    }
    const char *text = json_string_value(value);
    if (!text || !*text || text[strspn(text, "0123456789")] != '\0')
        return false;
    errno = 0;
    *id = strtoull(text, NULL, 10);
    return errno == 0;
}

static trk_status refuse(const json_t *object, const char *key, const char *wanted, trk_error *error)
{
    return trk_fail(error, "\"%s\" %s be %s", key, json_member(object, key) ? "should" : "is missing; it should",
                    wanted);
}

trk_status json_get_id(const json_t *object, const char *key, uint64_t *id, trk_error *error)
{
    return json_to_id(json_member(object, key), id) ? TRK_OK : refuse(object, key, "a whole number", error);
}

trk_status json_get_reals(const json_t *object, const char *key, size_t count, double *values, trk_error *error)
{
    const json_t *list = json_member(object, key);
    bool good = count == 1 || json_array_size(list) == count;
    for (size_t i = 0; i < count; i++) {
        const json_t *value = count == 1 ? list : json_array_get(list, i);
        good = good && json_is_number(value);
        values[i] = json_number_value(value);
    }
    if (good)
        return TRK_OK;
    char wanted[48] = "a number";
    if (count > 1)
        snprintf(wanted, sizeof wanted, "a list of %zu numbers", count);
    return refuse(object, key, wanted, error);
}

trk_status json_get_text(const json_t *object, const char *key, const char **text, trk_error *error)
{
    *text = json_string_value(json_member(object, key));
    if (*text)
        return TRK_OK;
    refuse(object, key, "a string", error);
    return TRK_FAILED;
}

trk_status json_update_reals(const json_t *object, const char *key, size_t count, double *values, trk_error *error)
{
    return json_member(object, key) ? json_get_reals(object, key, count, values, error) : TRK_OK;
}

trk_status json_update_floats(const json_t *object, const char *key, size_t count, float *values, trk_error *error)
{
    if (!json_member(object, key))
        return TRK_OK;
    double reals[MAX_LIST];
    TRK_TRY(json_get_reals(object, key, count, reals, error));
    for (size_t i = 0; i < count; i++)
        values[i] = (float)reals[i];
    return TRK_OK;
}

trk_status json_for_each(const json_t *object, const char *key, json_taker *take, void *context, trk_error *error)
{
    const json_t *list = json_member(object, key);
    if (list && !json_is_array(list))
        return refuse(object, key, "a list: [...]", error);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        const trk_status status =
            json_is_object(item) ? take(context, item, error) : trk_fail(error, "should be an object: {...}");
        if (status != TRK_OK) {
            trk_error_prefix(error, "%s[%zu]", key, i);
            return status;
        }
    }
    return TRK_OK;
}
