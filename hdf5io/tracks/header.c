#include "hdf5io/tracks/header.h"

#include "hdf5io/h5/read.h"
#include "hdf5io/h5/write.h"
#include "hdf5io/tracks/tally.h"
#include "model/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_INPUTS = 1 << 22 };

record_layout tracks_input_layout(void)
{
    return (record_layout){"/inputs",
                           sizeof(tracks_input),
                           {RECORD_MEMBER(tracks_input, float, beam_position, 3, true),
                            RECORD_MEMBER(tracks_input, uint64_t, events, 1, false),
                            RECORD_MEMBER(tracks_input, uint64_t, fingerprint, 3, false),
                            RECORD_MEMBER(tracks_input, uint64_t, events_checksum, 1, false),
                            RECORD_MEMBER(tracks_input, uint64_t, age, 2, false)}};
}

/* Leaves the array as it is when memory runs out, and says so in `ok`. */
static void *extended(void *array, size_t had, size_t more, size_t size, bool *ok)
{
    char *moved = realloc(array, (had + more + 1) * size);
    *ok = *ok && moved;
    if (moved)
        memset(moved + had * size, 0, more * size);
    return moved ? moved : array;
}

trk_status tracks_header_grow(tracks_header *header, uint64_t inputs, trk_error *error)
{
    const size_t had = header->input_count;
    bool ok = true;
    header->paths = extended(header->paths, had, inputs, sizeof *header->paths, &ok);
    header->inputs = extended(header->inputs, had, inputs, sizeof *header->inputs, &ok);
    if (!ok)
        return trk_fail(error, "out of host memory");
    header->input_count += inputs;
    return TRK_OK;
}

uint64_t tracks_header_events_before(const tracks_header *header, uint64_t input)
{
    uint64_t events = 0;
    for (uint64_t i = 0; i < MIN(input, header->input_count); i++)
        events += header->inputs[i].events;
    return events;
}

bool tracks_header_same_beam(const tracks_header *header, uint64_t input, uint64_t other)
{
    const float *a = header->inputs[input].beam_position, *b = header->inputs[other].beam_position;
    return a[0] == b[0] && a[1] == b[1] && a[2] == b[2];
}

void tracks_header_free(tracks_header *header)
{
    for (uint64_t i = 0; i < header->input_count; i++)
        free(header->paths[i]);
    free(header->paths);
    free(header->inputs);
    free(header->detector);
    free(header->given);
    free(header->geometry_id);
    free(header->version);
    free(header->configuration);
    free(header->last_stage);
    *header = (tracks_header){0};
}

/* Strings of one fixed length are the only kind that parallel HDF5 writes. */
static trk_status write_strings(MPI_Comm ranks, hid_t file, const char *path, char *const *strings, uint64_t count,
                                trk_error *error)
{
    size_t width = 1;
    for (uint64_t i = 0; i < count; i++)
        width = MAX(width, strlen(strings[i]) + 1);
    char *packed = calloc(count + 1, width);
    trk_status status = h5_agree(ranks, packed ? TRK_OK : trk_fail(error, "out of host memory"), error);
    if (packed && status == TRK_OK) {
        for (uint64_t i = 0; i < count; i++)
            memcpy(packed + i * width, strings[i], strlen(strings[i]) + 1);
        const hid_t type = H5Tcopy(H5T_C_S1);
        H5Tset_size(type, width);
        H5Tset_cset(type, H5T_CSET_UTF8);
        status = h5_agree(ranks, h5_write_all(ranks, file, path, type, 1, &(hsize_t){count}, packed, error), error);
        H5Tclose(type);
    }
    free(packed);
    return status;
}

