/* model/config/json.c: applies a JSON document. Any object may hold a "comment", which is ignored. */
#include "model/config/load.h"
#include "model/config/schema.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20, QUOTED_BYTES = 60 };

static trk_status apply_options(const trk_option *options, json_t *object, void *owner, trk_error *error)
{
    if (!json_is_object(object))
        return trk_misuse(error, "must be an object of options, in { }");
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        if (strcmp(key, "comment") == 0)
            continue;
        const trk_option *option = trk_option_find(options, key, error);
        if (!option)
            return TRK_USAGE;
        TRK_TRY(trk_option_from_json(option, value, owner, error));
    }
    return TRK_OK;
}

static trk_status apply_section(trk_config *config, const char *name, json_t *object, trk_error *error)
{
    const trk_section *section = trk_section_find(name, error);
    if (!section)
        return TRK_USAGE;
    const trk_status status = apply_options(section->options(), object, (char *)config + section->offset, error);
    return trk_error_in(name, status, error);
}

/* Passes that are not in use stay zero, so that configurations compare by memcmp. */
static trk_status reset_passes(trk_config *config, const json_t *passes, trk_error *error)
{
    const size_t count = json_array_size(passes);
    if (count < 1 || count > TRK_MAX_PASSES)
        return trk_misuse(error, "passes must be a list of 1 to %d objects, in [ ]", TRK_MAX_PASSES);
    const trk_pass_config fresh = trk_config_default().passes[0];
    memset(config->passes, 0, sizeof config->passes);
    config->pass_count = (int)count;
    for (size_t i = 0; i < count; i++)
        config->passes[i] = fresh;
    return TRK_OK;
}

static trk_status apply_passes(trk_config *config, json_t *defaults, const json_t *passes, trk_error *error)
{
    if (passes)
        TRK_TRY(reset_passes(config, passes, error));
    for (int i = 0; i < config->pass_count; i++) {
        if (defaults && apply_options(trk_pass_options(), defaults, &config->passes[i], error) != TRK_OK) {
            trk_error_prefix(error, "pass_defaults");
            return TRK_USAGE;
        }
        if (passes &&
            apply_options(trk_pass_options(), json_array_get(passes, i), &config->passes[i], error) != TRK_OK) {
            trk_error_prefix(error, "passes.%d", i);
            return TRK_USAGE;
        }
    }
    return TRK_OK;
}

static trk_status apply_document(trk_config *config, json_t *document, trk_error *error)
{
    if (!json_is_object(document))
        return trk_misuse(error, "a configuration must be an object, in { }");
    const char *key;
    json_t *value;
    json_object_foreach (document, key, value) {
        if (strcmp(key, "comment") != 0 && strcmp(key, "passes") != 0 && strcmp(key, "pass_defaults") != 0)
            TRK_TRY(apply_section(config, key, value, error));
    }
    return apply_passes(config, json_object_get(document, "pass_defaults"), json_object_get(document, "passes"), error);
}

/* Quotes the line up to the fault, which shows the key of a value such as NaN that JSON cannot hold. */
static trk_status syntax_error(const char *json, const json_error_t *fault, trk_error *error)
{
    if (json_error_code(fault) == json_error_invalid_utf8)
        return trk_misuse(error, "line %d is not UTF-8 text; save the file as UTF-8", fault->line);
    int start = fault->position;
    while (start > 0 && fault->position - start < QUOTED_BYTES && json[start - 1] != '\n')
        start--;
    return trk_misuse(error, "line %d is not valid JSON: %s%s%.*s", fault->line, fault->text,
                      start < fault->position ? ", in: " : "", fault->position - start, json + start);
}

static trk_status apply_text(trk_config *config, const char *json, size_t bytes, trk_error *error)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    const size_t start = strncmp(json, byte_order_mark, strlen(byte_order_mark)) == 0 ? strlen(byte_order_mark) : 0;
    json_error_t fault;
    json_t *document = json_loadb(json + start, bytes - start, JSON_REJECT_DUPLICATES, &fault);
    if (!document)
        return syntax_error(json + start, &fault, error);
    trk_config changed = *config;
    const trk_status status = apply_document(&changed, document, error);
    json_decref(document);
    if (status == TRK_OK)
        *config = changed;
    return status;
}

trk_status trk_config_apply_json(trk_config *config, const char *json, trk_error *error)
{
    return apply_text(config, json, strlen(json), error);
}

static trk_status apply_stream(trk_config *config, FILE *file, trk_error *error)
{
    char *json = calloc(MAX_FILE_BYTES + 2, 1);
    if (!json)
        return trk_fail(error, "out of memory");
    const size_t bytes = fread(json, 1, MAX_FILE_BYTES + 1, file);
    trk_status status;
    if (ferror(file))
        status = trk_misuse(error, "%s", strerror(errno));
    else if (bytes > MAX_FILE_BYTES)
        status = trk_misuse(error, "over %d MiB, too large for a configuration", MAX_FILE_BYTES >> 20);
    else
        status = apply_text(config, json, bytes, error);
    free(json);
    return status;
}

trk_status trk_config_apply_file(trk_config *config, const char *path, trk_error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return trk_misuse(error, "%s: %s", path, strerror(errno));
    const trk_status status = apply_stream(config, file, error);
    fclose(file);
    return trk_error_in(path, status, error);
}
