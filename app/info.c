/* app/info.c: describes an events file or a tracks file from its index and header alone. */
#include "app/clusters_summary.h"
#include "app/commands.h"
#include "app/diagnosis.h"
#include "app/options.h"
#include "dist/ranks.h"
#include "hdf5io/events/detector_group.h"
#include "hdf5io/events/file.h"
#include "hdf5io/file_summary.h"
#include "model/beam.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_LISTED_INPUTS = 10 };

__attribute__((format(printf, 2, 3))) static void print_line(const char *label, const char *format, ...)
{
    printf("%-14s", label);
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
}

static void print_events(const events_reader *reader)
{
    const events_index *index = events_get_index(reader);
    uint64_t fewest = index->count > 0 ? UINT64_MAX : 0, most = 0;
    for (uint64_t i = 0; i < index->count; i++) {
        const uint64_t rows = index->offset[i + 1] - index->offset[i];
        fewest = rows < fewest ? rows : fewest;
        most = rows > most ? rows : most;
    }
    print_line("format", EVENTS_FORMAT);
    print_line("events", "%" PRIu64, index->count);
    if (index->count > 0)
        print_line("ids", "%" PRIu64 " first, %" PRIu64 " last", index->id[0], index->id[index->count - 1]);
    print_line(index->clustered ? "measurements" : "cells", "%" PRIu64 ", from %" PRIu64 " to %" PRIu64 " an event",
               index->offset[index->count], fewest, most);
    if (index->packed_offset)
        print_line("packed", "in %" PRIu64 " bytes", index->packed_offset[index->count] * sizeof(uint32_t));
    if (index->frames)
        print_line("clusters", "at %.2f bits each, with the index and the frames", clusters_bits_each(index));
    clusters_print_losses(index, "lost          ");
    print_line("storage", events_are_direct(reader)
                              ? "read directly, by many threads"
                              : "read by one thread: linked, unfinished, or of a rare type or filter");
    print_line("truth", index->has_truth ? "yes" : "no");
}

static void print_field(const trk_field *field)
{
    double b[3];
    trk_field_at(field, (double[3]){0}, b);
    print_line("field", "%s, (%.4g, %.4g, %.4g) T at the origin", field_kind_name(field->kind), b[0], b[1], b[2]);
    if (field->kind != TRK_FIELD_XYZ_MAP)
        return;
    const float *strongest = trk_field_strongest(field);
    print_line("", "and (%.4g, %.4g, %.4g) T where it is strongest", strongest[0], strongest[1], strongest[2]);
}

static void print_detector(const trk_detector *detector)
{
    uint32_t strips = 0, dead = 0, with_material = 0, labels[TRK_MAX_LAYERS];
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        strips += trk_module_channels(module, 0) == 1 || trk_module_channels(module, 1) == 1;
        dead += module->dead;
        with_material += module->x_over_x0 > 0;
    }
    print_line("modules", "%u in %u layers; %u measure one coordinate", detector->module_count,
               trk_detector_layers(detector, labels), strips);
    trk_plane_stack stack;
    if (trk_plane_stack_of(detector, &stack))
        print_line("planes", "across (%.4g, %.4g, %.4g), from %g to %g mm past the beam's position", stack.axes[2][0],
                   stack.axes[2][1], stack.axes[2][2], stack.first, stack.last);
    print_line("dead", "%u modules, %u cells", dead, detector->dead_cell_count);
    print_line("material", "in %u modules and %u surfaces", with_material, detector->material_count);
    print_field(&detector->field);
    const trk_beam_spot *beam = &detector->beam;
    print_line("beam spot", "(%g, %g, %g) mm, sigma (%g, %g, %g) mm, slope (%g, %g)", beam->position[0],
               beam->position[1], beam->position[2], beam->sigma[0], beam->sigma[1], beam->sigma[2], beam->slope[0],
               beam->slope[1]);
}

static trk_status describe_events_file(const char *path, trk_error *error)
{
    events_reader *reader;
    TRK_TRY(events_open(path, &reader, error));
    trk_detector detector;
    const trk_status status = events_read_detector(reader, &detector, error);
    if (status == TRK_OK) {
        print_events(reader);
        print_detector(&detector);
        trk_detector_free(&detector);
    }
    events_close(reader);
    return status;
}

