/* app/reconstruct.c: the main job's command line. */
#include "app/commands.h"
#include "app/options.h"

#include <limits.h>

#define X(name, summary) "\n  " #name "\t" summary
static const char description[] = "Reconstructs tracks. Other commands, each with its own --help:" TRK_COMMANDS(X);
#undef X

trk_status command_reconstruct(int argc, char **argv, trk_error *error)
{
    const command_syntax syntax = {"[OPTION]... INPUT.h5... OUT.h5", description, NULL, 2, INT_MAX};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    return trk_fail(error, "this build has no pipeline");
}
