#include "hdf5io/given_reader.h"

#include "hdf5io/h5_read.h"
#include "hdf5io/tracks_header.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* X(member, path, type, width), by table, with the dataset that sets the table's length first. */
#define EVENT_COLUMNS(X) X(id, "/events/id", uint64_t, 1) X(offset, "/events/track_offset", uint64_t, 1)
#define TRACK_COLUMNS(X)                           \
    X(parameters, "/tracks/parameters", float, 5)  \
    X(covariance, "/tracks/covariance", float, 15) \
    X(alpha, "/tracks/alpha", float, 1)            \
    X(x, "/tracks/x", float, 1)                    \
    X(holes, "/tracks/holes", uint8_t, 1)          \
    X(pass, "/tracks/pass", uint8_t, 1)            \
    X(hit_offset, "/tracks/hit_offset", uint64_t, 1)
#define HIT_COLUMNS(X) X(hit_measurement, "/hits/measurement", uint32_t, 1) X(hit_module, "/hits/module", uint32_t, 1)
#define COLUMNS(X) EVENT_COLUMNS(X) TRACK_COLUMNS(X) HIT_COLUMNS(X)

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
    uint64_t first_entry; /* the row in the events file of this file's first event */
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
    return h5_exists(reader->file, column->path);
}

static trk_status open_events(given_reader *reader, trk_error *error)
{
    TRK_TRY(open_column(reader, &reader->id, H5_ANY_ROWS, error));
    TRK_TRY(open_column(reader, &reader->offset, reader->id.dataset.rows + 1, error));
    if (!h5_exists(reader->file, "/events/entry") || reader->id.dataset.rows == 0)
        return TRK_OK;
    h5_dataset entry = {0};
    TRK_TRY(h5_dataset_open(reader->file, "/events/entry", reader->id.dataset.rows, 1, &entry, error));
    const trk_status status = h5_dataset_read(&entry, H5_TYPE(uint64_t), 0, 1, &reader->first_entry, error);
    h5_dataset_close(&entry);
    return status;
}

static trk_status open_tracks(given_reader *reader, trk_error *error)
{
    TRK_TRY(open_column(reader, &reader->parameters, H5_ANY_ROWS, error));
    const uint64_t tracks = reader->parameters.dataset.rows;
    TRK_TRY(open_column(reader, &reader->covariance, tracks, error));
    if (has(reader, &reader->alpha) || has(reader, &reader->x)) {
        TRK_TRY(open_column(reader, &reader->alpha, tracks, error));
        TRK_TRY(open_column(reader, &reader->x, tracks, error));
    }
    if (has(reader, &reader->holes))
        TRK_TRY(open_column(reader, &reader->holes, tracks, error));
    if (has(reader, &reader->pass))
        TRK_TRY(open_column(reader, &reader->pass, tracks, error));
    if (!has(reader, &reader->hit_offset))
        return TRK_OK;
    TRK_TRY(open_column(reader, &reader->hit_offset, tracks + 1, error));
    TRK_TRY(open_column(reader, &reader->hit_measurement, H5_ANY_ROWS, error));
    return open_column(reader, &reader->hit_module, reader->hit_measurement.dataset.rows, error);
}

static trk_status open_file(given_reader *reader, trk_error *error)
{
#define X(member, where, number, numbers) \
    reader->member = (given_column){.path = (where), .type = H5_TYPE(number), .width = (numbers)};
    COLUMNS(X)
#undef X
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(h5_check_format(reader->file, TRACKS_FORMAT, TRACKS_FORMAT_VERSION, error));
    uint64_t complete = 1;
    if (h5_has_attribute(reader->file, "/", "complete"))
        TRK_TRY(h5_read_attribute(reader->file, "/", "complete", H5_TYPE(uint64_t), 1, &complete, error));
    if (!complete)
        return trk_fail(error, "incomplete: not every event was written; finish its run with --resume");
    TRK_TRY(open_events(reader, error));
    return open_tracks(reader, error);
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
    free(reader->path);
    free(reader);
}

bool given_has_hits(const given_reader *reader)
{
    return reader->hit_offset.dataset.id > 0;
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

/* Makes the offsets that were read count from 0, and gives the rows of `owned` that they span. */
static trk_status rebase(given_column *column, uint64_t owners, const given_column *owned, uint64_t limit,
                         row_span *span, trk_error *error)
{
    uint64_t *offsets = column->values;
    for (uint64_t i = 0; i < owners; i++) {
        if (offsets[i + 1] < offsets[i])
            return trk_fail(error, "%s falls from %" PRIu64 " to %" PRIu64, column->path, offsets[i], offsets[i + 1]);
        if (offsets[i + 1] - offsets[i] > limit)
            return trk_fail(error, "%s gives one row %" PRIu64 " rows of %s, but the limit is %" PRIu64, column->path,
                            offsets[i + 1] - offsets[i], owned->path, limit);
    }
    if (offsets[owners] > owned->dataset.rows)
        return trk_fail(error, "%s reaches %" PRIu64 ", but %s has %" PRIu64 " rows", column->path, offsets[owners],
                        owned->path, owned->dataset.rows);
    *span = (row_span){offsets[0], offsets[owners] - offsets[0]};
    for (uint64_t i = 0; i <= owners; i++)
        offsets[i] -= span->first;
    return TRK_OK;
}

static trk_status read_events(given_reader *reader, const events_index *events, uint64_t first, uint32_t count,
                              trk_error *error)
{
    const uint64_t row = first - reader->first_entry, rows = reader->id.dataset.rows;
    if (first < reader->first_entry || row + count > rows)
        return trk_fail(
            error, "it has tracks for only %" PRIu64 " of the events; select them with --events %" PRIu64 ":%" PRIu64,
            rows, reader->first_entry, reader->first_entry + rows);
    TRK_TRY(read_rows(&reader->id, row, count, error));
    const uint64_t *ids = reader->id.values;
    for (uint32_t i = 0; i < count; i++)
        if (ids[i] != events->id[first + i])
            return trk_fail(
                error, "/events/id: row %" PRIu64 " is event %" PRIu64 ", where the events file has event %" PRIu64,
                row + i, ids[i], events->id[first + i]);
    return read_rows(&reader->offset, row, count + 1, error);
}

static trk_status read_tracks(given_reader *reader, uint32_t events, trk_error *error)
{
    row_span span;
    TRK_TRY(rebase(&reader->offset, events, &reader->parameters, TRK_MAX_EVENT_GIVEN_TRACKS, &span, error));
#define X(member, path, type, width) \
    TRK_TRY(read_rows(&reader->member, span.first, span.count + (&reader->member == &reader->hit_offset), error));
    TRACK_COLUMNS(X)
#undef X
    if (!given_has_hits(reader))
        return TRK_OK;
    TRK_TRY(rebase(&reader->hit_offset, span.count, &reader->hit_measurement, TRK_MAX_GIVEN_HITS, &span, error));
    TRK_TRY(read_rows(&reader->hit_measurement, span.first, span.count, error));
    return read_rows(&reader->hit_module, span.first, span.count, error);
}

trk_status given_read(given_reader *reader, const events_index *events, uint64_t first, uint32_t count,
                      trk_given_tracks *tracks, trk_error *error)
{
    trk_status status = read_events(reader, events, first, count, error);
    if (status == TRK_OK)
        status = read_tracks(reader, count, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s", reader->path);
    tracks->offset = reader->offset.values;
#define X(member, path, type, width) tracks->member = reader->member.values;
    TRACK_COLUMNS(X)
    HIT_COLUMNS(X)
#undef X
    return status;
}
