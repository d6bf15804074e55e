/* app/config.c: prints the configuration that a run with the same options would use. */
#include "app/commands.h"
#include "app/options.h"
#include "dist/ranks.h"
#include "model/config/load.h"

#include <stdlib.h>

static trk_status print_config(const trk_config_request *request, trk_error *error)
{
    trk_config config;
    char *json;
    TRK_TRY(trk_config_load(request, &config, error));
    TRK_TRY(trk_config_dump(&config, &json, error));
    puts(json);
    free(json);
    return TRK_OK;
}

trk_status command_config(int argc, char **argv, trk_error *error)
{
    trk_config_request request = {0};
    option_repeats settings = {0};
    bool reference = false;
    const option options[] = {
        {"preset", "NAME", "start from this preset instead of standard", .text = &request.preset},
        {"config", "FILE", "change the options that this JSON file names", .text = &request.file},
        {"set", "KEY=VALUE", "then change one: SECTION.OPTION, passes.N.OPTION or passes.*.OPTION",
         .repeats = &settings},
        {"reference", NULL, "instead, list the presets and every option's default, range and meaning",
         .flag = &reference},
        {0},
    };
    const command_syntax syntax = {"config [OPTION]...", "Prints the configuration in force, as JSON for --config.",
                                   options, 0, 0};
    text_list operands;
    TRK_TRY(options_parse(argc, argv, &syntax, &operands, error));
    request.settings = settings.items;
    request.setting_count = settings.count;

    trk_status status = TRK_OK;
    if (ranks_self(MPI_COMM_WORLD) == 0) {
        if (reference)
            trk_config_write_reference(stdout);
        else
            status = print_config(&request, error);
    }
    return ranks_agree(MPI_COMM_WORLD, status, error);
}
