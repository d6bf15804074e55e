/* model/config/setting.c: applies one KEY=VALUE. */
#include "model/config/load.h"
#include "model/config/schema.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static trk_status set_in_section(trk_config *config, const char *name, const char *key, const char *value,
                                 trk_error *error)
{
    const trk_section *section = trk_section_find(name, error);
    const trk_option *option = section ? trk_option_find(section->options(), key, error) : NULL;
    return option ? trk_option_parse(option, value, (char *)config + section->offset, error) : TRK_USAGE;
}

/* `which` is a pass's number or "*". */
static trk_status set_in_passes(trk_config *config, const char *which, const char *key, const char *value,
                                trk_error *error)
{
    long first = 0, last = config->pass_count - 1;
    if (strcmp(which, "*") != 0) {
        char *end;
        first = last = strtol(which, &end, 10);
        if (!isdigit((unsigned char)*which) || *end || last >= config->pass_count)
            return trk_misuse(error, "there is no pass %.80s; choose from 0 to %d, or * for all", which,
                              config->pass_count - 1);
    }
    const trk_option *option = trk_option_find(trk_pass_options(), key, error);
    if (!option)
        return TRK_USAGE;
    for (long i = first; i <= last; i++)
        TRK_TRY(trk_option_parse(option, value, &config->passes[i], error));
    return TRK_OK;
}

/* Cuts `text` into its parts. */
static trk_status set(trk_config *config, char *text, trk_error *error)
{
    char *value = text;
    char *key = strsep(&value, "=");
    const char *section = strsep(&key, ".");
    const char *pass = strcmp(section, "passes") == 0 ? strsep(&key, ".") : NULL;
    if (!key || !value)
        return trk_misuse(error, "write SECTION.OPTION=VALUE, passes.NUMBER.OPTION=VALUE or passes.*.OPTION=VALUE");
    return pass ? set_in_passes(config, pass, key, value, error) : set_in_section(config, section, key, value, error);
}

trk_status trk_config_set(trk_config *config, const char *setting, trk_error *error)
{
    char *text = strdup(setting);
    if (!text)
        return trk_fail(error, "out of memory");
    const trk_status status = set(config, text, error);
    free(text);
    if (status != TRK_OK)
        trk_error_prefix(error, "%.100s", setting);
    return status;
}
