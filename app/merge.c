/* app/merge.c: joins tracks files, such as those of a job array. */
#include "dist/merge.h"
#include "app/commands.h"
#include "app/storage_options.h"
#include "dist/ranks.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

static const char description[] =
    "Joins complete tracks files that were made with one geometry and configuration, in the order given.\n"
    "Pieces of one job, from --events or --part, are put in order and must cover it without a gap.";

trk_status command_merge(int argc, char **argv, trk_error *error)
{
    merge_options merge = {0};
    storage_request storage = STORAGE_DEFAULTS;
    const option options[] = {
        {"force", NULL, "replace an existing output", .flag = &merge.force},
        {"partial", NULL, "allow a job to lack its first or last parts, to merge in stages", .flag = &merge.partial},
        STORAGE_OPTIONS(storage),
        {0},
    };
    const command_syntax syntax = {"merge [OPTION]... TRACKS.h5... OUT.h5", description, options, 2, INT_MAX};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    TRK_TRY(storage_from_request(&storage, &merge.storage, error));
    merge.files = files.items;
    merge.file_count = files.count - 1;
    merge.output = files.items[files.count - 1];

    merge_report report;
    TRK_TRY(merge_run(MPI_COMM_WORLD, &merge, &report, error));
    if (ranks_self(MPI_COMM_WORLD) != 0)
        return TRK_OK;
    printf("%s: %" PRIu64 " event%s from %d file%s\n", merge.output, report.events, report.events == 1 ? "" : "s",
           merge.file_count, merge.file_count == 1 ? "" : "s");
    if (report.events < report.input_events)
        printf("their inputs have %" PRIu64 " more events\n", report.input_events - report.events);
    return TRK_OK;
}
