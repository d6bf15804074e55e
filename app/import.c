/* app/import.c: makes an events file of TrackML's or ACTS's files. */
#include "tools/import/import.h"
#include "app/commands.h"
#include "app/options.h"
#include "dist/ranks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static trk_status complete_request(import_request *request, const char *format, const char *from, trk_error *error)
{
    if (strcmp(format, "trackml") == 0)
        request->format = IMPORT_TRACKML;
    else if (strcmp(format, "acts") == 0)
        request->format = IMPORT_ACTS;
    else
        return trk_misuse(error, "cannot import \"%s\"; the formats are trackml and acts", format);

    if (from && strcmp(from, "cells") == 0)
        request->rows = IMPORT_CELLS;
    else if (from && strcmp(from, "measurements") == 0)
        request->rows = IMPORT_MEASUREMENTS;
    else if (from)
        return trk_misuse(error, "--from takes cells or measurements, not \"%s\"", from);

    struct stat output;
    if (!request->folder && stat(request->output, &output) == 0 && S_ISDIR(output.st_mode))
        return trk_misuse(error, "%s is a folder; name the events file to write after it", request->output);
    if (!request->detector)
        return trk_misuse(error, "import needs --detector FILE");
    if (request->format == IMPORT_TRACKML && (request->digitization || request->material_count > 0))
        return trk_misuse(error, "--digitization and --material belong to import acts");
    if (request->field_map && !isnan(request->bz))
        return trk_misuse(error, "give --bz or --field-map, not both");
    return TRK_OK;
}

static void print_summary(const import_request *request, const import_summary *summary)
{
    printf("%s: %" PRIu64 " event%s, %" PRIu64 " %s, %" PRIu32 " modules%s\n", request->output, summary->events,
           summary->events == 1 ? "" : "s", summary->rows, summary->clustered ? "measurements" : "cells",
           summary->modules, summary->took_trackml_setup ? ", with TrackML's setup" : "");
    if (!summary->has_material)
        fputs("trkmpi: warning: the detector has no material, so tracks that scatter will be lost; see --setup\n",
              stderr);
    if (summary->added_to_sheets)
        fprintf(stderr,
                "trkmpi: warning: the sheets of %s were added to those that %s has; is material counted twice?\n",
                request->setup, request->detector);
    if (!request->folder && summary->modules_without_cells > 0)
        fprintf(stderr,
                "trkmpi: warning: the pitch of %" PRIu32 " modules is a guess, which does not serve for cells; see "
                "--digitization and --setup\n",
                summary->modules_without_cells);
}

trk_status command_import(int argc, char **argv, trk_error *error)
{
    import_request request = {.bz = NAN};
    const char *from = NULL;
    option_repeats materials = {0};
    const option options[] = {
        {"detector", "FILE",
         "the modules: detectors.csv, an events file (.h5), or for acts also detray's geometry JSON",
         .text = &request.detector},
        {"setup", "FILE", "JSON with field, material and conditions; for trackml, TrackML's by default",
         .text = &request.setup},
        {"digitization", "FILE", "acts: the JSON that gives each module its cells", .text = &request.digitization},
        {"material", "FILE", "acts: detray's homogeneous material or its material maps; may be repeated",
         .repeats = &materials},
        {"bz", "TESLA", "a constant field along z, instead of the setup's", .real = &request.bz, .min = -100,
         .max = 100},
        {"field-map", "FILE", "a table of r z Br Bz or x y z Bx By Bz in mm and tesla, instead of the setup's field",
         .text = &request.field_map},
        {"from", "WHAT", "cells or measurements; by default cells, if there are files of them", .text = &from},
        {"force", NULL, "replace an existing file", .flag = &request.force},
        {0},
    };
    const command_syntax syntax = {
        "import trackml|acts --detector FILE [OPTION]... [DIR] EVENTS.h5",
        "Makes an events file of every event in DIR, or without DIR of the detector alone. Any text may be gzipped.",
        options, 2, 3};
    text_list operands;
    TRK_TRY(options_parse(argc, argv, &syntax, &operands, error));
    request.materials = materials.items;
    request.material_count = materials.count;
    request.folder = operands.count == 3 ? operands.items[1] : NULL;
    request.output = operands.items[operands.count - 1];
    TRK_TRY(complete_request(&request, operands.items[0], from, error));

    import_summary summary;
    TRK_TRY(import_run(MPI_COMM_WORLD, &request, &summary, error));
    if (ranks_self(MPI_COMM_WORLD) == 0)
        print_summary(&request, &summary);
    return TRK_OK;
}
