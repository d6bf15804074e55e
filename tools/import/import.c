#include "tools/import/import.h"

#include "hdf5io/h5/write.h"
#include "hdf5io/paths.h"
#include "model/plausibility.h"
#include "tools/import/acts.h"
#include "tools/import/convert.h"
#include "tools/import/detector_file.h"
#include "tools/import/field_map.h"
#include "tools/import/plane_stacks.h"
#include "tools/import/setup.h"
#include "tools/import/trackml.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static trk_status refuse_input_as_output(const import_request *request, const event_folder *folder, const geometry *g,
                                         trk_error *error)
{
    const char *inputs[] = {request->detector, request->setup, request->digitization, request->field_map};
    const file_stamp output = paths_stamp(request->output);
    bool is_input = output.inode != 0 && paths_compare_places(&output, &g->field_map) == 0;
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        is_input |= paths_are_same_file(request->output, inputs[i]);
    for (int i = 0; i < request->material_count; i++)
        is_input |= paths_are_same_file(request->output, request->materials[i]);
    for (uint32_t i = 0; i < folder->count; i++)
        for (int kind = 0; kind < FILE_KIND_COUNT; kind++)
            is_input |= paths_are_same_file(request->output, folder->events[i].path[kind]);
    return is_input ? trk_misuse(error, "%s is one of the inputs; name another output", request->output) : TRK_OK;
}

static bool has_detector_file(const import_request *request)
{
    return paths_end_with(request->detector, ".h5") || paths_end_with(request->detector, ".hdf5");
}

static bool takes_trackml_setup(const import_request *request)
{
    return request->format == IMPORT_TRACKML && !request->setup && !has_detector_file(request);
}

static trk_status apply_setup(const import_request *request, geometry *g, trk_error *error)
{
    trk_field *field = &g->detector.field;
    bool has_field = false;
    if (request->setup)
        TRK_TRY(setup_apply_file(request->setup, g, &has_field, error));
    else if (takes_trackml_setup(request))
        TRK_TRY(setup_apply_trackml(g, error));
    has_field |= takes_trackml_setup(request) || has_detector_file(request);
    if (request->field_map)
        return field_map_read(request->field_map, 1, 1, field, error);
    if (!isnan(request->bz)) {
        free(field->map);
        *field = (trk_field){.kind = TRK_FIELD_CONSTANT, .value = {0, 0, request->bz}};
        return TRK_OK;
    }
    return has_field ? TRK_OK
                     : trk_misuse(error, "the field is unknown: give --bz, --field-map, or a --setup with \"field\"");
}

static trk_status read_modules(const import_request *request, geometry *g, trk_error *error)
{
    const char *slash = strrchr(request->detector, '/');
    const bool is_detray = request->format == IMPORT_ACTS && !has_detector_file(request) &&
                           strcasestr(slash ? slash : request->detector, ".json");
    if (request->material_count > 0 && !is_detray)
        return trk_misuse(error, "--material goes with detray's geometry JSON; give other material in --setup");
    if (has_detector_file(request))
        return detector_file_read(request->detector, g, error);
    g->detector.beam = TRK_DEFAULT_BEAM_SPOT;
    if (is_detray)
        return detray_read_detector(request->detector, request->materials, request->material_count, g, error);
    return request->format == IMPORT_ACTS ? acts_read_detector(request->detector, g, error)
                                          : trackml_read_detector(request->detector, g, error);
}

static trk_status build_geometry(const import_request *request, geometry *g, import_summary *summary, trk_error *error)
{
    TRK_TRY(read_modules(request, g, error));
    if (g->detector.module_count == 0)
        return trk_fail(error, "%s: has no sensitive modules", request->detector);
    if (request->digitization)
        TRK_TRY(acts_read_digitization(request->digitization, g, error));
    if (request->format == IMPORT_ACTS && !has_detector_file(request))
        TRK_TRY(trk_error_in(request->detector, split_plane_stacks(g, error), error));
    const uint32_t own_sheets = g->detector.material_count;
    TRK_TRY(apply_setup(request, g, error));
    summary->added_to_sheets = has_detector_file(request) && own_sheets > 0 && g->detector.material_count > own_sheets;
    if (request->format == IMPORT_ACTS)
        acts_assume_pitches(g);
    for (uint32_t i = 0; i < g->detector.module_count; i++)
        summary->modules_without_cells += g->notes[i].lacks_cells && !g->detector.modules[i].dead;
    if (trk_detector_check(&g->detector, error) == TRK_OK && trk_detector_vet(&g->detector, error) == TRK_OK)
        return TRK_OK;
    trk_error_prefix(error, "%s%s%s%s%s", request->detector, request->setup ? " with " : "",
                     request->setup ? request->setup : "", request->field_map ? " and " : "",
                     request->field_map ? request->field_map : "");
    return TRK_FAILED;
}

static trk_status prepare(const import_request *request, event_folder *folder, geometry *g, import_summary *summary,
                          trk_error *error)
{
    if (request->folder)
        TRK_TRY(event_folder_list(request->folder, folder, error));
    TRK_TRY(build_geometry(request, g, summary, error));
    return refuse_input_as_output(request, folder, g, error);
}

static bool has_material(const trk_detector *detector)
{
    bool found = detector->material_count > 0;
    for (uint32_t i = 0; i < detector->module_count; i++)
        found |= detector->modules[i].x_over_x0 > 0;
    return found;
}

trk_status import_run(MPI_Comm ranks, const import_request *request, import_summary *summary, trk_error *error)
{
    event_folder folder = {0};
    geometry g = {0};
    *summary = (import_summary){.took_trackml_setup = takes_trackml_setup(request)};
    trk_status status = h5_agree(ranks, prepare(request, &folder, &g, summary, error), error);
    if (status == TRK_OK) {
        const bool clustered = request->rows == IMPORT_WHAT_IS_THERE
                                   ? folder.count > 0 && folder.having[FILE_CELLS] == 0
                                   : request->rows == IMPORT_MEASUREMENTS;
        /* TrackML's hits go to the truth even without labels: a submission needs their ids. */
        const events_layout layout = {.clustered = clustered,
                                      .has_truth = folder.having[FILE_HITS] > 0,
                                      .has_ids =
                                          clustered || request->format == IMPORT_TRACKML ||
                                          (folder.having[FILE_MEASUREMENTS] > 0 && folder.having[FILE_SIMHIT_MAP] > 0),
                                      .force = request->force,
                                      .expected_events = folder.count};
        summary->events = folder.count;
        summary->modules = g.detector.module_count;
        summary->clustered = clustered;
        summary->has_material = has_material(&g.detector);
        const conversion job = {&g, &folder, request->format == IMPORT_ACTS ? acts_read_event : trackml_read_event,
                                layout};
        status = convert_events(ranks, &job, request->output, &summary->rows, error);
    }
    geometry_free(&g);
    event_folder_free(&folder);
    return status;
}
