#include "hdf5io/events/alignment_group.h"

#include "hdf5io/draft.h"
#include "hdf5io/events/tables.h"
#include "hdf5io/h5/records.h"
#include "hdf5io/paths.h"

#include <stdlib.h>
#include <string.h>

#define GROUP "/alignment"
#define GROUP_FORMAT "trkmpi-alignment" /* tells it from a user's own group of that name */

static bool is_alignment(const char *path)
{
    hid_t file;
    trk_error ignored;
    if (h5_open(path, &file, &ignored) != TRK_OK)
        return false;
    char *format = NULL;
    uint64_t events = 0;
    const bool is = h5_read_text(file, GROUP, "format", &format, &ignored) == TRK_OK &&
                    strcmp(format, GROUP_FORMAT) == 0 && h5_count_rows(file, EVENT_IDS, 0, &events, &ignored) == TRK_OK;
    free(format);
    H5Fclose(file);
    return is;
}

trk_status alignment_file_check_target(const char *path, bool force, trk_error *error)
{
    TRK_TRY(draft_check_name(path, error));
    h5_quiet();
    if (paths_stamp(path).bytes > 0 && H5Fis_hdf5(path) != 0 && !is_alignment(path))
        return trk_misuse(error,
                          "%s exists and is no earlier output of align, so it is never replaced; the last argument "
                          "names the output",
                          path);
    TRK_TRY(draft_check_target(path, force, error));
    output_draft trial = {.lock = -1}; /* so that a long run does not end in a folder that cannot be written */
    const trk_status status = draft_open(MPI_COMM_SELF, path, &trial, error);
    draft_close(&trial);
    return status;
}

#define MEMBER(type, name, width) RECORD_MEMBER(trk_aligned, type, name, width, true)
#define RESIDUALS(name, member) ((record_member){name, H5_TYPE(double), 2, offsetof(trk_aligned, member), true})
#define OF_BOTH                                                                                          \
    MEMBER(uint64_t, hits, 1), MEMBER(uint8_t, is_aligned, 1), MEMBER(double, constants, TRK_CONSTANTS), \
        MEMBER(double, errors, TRK_CONSTANTS), RESIDUALS("mean_before", mean[TRK_BEFORE]),               \
        RESIDUALS("mean_after", mean[TRK_AFTER]), RESIDUALS("rms_before", rms[TRK_BEFORE]),              \
        RESIDUALS("rms_after", rms[TRK_AFTER])
#define OF_ROUND(type, name) RECORD_MEMBER(trk_alignment_round, type, name, 1, true)

static trk_status write_group(hid_t file, const trk_alignment *record, const char *configuration, trk_error *error)
{
    const record_layout modules = {
        GROUP "/modules",
        sizeof(trk_aligned),
        {OF_BOTH, MEMBER(double, in_layer, TRK_CONSTANTS), MEMBER(double, in_layer_errors, TRK_CONSTANTS)}};
    const record_layout layers = {GROUP "/layers", sizeof(trk_aligned), {OF_BOTH, MEMBER(uint32_t, label, 1)}};
    const record_layout rounds = {GROUP "/rounds",
                                  sizeof(trk_alignment_round),
                                  {OF_ROUND(double, window), OF_ROUND(uint64_t, events), OF_ROUND(uint64_t, tracks),
                                   OF_ROUND(double, step), OF_ROUND(uint8_t, modules)}};
    TRK_TRY(h5_write_text(file, GROUP, "format", GROUP_FORMAT, error));
    TRK_TRY(h5_write_text(file, GROUP, "configuration", configuration, error));
    TRK_TRY(h5_write_attribute(file, GROUP, "converged", H5_TYPE(uint8_t), 1, &record->has_converged, error));
    TRK_TRY(records_write(MPI_COMM_SELF, file, &modules, record->modules, record->module_count, error));
    TRK_TRY(records_write(MPI_COMM_SELF, file, &layers, record->layers, record->layer_count, error));
    return records_write(MPI_COMM_SELF, file, &rounds, record->rounds, record->round_count, error);
}

trk_status alignment_file_write(const char *path, bool force, const trk_detector *detector, const trk_alignment *record,
                                const char *configuration, trk_error *error)
{
    TRK_TRY(alignment_file_check_target(path, force, error));
    TRK_TRY(trk_error_in(path, trk_detector_check(detector, error), error));
    events_writer *writer = NULL;
    TRK_TRY(events_create(MPI_COMM_SELF, path, detector, (events_layout){.force = force}, &writer, error));
    if (trk_error_in(path, write_group(events_file_of(writer), record, configuration, error), error) == TRK_OK)
        return events_finish(writer, error);
    events_abandon(writer);
    return TRK_FAILED;
}