static trk_status write_attributes(hid_t file, const tracks_header *header, trk_error *error)
{
    TRK_TRY(tracks_write_reference(file, &header->reference, error));
    TRK_TRY(h5_write_text(file, "/", "program_version", header->version, error));
    TRK_TRY(h5_write_text(file, "/", "last_stage", header->last_stage, error));
    TRK_TRY(h5_write_attribute(file, "/", "optional_tables", H5T_NATIVE_UINT64, 1, &header->requests, error));
    TRK_TRY(h5_write_attribute(file, "/", "event_range", H5T_NATIVE_UINT64, 2, header->range, error));
    TRK_TRY(h5_write_attribute(file, "/", "job_range", H5T_NATIVE_UINT64, 2, header->job_range, error));
    if (header->detector)
        TRK_TRY(h5_write_text(file, "/", "detector_file", header->detector, error));
    if (header->given)
        TRK_TRY(h5_write_text(file, "/", "given_file", header->given, error));
    if (header->was_seeded)
        TRK_TRY(h5_write_text(file, "/", "given_as", "seeds", error));
    return h5_write_attribute(file, "/detector", "checksum", H5T_NATIVE_UINT64, 1, &header->geometry_checksum, error);
}

trk_status tracks_header_write(MPI_Comm ranks, hid_t file, const tracks_header *header, trk_error *error)
{
    const uint64_t inputs = header->input_count;
    TRK_TRY(h5_agree(ranks, write_attributes(file, header, error), error));
    TRK_TRY(write_strings(ranks, file, "/configuration", &header->configuration, 1, error));
    TRK_TRY(h5_write_table(ranks, file, "/detector/modules/geometry_id", H5T_NATIVE_UINT64, header->module_count, 1,
                           header->geometry_id, error));
    TRK_TRY(write_strings(ranks, file, "/inputs/path", header->paths, inputs, error));
    const record_layout layout = tracks_input_layout();
    return records_write(ranks, file, &layout, header->inputs, inputs, error);
}

static trk_status read_strings(hid_t file, const char *path, char **strings, uint64_t count, trk_error *error)
{
    const hid_t dataset = H5Dopen2(file, path, H5P_DEFAULT);
    const hid_t type = H5Dget_type(dataset);
    const hid_t space = H5Dget_space(dataset);
    const size_t width = H5Tget_size(type);
    bool ok = H5Tget_class(type) == H5T_STRING && H5Tis_variable_str(type) == 0 &&
              H5Sget_simple_extent_npoints(space) == (hssize_t)count;
    char *packed = ok ? calloc(count + 1, width) : NULL;
    ok = packed && H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, packed) >= 0;
    for (uint64_t i = 0; ok && i < count; i++) {
        strings[i] = strndup(packed + i * width, width);
        ok = strings[i];
    }
    free(packed);
    H5Sclose(space);
    H5Tclose(type);
    H5Dclose(dataset);
    return ok ? TRK_OK : trk_fail(error, "%s is missing, or not %" PRIu64 " strings of a fixed length", path, count);
}

static trk_status read_inputs(hid_t file, tracks_header *header, trk_error *error)
{
    uint64_t inputs = 0;
    TRK_TRY(h5_count_rows(file, "/inputs/events", MAX_INPUTS, &inputs, error));
    TRK_TRY(tracks_header_grow(header, inputs, error));
    TRK_TRY(read_strings(file, "/inputs/path", header->paths, inputs, error));
    const record_layout layout = tracks_input_layout();
    return records_read_all(file, &layout, inputs, header->inputs, error);
}

/* Version 0.1.0 did not note what --part divided, so it is taken to be all the events. */
static trk_status read_job_range(hid_t file, tracks_header *header, trk_error *error)
{
    if (h5_has_attribute(file, "/", "job_range"))
        return h5_read_attribute(file, "/", "job_range", H5T_NATIVE_UINT64, 2, header->job_range, error);
    header->job_range[1] = tracks_header_events_before(header, header->input_count);
    return TRK_OK;
}

static trk_status read_first_event(hid_t file, const tracks_header *header, tracks_extent *extent, trk_error *error)
{
    uint64_t input = 0;
    TRK_TRY(h5_read_row(file, "/events/input", extent->events, 0, &input, error));
    TRK_TRY(h5_read_row(file, "/events/entry", extent->events, 0, &extent->first_event, error));
    extent->first_event += tracks_header_events_before(header, input);
    return TRK_OK;
}

