/* app/export.c: `trkmpi export`. Rank 0 does the work. */
#include "tools/score/export.h"
#include "app/commands.h"
#include "app/options.h"
#include "dist/ranks.h"

#include <limits.h>
#include <string.h>

trk_status command_export(int argc, char **argv, trk_error *error)
{
    pairing files = {.input = PAIR_ALL_INPUTS, .distinct_ids = true};
    bool force = false;
    const option options[] = {
        {"input", "K", "export only this input of the run, counting from 0", .integer = &files.input},
        {"renumber", NULL, "name events by their rows in OUT.h5, for ids that repeat", .flag = &files.renumber},
        {"force", NULL, "replace files that exist", .flag = &force},
        {0},
    };
    const command_syntax syntax = {
        "export acts [OPTION]... [EVENTS.h5]... OUT.h5 FOLDER\n"
        "       trkmpi export trackml [OPTION]... EVENTS.h5... OUT.h5 SUBMISSION.csv",
        "Writes the tracks in OUT.h5 as ACTS's CSV files, two an event, or as a TrackML submission.\n"
        "EVENTS.h5 are the run's inputs: they give the truth, and your own ids of the hits.",
        options, 3, INT_MAX};
    text_list operands;
    TRK_TRY(options_parse(argc, argv, &syntax, &operands, error));
    const char *format = operands.items[0], *target = operands.items[operands.count - 1];
    files.events_paths = operands.items + 1;
    files.events_count = operands.count - 3;
    files.tracks_path = operands.items[operands.count - 2];

    const bool acts = strcmp(format, "acts") == 0;
    if (!acts && strcmp(format, "trackml") != 0)
        return trk_misuse(error, "export: unknown format \"%s\"; choose acts or trackml", format);
    if (!acts && files.events_count == 0)
        return trk_misuse(error, "export trackml needs the events file, for its hit ids: EVENTS.h5 OUT.h5 FILE.csv");

    trk_status status = TRK_OK;
    if (ranks_self(MPI_COMM_WORLD) == 0)
        status = acts ? export_acts(&files, target, force, error) : export_trackml(&files, target, force, error);
    return ranks_agree(MPI_COMM_WORLD, status, error);
}
