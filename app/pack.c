/* app/pack.c: the commands `pack` and `unpack`. */
#include "dist/pack.h"
#include "app/commands.h"
#include "app/reconstruct_request.h"
#include "dist/ranks.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { PLAIN_WORDS_A_CELL = 3 };

/* Like any option, it may be cut short. */
bool asks_for_clusters(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++)
        if (strlen(argv[i]) > 2 && strncmp(argv[i], "--clusters", strlen(argv[i])) == 0)
            return true;
    return false;
}

static trk_status run(text_list files, pack_options *options, trk_error *error)
{
    options->input = files.items[0];
    options->output = files.items[1];
    pack_report report = {0};
    TRK_TRY(pack_run(MPI_COMM_WORLD, options, &report, error));
    if (ranks_self(MPI_COMM_WORLD) != 0)
        return TRK_OK;
    printf("%s: %" PRIu64 " event%s, %" PRIu64 " %s", options->output, report.events, report.events == 1 ? "" : "s",
           report.rows, report.clustered ? "measurements" : "cells");
    if (report.words > 0)
        printf(", in %.1f%% of their plain bytes",
               100. * (double)report.words / PLAIN_WORDS_A_CELL / (double)report.rows);
    putchar('\n');
    if (report.marked_events > 0)
        printf("%" PRIu64 " bad event%s only one measurement, which names no module\n", report.marked_events,
               report.marked_events == 1 ? " has" : "s have");
    return TRK_OK;
}

trk_status command_pack(int argc, char **argv, trk_error *error)
{
    pack_options pack = {.packs = true};
    const option options[] = {
        {"force", NULL, "replace an existing file", .flag = &pack.force},
        {"narrow", NULL, "round values of wider types, such as float64, as every run does", .flag = &pack.narrow},
        {"clusters", NULL, "keep only a TPC's clusters, rounded; see `trkmpi pack --clusters --help`",
         .flag = &(bool){false}},
        {0},
    };
    const command_syntax syntax = {
        "pack [OPTION]... EVENTS.h5 PACKED.h5",
        "Copies an events file with its cells packed, without loss, in a form that the GPU decodes.\n"
        "Every command takes the packed file, and finds the same tracks in it.",
        options, 2, 2};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    return run(files, &pack, error);
}

trk_status command_unpack(int argc, char **argv, trk_error *error)
{
    pack_options unpack = {.say = command_say};
    const char *device = "auto";
    const option options[] = {
        {"force", NULL, "replace an existing file", .flag = &unpack.force},
        {"device", "KIND", "that decodes clusters: auto, cuda or cpu (auto)", .text = &device},
        {"keep-going", NULL, "mark events whose clusters are damaged instead of failing", .flag = &unpack.keep_going},
        {0},
    };
    const command_syntax syntax = {"unpack [OPTION]... PACKED.h5 EVENTS.h5",
                                   "Copies a packed events file with its cells plain, as any HDF5 reader takes them.\n"
                                   "Packed clusters become /measurements.",
                                   options, 2, 2};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    TRK_TRY(parse_device(device, &unpack.device, error));
    return run(files, &unpack, error);
}