static trk_status read_optional_text(hid_t file, const char *name, char **text, trk_error *error)
{
    *text = NULL;
    return h5_has_attribute(file, "/", name) ? h5_read_text(file, "/", name, text, error) : TRK_OK;
}

static bool is_of_first_release(hid_t file)
{
    char *version;
    read_optional_text(file, "program_version", &version, &(trk_error){""});
    const bool is_first = version && strcmp(version, "0.1.0") == 0;
    free(version);
    return is_first;
}

/* Of the columns that a file may lack, that release had only the pass. */
bool tracks_has_dataset(hid_t file, const char *path)
{
    bool is_newer = false;
    FOR_RESULT_COLUMNS (column)
        if (column->if_absent != TRK_ABSENT_REFUSED && column != &trk_result_columns[TRK_RESULT_tracks_pass])
            is_newer |= strcmp(trk_public_path(column), path + (path[0] == '/')) == 0;
    return h5_exists(file, path) && !(is_newer && is_of_first_release(file));
}

trk_status tracks_read_detector_file(hid_t file, char **path, trk_error *error)
{
    return read_optional_text(file, "detector_file", path, error);
}

trk_status tracks_read_configuration(hid_t file, char **configuration, trk_error *error)
{
    *configuration = NULL;
    return h5_exists(file, "/configuration") ? read_strings(file, "/configuration", configuration, 1, error) : TRK_OK;
}

trk_status tracks_read_complete(hid_t file, uint64_t *complete, trk_error *error)
{
    TRK_TRY(tracks_read_reference(file, &(trk_reference){0}, error));
    *complete = 1;
    if (!h5_has_attribute(file, "/", "complete"))
        return TRK_OK;
    return h5_read_attribute(file, "/", "complete", H5T_NATIVE_UINT64, 1, complete, error);
}

static bool stops_before_fit(const char *last_stage)
{
    for (trk_stage stage = TRK_FIRST_STAGE; stage < TRK_STAGE_fit; stage++)
        if (strcmp(last_stage, trk_stage_name(stage)) == 0)
            return true;
    return false;
}

trk_status tracks_read_requests(hid_t file, uint64_t *requests, trk_error *error)
{
    *requests = 0;
    if (!h5_has_attribute(file, "/", "optional_tables"))
        return TRK_OK;
    return h5_read_attribute(file, "/", "optional_tables", H5T_NATIVE_UINT64, 1, requests, error);
}

bool tracks_are_hit_lists(hid_t file)
{
    return !h5_has_attribute(file, "/", "program_version") && !h5_exists(file, "/tracks/parameters") &&
           !h5_exists(file, "/tracks/covariance");
}

trk_status tracks_count(hid_t file, uint64_t *tracks, trk_error *error)
{
    if (!tracks_are_hit_lists(file))
        return h5_count_rows(file, "/tracks/parameters", UINT64_MAX, tracks, error);
    if (!h5_exists(file, "/tracks/hit_offset"))
        return trk_fail(error, "has neither /tracks/parameters nor /tracks/hit_offset");
    TRK_TRY(h5_count_rows(file, "/tracks/hit_offset", UINT64_MAX, tracks, error));
    return (*tracks)-- > 0 ? TRK_OK : trk_fail(error, "/tracks/hit_offset is empty, but must begin with 0");
}

trk_status tracks_check_finished(hid_t file, bool needs_tracks, trk_error *error)
{
    uint64_t complete, requests;
    TRK_TRY(tracks_read_complete(file, &complete, error));
    if (!complete)
        return trk_fail(error, "incomplete: not every event was written; finish its run with --resume");
    TRK_TRY(tracks_read_requests(file, &requests, error));
    if (needs_tracks && requests & TRK_OMIT_HITS)
        return trk_fail(error, "has no hits, as it was made with --omit hits; run again without that");
    char *stage;
    trk_status status = read_optional_text(file, "last_stage", &stage, error);
    if (needs_tracks && stage && stops_before_fit(stage))
        status =
            trk_fail(error, "has no tracks, as it was made with --stop-after %.40s; run again without that", stage);
    free(stage);
    return status;
}

