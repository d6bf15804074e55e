/* app/pack.c: the commands `pack` and `unpack`. */
#include "dist/pack.h"
#include "app/commands.h"
#include "app/options.h"
#include "dist/ranks.h"

#include <inttypes.h>
#include <stdio.h>

enum { PLAIN_WORDS_A_CELL = 3 };

static trk_status run(int argc, char **argv, const command_syntax *syntax, pack_options *options, trk_error *error)
{
    text_list files;
    TRK_TRY(options_parse(argc, argv, syntax, &files, error));
    options->input = files.items[0];
    options->output = files.items[1];
    pack_report report = {0};
    TRK_TRY(pack_run(MPI_COMM_WORLD, options, &report, error));
    if (ranks_self(MPI_COMM_WORLD) != 0)
        return TRK_OK;
    printf("%s: %" PRIu64 " event%s, %" PRIu64 " cells", options->output, report.events, report.events == 1 ? "" : "s",
           report.cells);
    if (report.words > 0)
        printf(", in %.1f%% of their plain bytes",
               100. * (double)report.words / PLAIN_WORDS_A_CELL / (double)report.cells);
    putchar('\n');
    return TRK_OK;
}

trk_status command_pack(int argc, char **argv, trk_error *error)
{
    pack_options pack = {.packs = true};
    const option options[] = {
        {"force", NULL, "replace an existing file", .flag = &pack.force},
        {"narrow", NULL, "round values of wider types, such as float64, as every run does", .flag = &pack.narrow},
        {0},
    };
    const command_syntax syntax = {
        "pack [OPTION]... EVENTS.h5 PACKED.h5",
        "Copies an events file with its cells packed, without loss, in a form that the GPU decodes.\n"
        "Every command takes the packed file, and finds the same tracks in it.",
        options, 2, 2};
    return run(argc, argv, &syntax, &pack, error);
}

trk_status command_unpack(int argc, char **argv, trk_error *error)
{
    pack_options unpack = {0};
    const option options[] = {{"force", NULL, "replace an existing file", .flag = &unpack.force}, {0}};
    const command_syntax syntax = {"unpack [OPTION]... PACKED.h5 EVENTS.h5",
                                   "Copies a packed events file with its cells plain, as any HDF5 reader takes them.",
                                   options, 2, 2};
    return run(argc, argv, &syntax, &unpack, error);
}