static void print_tracks(const tracks_summary *summary)
{
    const tracks_header *header = &summary->header;
    print_line("format", TRACKS_FORMAT);
    print_line("complete", summary->extent.complete ? "yes" : "no: finish its run with --resume");
    print_line("events", "%" PRIu64, summary->extent.events);
    for (int status = 1; status < SUMMARY_STATUSES; status++)
        if (summary->events_by_status[status] > 0)
            print_line("marked", "%" PRIu64 ": %s", summary->events_by_status[status],
                       trk_event_status_meaning(status));
    diagnosis_print_bounds(summary, "limited       ");
    print_line("tracks", "%" PRIu64, summary->tracks);
    if (header->requests & TRK_OMIT_HITS)
        print_line("hits", "left out by --omit hits");
    else
        print_line("hits", "%" PRIu64, summary->hits);
    if (summary->has_vertices)
        print_line("vertices", "%" PRIu64, summary->vertices);
    if (!header->version)
        return;
    print_line("parameters", "%s", tracks_word_reference(&header->reference).text);
    print_line("modules", "%" PRIu64, header->module_count);
    print_line("made by", "trkmpi %s, up to the stage %s", header->version, header->last_stage);
    for (uint64_t i = 0; i < header->input_count && i < MAX_LISTED_INPUTS; i++)
        print_line("input", "%s", header->paths[i]);
    if (header->input_count > MAX_LISTED_INPUTS)
        print_line("input", "and %" PRIu64 " more", header->input_count - MAX_LISTED_INPUTS);
}

/* The sums count from each input's own beam spot, so they can be placed only if that is the same for all. */
static void print_measured_beam(const tracks_summary *summary)
{
    const tracks_header *header = &summary->header;
    if (summary->vertices == 0 || header->input_count == 0)
        return;
    trk_measured_beam beam;
    if (!trk_beam_from_vertices(summary->tally.sums, &beam)) {
        print_line("beam spot", "not measured: that takes three precise vertices");
        return;
    }
    for (uint64_t input = 1; input < header->input_count; input++)
        if (!tracks_header_same_beam(header, 0, input)) {
            print_line("beam spot", "not measured: the inputs declare different ones");
            return;
        }
    const float *declared = header->inputs[0].beam_position;
    const trk_beam_spot *spot = &beam.spot;
    print_line("beam spot",
               "\"beam\": {\"position\": [%.4f, %.4f, %.2f], \"sigma\": [%.4f, %.4f, %.2f], \"slope\": [%.6f, %.6f]}",
               declared[0] + spot->position[0], declared[1] + spot->position[1], declared[2] + spot->position[2],
               spot->sigma[0], spot->sigma[1], spot->sigma[2], spot->slope[0], spot->slope[1]);
    print_line("", "from %" PRId64 " vertices, with errors of (%.4f, %.4f, %.2f) mm and (%.6f, %.6f) in the slope",
               summary->tally.sums[RUN_beam_vertices], beam.position_error[0], beam.position_error[1],
               beam.position_error[2], beam.slope_error[0], beam.slope_error[1]);
    if (!beam.is_resolved[0] || !beam.is_resolved[1])
        print_line("", "the vertices do not resolve its width in %s, so that sigma is an upper limit",
                   beam.is_resolved[0]   ? "y"
                   : beam.is_resolved[1] ? "x"
                                         : "x and y");
    trk_beam_offset offset;
    if (trk_beam_from_tracks(summary->tally.sums, &offset) && offset.z_rms > TRK_WIDEST_Z_RMS)
        print_line("", "the search may have covered only a part of it along z: declare this one, and measure again");
}

static trk_status describe(const char *path, trk_error *error)
{
    bool is_tracks;
    TRK_TRY(file_is_tracks(path, &is_tracks, error));
    if (!is_tracks)
        return describe_events_file(path, error);
    tracks_summary summary;
    const trk_status status = tracks_summarise(path, &summary, error);
    if (status == TRK_OK) {
        print_tracks(&summary);
        print_measured_beam(&summary);
        trk_tally_warn(&summary.tally, stdout, "warning       ");
        diagnosis_print_tables(&summary.tally);
    }
    tracks_header_free(&summary.header);
    return status;
}

trk_status command_info(int argc, char **argv, trk_error *error)
{
    const option options[] = {{0}};
    const command_syntax syntax = {"info FILE.h5", "Says what an events file or a tracks file holds.", options, 1, 1};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    const trk_status status = ranks_self(MPI_COMM_WORLD) == 0 ? describe(files.items[0], error) : TRK_OK;
    return ranks_agree(MPI_COMM_WORLD, status, error);
}