static trk_status read_geometry(hid_t file, tracks_header *header, trk_error *error)
{
    static const char path[] = "/detector/modules/geometry_id";
    TRK_TRY(h5_count_rows(file, path, TRK_MAX_MODULES, &header->module_count, error));
    header->geometry_id = calloc(header->module_count + 1, sizeof *header->geometry_id);
    if (!header->geometry_id)
        return trk_fail(error, "out of host memory");
    TRK_TRY(h5_read_all(file, path, H5T_NATIVE_UINT64, header->module_count, 1, header->geometry_id, error));
    return h5_read_attribute(file, "/detector", "checksum", H5T_NATIVE_UINT64, 1, &header->geometry_checksum, error);
}

static trk_status read_header(hid_t file, tracks_header *header, tracks_extent *extent, trk_error *error)
{
    TRK_TRY(tracks_read_reference(file, &header->reference, error));
    if (!h5_has_attribute(file, "/", "program_version"))
        return trk_fail(error, "has given tracks, and is not the output of a run: / lacks the attribute "
                               "`program_version`");
    uint64_t complete = 0;
    TRK_TRY(h5_read_attribute(file, "/", "complete", H5T_NATIVE_UINT64, 1, &complete, error));
    extent->complete = complete == 1;
    TRK_TRY(h5_count_rows(file, "/events/id", UINT64_MAX, &extent->events, error));
    TRK_TRY(h5_read_text(file, "/", "program_version", &header->version, error));
    TRK_TRY(h5_read_text(file, "/", "last_stage", &header->last_stage, error));
    TRK_TRY(h5_read_attribute(file, "/", "optional_tables", H5T_NATIVE_UINT64, 1, &header->requests, error));
    TRK_TRY(h5_read_attribute(file, "/", "event_range", H5T_NATIVE_UINT64, 2, header->range, error));
    TRK_TRY(read_strings(file, "/configuration", &header->configuration, 1, error));
    header->lacks_tally = !tracks_has_tally(file);
    FOR_RESULT_COLUMNS (column)
        header->lacks_column[column - trk_result_columns] = column->if_absent != TRK_ABSENT_REFUSED &&
                                                            trk_is_requested(column, (unsigned)header->requests) &&
                                                            !tracks_has_dataset(file, trk_public_path(column));
    TRK_TRY(read_geometry(file, header, error));
    TRK_TRY(tracks_read_detector_file(file, &header->detector, error));
    TRK_TRY(read_optional_text(file, "given_file", &header->given, error));
    header->was_seeded = h5_has_attribute(file, "/", "given_as");
    TRK_TRY(read_inputs(file, header, error));
    TRK_TRY(read_job_range(file, header, error));
    return extent->events > 0 ? read_first_event(file, header, extent, error) : TRK_OK;
}

trk_status tracks_header_read(const char *path, tracks_header *header, tracks_extent *extent, trk_error *error)
{
    *header = (tracks_header){0};
    hid_t file = H5I_INVALID_HID;
    trk_status status = h5_open(path, &file, error);
    if (status == TRK_OK) {
        status = read_header(file, header, extent, error);
        H5Fclose(file);
    }
    return trk_error_in(path, status, error);
}

/* The configuration has one option a line. */
static trk_status refuse_configuration(const char *saved, const char *wanted, trk_error *error)
{
    size_t line = 0;
    for (size_t i = 0; saved[i] == wanted[i]; i++)
        if (saved[i] == '\n')
            line = i + 1;
    saved += line + strspn(saved + line, " ");
    wanted += line + strspn(wanted + line, " ");
    return trk_misuse(error, "was made with another configuration: it has `%.*s` in place of `%.*s`",
                      (int)strcspn(saved, ",\n"), saved, (int)strcspn(wanted, ",\n"), wanted);
}

