#include "lib/internal.h"
#include "model/config/load.h"

#include <stdlib.h>

trkmpi_status trkmpi_config_create(const char *preset, trkmpi_config **config)
{
    LIB_REQUIRE(config);
    *config = malloc(sizeof **config);
    if (!*config)
        return lib_no_memory();
    const trk_status status = trk_config_preset(&(*config)->inner, preset, lib_error());
    if (status != TRK_OK) {
        free(*config);
        *config = NULL;
    }
    return lib_status(status);
}

void trkmpi_config_destroy(trkmpi_config *config)
{
    free(config);
}

trkmpi_status trkmpi_config_apply_json(trkmpi_config *config, const char *json)
{
    LIB_REQUIRE(config && json);
    return lib_status(trk_config_apply_json(&config->inner, json, lib_error()));
}

trkmpi_status trkmpi_config_set(trkmpi_config *config, const char *setting)
{
    LIB_REQUIRE(config && setting);
    return lib_status(trk_config_set(&config->inner, setting, lib_error()));
}

trkmpi_status trkmpi_config_dump(const trkmpi_config *config, char **json)
{
    LIB_REQUIRE(config && json);
    return lib_status(trk_config_dump(&config->inner, json, lib_error()));
}
