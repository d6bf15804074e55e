/* model/config/dump.c: writes a configuration as JSON. Jansson's setters take NULL for either argument and then fail,
 * so running out of memory anywhere comes to light at the top. */
#include "model/config/load.h"
#include "model/config/schema.h"

#include <float.h>

static json_t *unless_failed(json_t *value, int failed)
{
    if (failed)
        json_decref(value);
    return failed ? NULL : value;
}

static json_t *options_json(const trk_option *options, const void *owner)
{
    json_t *object = json_object();
    int failed = 0;
    for (const trk_option *option = options; option->name; option++)
        failed |= json_object_set_new(object, option->name, trk_option_to_json(option, owner));
    return unless_failed(object, failed);
}

static json_t *passes_json(const trk_config *config)
{
    json_t *list = json_array();
    int failed = 0;
    for (int i = 0; i < config->pass_count; i++)
        failed |= json_array_append_new(list, options_json(trk_pass_options(), &config->passes[i]));
    return unless_failed(list, failed);
}

trk_status trk_config_dump(const trk_config *config, char **json, trk_error *error)
{
    json_t *document = json_object();
    int failed = 0;
    for (const trk_section *section = trk_sections; section->name; section++) {
        const void *owner = (const char *)config + section->offset;
        failed |= json_object_set_new(document, section->name, options_json(section->options(), owner));
    }
    failed |= json_object_set_new(document, "passes", passes_json(config));
    *json = failed ? NULL : json_dumps(document, JSON_INDENT(2) | JSON_REAL_PRECISION(FLT_DECIMAL_DIG));
    json_decref(document);
    return *json ? TRK_OK : trk_fail(error, "out of memory");
}
