/* Any text, as JSON or as a setting, is refused or gives a configuration whose dump loads back to the same bits. */
#include "model/config/load.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *json = NULL;
    trk_config config = trk_config_default(), loaded = config;
    trk_error error;
    if (trk_config_apply_json(&config, text, &error) == TRK_OK || trk_config_set(&config, text, &error) == TRK_OK) {
        if (trk_config_dump(&config, &json, &error) != TRK_OK || trk_config_apply_json(&loaded, json, &error) != TRK_OK)
            abort();
        if (memcmp((const char *)&config, (const char *)&loaded, sizeof config) != 0)
            abort();
    }
    free(json);
    free(text);
    return 0;
}
