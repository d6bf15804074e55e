#include "hdf5io/file_summary.h"

#include "hdf5io/h5/read.h"
#include "hdf5io/tracks/tally.h"

#include <stdlib.h>
#include <string.h>

trk_status file_is_tracks(const char *path, bool *is_tracks, trk_error *error)
{
    hid_t file;
    if (h5_open(path, &file, error) != TRK_OK) {
        trk_error_prefix(error, "%s", path);
        return TRK_FAILED;
    }
    char *format = NULL;
    *is_tracks = h5_read_text(file, "/", "format", &format, error) == TRK_OK && strcmp(format, TRACKS_FORMAT) == 0;
    free(format);
    H5Fclose(file);
    return TRK_OK;
}

static void count_status(tracks_summary *summary, uint32_t status)
{
    summary->events_by_status[status < SUMMARY_STATUSES ? status : SUMMARY_STATUSES - 1]++;
}

static void count_bounds(tracks_summary *summary, uint32_t limited)
{
    for (int bit = 0; bit < TRK_BOUND_COUNT; bit++)
        summary->events_by_bound[bit] += limited >> bit & 1;
}

static trk_status count_events(hid_t file, const char *path, void (*count)(tracks_summary *, uint32_t),
                               tracks_summary *summary, trk_error *error)
{
    enum { BLOCK = 4096 };
    uint32_t block[BLOCK];
    h5_dataset column;
    TRK_TRY(h5_dataset_open(file, path, summary->extent.events, 1, &column, error));
    trk_status status = TRK_OK;
    for (uint64_t first = 0; first < column.rows && status == TRK_OK; first += BLOCK) {
        const uint64_t rows = column.rows - first < BLOCK ? column.rows - first : BLOCK;
        status = h5_dataset_read(&column, H5_TYPE(uint32_t), first, rows, block, error);
        for (uint64_t i = 0; i < rows && status == TRK_OK; i++)
            count(summary, block[i]);
    }
    h5_dataset_close(&column);
    return status;
}

static trk_status count_rows(hid_t file, tracks_summary *summary, trk_error *error)
{
    uint64_t complete;
    TRK_TRY(tracks_read_complete(file, &complete, error));
    summary->extent.complete = complete == 1;
    TRK_TRY(h5_count_rows(file, "/events/id", UINT32_MAX, &summary->extent.events, error));
    TRK_TRY(tracks_count(file, &summary->tracks, error));
    if (h5_exists(file, "/hits/measurement"))
        TRK_TRY(h5_count_rows(file, "/hits/measurement", UINT64_MAX, &summary->hits, error));
    summary->has_vertices = tracks_has_dataset(file, "/vertices/position");
    if (summary->has_vertices)
        TRK_TRY(h5_count_rows(file, "/vertices/position", UINT64_MAX, &summary->vertices, error));
    if (h5_exists(file, "/events/status"))
        TRK_TRY(count_events(file, "/events/status", count_status, summary, error));
    if (h5_exists(file, "/events/limited"))
        TRK_TRY(count_events(file, "/events/limited", count_bounds, summary, error));
    return tracks_tally_add(file, &summary->tally, error);
}

trk_status tracks_summarise(const char *path, tracks_summary *summary, trk_error *error)
{
    *summary = (tracks_summary){0};
    hid_t file;
    trk_status status = h5_open(path, &file, error);
    bool is_ours = false;
    if (status == TRK_OK) {
        status = count_rows(file, summary, error);
        is_ours = h5_has_attribute(file, "/", "program_version");
        H5Fclose(file);
    }
    if (status != TRK_OK) {
        trk_error_prefix(error, "%s", path);
        return status;
    }
    return is_ours ? tracks_header_read(path, &summary->header, &summary->extent, error) : TRK_OK;
}
