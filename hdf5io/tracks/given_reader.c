#include "hdf5io/tracks/given_reader.h"

#include "hdf5io/h5/read.h"
#include "hdf5io/tracks/header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Beside the tracks' own columns, those that name their events and are handed on. */
#define COLUMNS(X)                            \
    X(id, "events/id", uint64_t, 1)           \
    X(status, "events/status", uint32_t, 1)   \
    X(limited, "events/limited", uint32_t, 1) \
    TRK_GIVEN_COLUMNS(X)

typedef struct {
    h5_dataset dataset; /* closed if the file lacks it */
    const char *path;
    hid_t type;
    size_t width;
    void *values; /* the rows last read */
} given_column;

struct given_reader {
    char *path;
    hid_t file;
    given_origin origin;
    uint64_t tracks;
#define X(member, path, type, width) given_column member;
    COLUMNS(X)
#undef X
};

static trk_status open_column(const given_reader *reader, given_column *column, uint64_t rows, trk_error *error)
{
    return h5_dataset_open(reader->file, column->path, rows, column->width, &column->dataset, error);
}

static bool has(const given_reader *reader, const given_column *column)
{
    return tracks_has_dataset(reader->file, column->path);
}

static trk_status open_optional(const given_reader *reader, given_column *column, uint64_t rows, trk_error *error)
{
    return has(reader, column) ? open_column(reader, column, rows, error) : TRK_OK;
}

static trk_status open_events(given_reader *reader, trk_error *error)
{
    given_origin *origin = &reader->origin;
    TRK_TRY(open_column(reader, &reader->id, H5_ANY_ROWS, error));
    const uint64_t events = origin->events = reader->id.dataset.rows;
    TRK_TRY(open_column(reader, &reader->offset, events + 1, error));
    TRK_TRY(open_optional(reader, &reader->status, events, error));
    TRK_TRY(open_optional(reader, &reader->limited, events, error));
    if (events > 0 && h5_exists(reader->file, "/events/entry"))
        TRK_TRY(h5_read_row(reader->file, "/events/entry", events, 0, &origin->first_entry, error));
    if (events == 0 || !h5_exists(reader->file, "/events/input"))
        return TRK_OK;
    TRK_TRY(h5_read_row(reader->file, "/events/input", events, 0, &origin->first_input, error));
    return h5_read_row(reader->file, "/events/input", events, events - 1, &origin->last_input, error);
}

static trk_status open_tracks(given_reader *reader, trk_error *error)
{
    uint64_t tracks;
    TRK_TRY(tracks_count(reader->file, &tracks, error));
    reader->tracks = tracks;
    reader->origin.has_parameters = !tracks_are_hit_lists(reader->file);
    if (reader->origin.has_parameters) {
        TRK_TRY(open_column(reader, &reader->parameters, tracks, error));
        TRK_TRY(open_column(reader, &reader->covariance, tracks, error));
    }
    reader->origin.local_form = has(reader, &reader->alpha) || has(reader, &reader->x);
    if (reader->origin.local_form) {
        TRK_TRY(open_column(reader, &reader->alpha, tracks, error));
        TRK_TRY(open_column(reader, &reader->x, tracks, error));
    }
    TRK_TRY(open_optional(reader, &reader->holes, tracks, error));
    TRK_TRY(open_optional(reader, &reader->pass, tracks, error));
    TRK_TRY(h5_check_offset_ends(&reader->offset.dataset, tracks, error));
    reader->origin.has_hits = has(reader, &reader->hit_offset);
    if (!reader->origin.has_hits)
        return TRK_OK;
    TRK_TRY(open_optional(reader, &reader->later_hits, tracks, error));
    TRK_TRY(open_column(reader, &reader->hit_offset, tracks + 1, error));
    TRK_TRY(open_column(reader, &reader->hit_measurement, H5_ANY_ROWS, error));
    const uint64_t hits = reader->hit_measurement.dataset.rows;
    TRK_TRY(open_optional(reader, &reader->hit_module, hits, error));
    TRK_TRY(open_optional(reader, &reader->hit_local, hits, error));
    return h5_check_offset_ends(&reader->hit_offset.dataset, hits, error);
}

static trk_status open_file(given_reader *reader, trk_error *error)
{
#define X(member, where, number, numbers) \
    reader->member = (given_column){.path = "/" where, .type = H5_TYPE(number), .width = (numbers)};
    COLUMNS(X)
#undef X
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(tracks_check_finished(reader->file, true, error));
    TRK_TRY(tracks_read_reference(reader->file, &reader->origin.reference, error));
    TRK_TRY(open_events(reader, error));
    TRK_TRY(open_tracks(reader, error));
#define X(member, path, type, width) h5_sources_add_age(&reader->member.dataset.sources, &reader->origin.age);
    COLUMNS(X)
#undef X
    TRK_TRY(tracks_read_configuration(reader->file, &reader->origin.configuration, error));
    return tracks_read_detector_file(reader->file, &reader->origin.detector, error);
}