trk_status tracks_header_same_method(const tracks_header *saved, const tracks_header *wanted, trk_error *error)
{
    if (strcmp(saved->version, wanted->version) != 0)
        return trk_misuse(error, "was made by trkmpi %s, not %s", saved->version, wanted->version);
    if (saved->geometry_checksum != wanted->geometry_checksum || saved->module_count != wanted->module_count)
        return trk_misuse(error, "was made from an input with another geometry");
    if (strcmp(saved->configuration, wanted->configuration) != 0)
        return refuse_configuration(saved->configuration, wanted->configuration, error);
    if (!tracks_same_reference(&saved->reference, &wanted->reference))
        return trk_misuse(error, "has its tracks %s, not %s", tracks_word_reference(&saved->reference).text,
                          tracks_word_reference(&wanted->reference).text);
    if (!saved->given != !wanted->given)
        return trk_misuse(error, "has tracks that were %s", saved->given ? "given, not found" : "found, not given");
    if (saved->was_seeded != wanted->was_seeded)
        return trk_misuse(error, "was %smade by follow", saved->was_seeded ? "" : "not ");
    if ((saved->requests ^ wanted->requests) & TRK_WRITE_CLUSTERS)
        return trk_misuse(error, "was %smade by pack --clusters", saved->requests & TRK_WRITE_CLUSTERS ? "" : "not ");
    if ((saved->requests ^ wanted->requests) & TRK_OMIT_HITS)
        return trk_misuse(error, "was made %s --omit hits", saved->requests & TRK_OMIT_HITS ? "with" : "without");
    if (saved->requests != wanted->requests)
        return trk_misuse(error, "was made with another --write");
    if (strcmp(saved->last_stage, wanted->last_stage) != 0)
        return trk_misuse(error, "was made with --stop-after %s, not %s", saved->last_stage, wanted->last_stage);
    for (int c = 0; c < TRK_RESULT_COLUMN_COUNT; c++)
        if (saved->lacks_column[c] != wanted->lacks_column[c])
            return trk_misuse(error, "%s /%s", saved->lacks_column[c] ? "lacks" : "also has",
                              trk_public_path(&trk_result_columns[c]));
    if (saved->lacks_tally != wanted->lacks_tally)
        return trk_misuse(error, "%s the tally in /passes, /layers and /sums",
                          saved->lacks_tally ? "lacks" : "also has");
    return TRK_OK;
}

static bool is_same_age(h5_age a, h5_age b)
{
    return a.checksum == b.checksum && (a.nanoseconds == b.nanoseconds || a.nanoseconds == 0 || b.nanoseconds == 0);
}

static trk_status same_inputs(const tracks_header *saved, const tracks_header *wanted, trk_error *error)
{
    if (saved->input_count != wanted->input_count)
        return trk_misuse(error, "was made from %" PRIu64 " inputs, not %" PRIu64, saved->input_count,
                          wanted->input_count);
    for (uint64_t i = 0; i < saved->input_count; i++) {
        const tracks_fingerprint then = saved->inputs[i].fingerprint, now = wanted->inputs[i].fingerprint;
        if (then.bytes != now.bytes || then.checksum != now.checksum)
            return trk_misuse(error, "was made from another input: %s is not the file that %s was", wanted->paths[i],
                              saved->paths[i]);
        if (then.modified != now.modified)
            return trk_misuse(error,
                              "was made from another input: %s has been modified since (if it was only copied, "
                              "`touch -d @%" PRIu64 "` restores its time)",
                              wanted->paths[i], then.modified);
        if (saved->inputs[i].events_checksum != wanted->inputs[i].events_checksum ||
            !is_same_age(saved->inputs[i].age, wanted->inputs[i].age))
            return trk_misuse(
                error, "was made from another input: %s%s, or a file that holds its data, has been modified since",
                wanted->paths[i], wanted->given ? " or the given tracks' file" : "");
    }
    return TRK_OK;
}

trk_status tracks_header_same_job(const tracks_header *saved, const tracks_header *wanted, trk_error *error)
{
    TRK_TRY(tracks_header_same_method(saved, wanted, error));
    TRK_TRY(same_inputs(saved, wanted, error));
    if (saved->range[0] != wanted->range[0] || saved->range[1] != wanted->range[1])
        return trk_misuse(error, "was made with --events %" PRIu64 ":%" PRIu64 ", not %" PRIu64 ":%" PRIu64,
                          saved->range[0], saved->range[1], wanted->range[0], wanted->range[1]);
    return TRK_OK;
}
