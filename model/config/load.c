/* model/config/load.c: defaults, then a preset, then a file, then single settings. */
#include "model/config/load.h"

#include "model/config/schema.h"

static void reset(const trk_option *options, void *owner)
{
    for (const trk_option *option = options; option->name; option++)
        trk_option_reset(option, owner);
}

trk_config trk_config_default(void)
{
    trk_config config = {.pass_count = 1};
    for (const trk_section *section = trk_sections; section->name; section++)
        reset(section->options(), (char *)&config + section->offset);
    reset(trk_pass_options(), &config.passes[0]);
    return config;
}

trk_status trk_config_preset(trk_config *config, const char *name, trk_error *error)
{
    const trk_preset *preset = trk_preset_find(name ? name : TRK_DEFAULT_PRESET, error);
    if (!preset)
        return TRK_USAGE;
    trk_config fresh = trk_config_default();
    const trk_status status = trk_config_apply_json(&fresh, preset->json, error);
    if (status == TRK_OK)
        *config = fresh;
    else
        trk_error_prefix(error, "preset %s", preset->name);
    return status;
}

trk_status trk_config_load(const trk_config_request *request, trk_config *config, trk_error *error)
{
    trk_config loaded;
    TRK_TRY(trk_config_preset(&loaded, request->preset, error));
    if (request->recorded && !request->preset)
        TRK_TRY(trk_error_in("the recorded configuration", trk_config_apply_json(&loaded, request->recorded, error),
                             error));
    if (request->file)
        TRK_TRY(trk_config_apply_file(&loaded, request->file, error));
    for (int i = 0; i < request->setting_count; i++)
        TRK_TRY(trk_config_set(&loaded, request->settings[i], error));
    *config = loaded;
    return TRK_OK;
}