trk_status given_open(const char *path, given_reader **reader, trk_error *error)
{
    given_reader *opened = calloc(1, sizeof *opened);
    if (opened)
        opened->path = strdup(path);
    const trk_status status = opened && opened->path ? open_file(opened, error) : trk_fail(error, "out of memory");
    if (status != TRK_OK) {
        trk_error_prefix(error, "%s", path);
        given_close(opened);
        opened = NULL;
    }
    *reader = opened;
    return status;
}

void given_close(given_reader *reader)
{
    if (!reader)
        return;
#define X(member, path, type, width)           \
    h5_dataset_close(&reader->member.dataset); \
    free(reader->member.values);
    COLUMNS(X)
#undef X
    if (reader->file > 0)
        H5Fclose(reader->file);
    free(reader->origin.configuration);
    free(reader->origin.detector);
    free(reader->path);
    free(reader);
}

const given_origin *given_get_origin(const given_reader *reader)
{
    return &reader->origin;
}

static trk_status read_rows(given_column *column, uint64_t first, uint64_t rows, trk_error *error)
{
    if (column->dataset.id <= 0)
        return TRK_OK;
    void *values = reallocarray(column->values, rows + 1, column->width * H5Tget_size(column->type));
    if (!values)
        return trk_fail(error, "out of memory for %s", column->path);
    column->values = values;
    return rows > 0 ? h5_dataset_read(&column->dataset, column->type, first, rows, values, error) : TRK_OK;
}

typedef struct {
    uint64_t first, count;
} row_span;

/* Makes the offsets that were read count from 0, and gives the span of those `rows` that they own. */
static trk_status rebase(given_column *column, uint64_t owners, uint64_t rows, const char *what, uint64_t limit,
                         row_span *span, trk_error *error)
{
    uint64_t *offsets = column->values;
    TRK_TRY(h5_check_offsets(column->path, offsets, owners, rows, error));
    for (uint64_t i = 0; i < owners; i++)
        if (offsets[i + 1] - offsets[i] > limit)
            return trk_fail(error, "%s gives one row %" PRIu64 " %s, but the limit is %" PRIu64, column->path,
                            offsets[i + 1] - offsets[i], what, limit);
    *span = (row_span){offsets[0], offsets[owners] - offsets[0]};
    for (uint64_t i = 0; i <= owners; i++)
        offsets[i] -= span->first;
    return TRK_OK;
}

static trk_status read_events(given_reader *reader, uint64_t first, uint32_t count, const uint64_t *wanted_ids,
                              trk_error *error)
{
    TRK_TRY(read_rows(&reader->id, first, count, error));
    const uint64_t *ids = reader->id.values;
    for (uint32_t i = 0; i < count; i++)
        if (ids[i] != wanted_ids[i])
            return trk_fail(
                error, "/events/id: row %" PRIu64 " is event %" PRIu64 ", where the events file has event %" PRIu64,
                first + i, ids[i], wanted_ids[i]);
    TRK_TRY(read_rows(&reader->status, first, count, error));
    TRK_TRY(read_rows(&reader->limited, first, count, error));
    return read_rows(&reader->offset, first, count + 1, error);
}

static trk_status read_tracks(given_reader *reader, uint32_t events, trk_error *error)
{
    row_span span;
    TRK_TRY(rebase(&reader->offset, events, reader->tracks, "tracks", TRK_MAX_EVENT_GIVEN_TRACKS, &span, error));
#define X(member, path, type, width) TRK_TRY(read_rows(&reader->member, span.first, span.count, error));
    TRK_GIVEN_TRACK_COLUMNS(X)
    if (!reader->origin.has_hits)
        return TRK_OK;
    TRK_TRY(read_rows(&reader->hit_offset, span.first, span.count + 1, error));
    const uint64_t hits = reader->hit_measurement.dataset.rows;
    TRK_TRY(rebase(&reader->hit_offset, span.count, hits, "hits", TRK_MAX_GIVEN_HITS, &span, error));
    TRK_GIVEN_HIT_COLUMNS(X)
#undef X
    return TRK_OK;
}

trk_status given_read(given_reader *reader, uint64_t first, uint32_t count, const uint64_t *ids, given_events *events,
                      trk_error *error)
{
    trk_status status = read_events(reader, first, count, ids, error);
    if (status == TRK_OK)
        status = read_tracks(reader, count, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s", reader->path);
    *events = (given_events){.status = reader->status.values, .limited = reader->limited.values};
#define X(member, path, type, width) events->tracks.member = reader->member.values;
    TRK_GIVEN_COLUMNS(X)
#undef X
    return status;
}
