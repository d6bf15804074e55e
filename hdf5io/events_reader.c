/* hdf5io/events_reader.c: opening checks the file's structure; the values in an event are the pipeline's to check. */
#include "hdf5io/detector_group.h"
#include "hdf5io/events_file.h"
#include "hdf5io/events_tables.h"
#include "hdf5io/h5_direct.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_COLUMNS = 4, COLUMN_ALIGNMENT = 64 };

#define MAX_ROWS (UINT64_C(1) << 56) /* so that sizes in bytes cannot overflow */

typedef struct {
    record_member member;
    h5_dataset dataset;
    h5_direct direct;
    bool is_direct;
} row_column;

struct events_reader {
    char *path;
    hid_t file;
    int descriptor; /* for direct reads */
    events_index index;
    row_column columns[MAX_COLUMNS];
    int column_count;
};

static trk_status open_columns(events_reader *reader, uint64_t *rows, trk_error *error)
{
    const record_layout layout = row_layout(reader->index.clustered);
    TRK_TRY(records_count(reader->file, &layout, MAX_ROWS, rows, error));
    for (const record_member *member = layout.members; member->name; member++) {
        row_column *column = &reader->columns[reader->column_count++];
        char path[RECORD_PATH_SIZE];
        record_path(&layout, member, path);
        column->member = *member;
        TRK_TRY(h5_dataset_open(reader->file, path, *rows, member->width, &column->dataset, error));
        column->dataset.saturate = true;
        column->is_direct = h5_direct_locate(reader->file, &column->dataset, member->type, &column->direct);
    }
    return TRK_OK;
}

static trk_status read_index(events_reader *reader, uint64_t rows, trk_error *error)
{
    events_index *index = &reader->index;
    TRK_TRY(h5_count_rows(reader->file, EVENT_IDS, EVENTS_MAX_COUNT, &index->count, error));
    uint64_t *id = malloc((index->count + 1) * sizeof *id), *offset = malloc((index->count + 1) * sizeof *offset);
    index->id = id;
    index->offset = offset;
    if (!id || !offset)
        return trk_fail(error, "out of memory for the index of %" PRIu64 " events", index->count);
    TRK_TRY(
        h5_read_offsets(reader->file, row_offsets_path(index->clustered), "event", index->count, rows, offset, error));
    return h5_read_all(reader->file, EVENT_IDS, H5T_NATIVE_UINT64, index->count, 1, id, error);
}

static trk_status open_parts(events_reader *reader, trk_error *error)
{
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(h5_check_format(reader->file, EVENTS_FORMAT, EVENTS_FORMAT_VERSION, error));
    reader->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC);
    if (reader->descriptor < 0)
        return trk_fail(error, "cannot open: %s", strerror(errno));
    reader->index.has_truth = h5_exists(reader->file, "/truth");
    reader->index.clustered = h5_exists(reader->file, row_layout(true).group);
    if (reader->index.clustered && h5_exists(reader->file, row_layout(false).group))
        return trk_fail(error, "has both /cells and /measurements; keep the one to start from");
    uint64_t rows;
    TRK_TRY(open_columns(reader, &rows, error));
    return read_index(reader, rows, error);
}

trk_status events_open(const char *path, events_reader **reader, trk_error *error)
{
    *reader = NULL;
    events_reader *opened = calloc(1, sizeof *opened);
    if (!opened || !(opened->path = strdup(path))) {
        free(opened);
        return trk_fail(error, "%s: out of memory", path);
    }
    opened->descriptor = -1;
    if (trk_error_in(opened->path, open_parts(opened, error), error) != TRK_OK) {
        events_close(opened);
        return TRK_FAILED;
    }
    *reader = opened;
    return TRK_OK;
}

void events_close(events_reader *reader)
{
    if (!reader)
        return;
    for (int i = 0; i < reader->column_count; i++) {
        h5_dataset_close(&reader->columns[i].dataset);
        h5_direct_free(&reader->columns[i].direct);
    }
    if (reader->file > 0)
        H5Fclose(reader->file);
    if (reader->descriptor >= 0)
        close(reader->descriptor);
    free((void *)reader->index.id);
    free((void *)reader->index.offset);
    free(reader->path);
    free(reader);
}

const events_index *events_get_index(const events_reader *reader)
{
    return &reader->index;
}

trk_status events_read_detector(events_reader *reader, trk_detector *detector, trk_error *error)
{
    return trk_error_in(reader->path, detector_group_read(reader->file, detector, error), error);
}

bool events_find_unread(const events_reader *reader, trk_error *note)
{
    if (!detector_group_find_unread(reader->file, note))
        return false;
    trk_error_prefix(note, "%s", reader->path);
    return true;
}

static size_t column_bytes(const row_column *column, uint64_t rows)
{
    return (rows * column->direct.row_bytes + COLUMN_ALIGNMENT - 1) / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
}

size_t events_buffer_bytes(const events_reader *reader, uint64_t first, uint32_t count)
{
    const uint64_t rows = reader->index.offset[first + count] - reader->index.offset[first];
    size_t bytes = 0;
    for (int i = 0; i < reader->column_count; i++)
        bytes += column_bytes(&reader->columns[i], rows);
    return bytes;
}

bool events_are_direct(const events_reader *reader)
{
    for (int i = 0; i < reader->column_count; i++)
        if (!reader->columns[i].is_direct)
            return false;
    return true;
}

static trk_status read_column(const events_reader *reader, const row_column *column, uint64_t first, uint64_t rows,
                              void *values, trk_error *error)
{
    if (!column->is_direct)
        return h5_dataset_read(&column->dataset, column->member.type, first, rows, values, error);
    if (h5_direct_read(&column->direct, reader->descriptor, first, rows, values, error) == TRK_OK)
        return TRK_OK;
    trk_error_prefix(error, "cannot read %s", column->dataset.path);
    return TRK_FAILED;
}

trk_status events_read_rows(events_reader *reader, int column, uint64_t first_row, uint64_t rows, void *to,
                            trk_error *error)
{
    return trk_error_in(reader->path, read_column(reader, &reader->columns[column], first_row, rows, to, error), error);
}

trk_status events_read(events_reader *reader, uint64_t first, uint32_t count, void *buffer, trk_events *events,
                       trk_error *error)
{
    const events_index *index = &reader->index;
    if (first > index->count || count > index->count - first)
        return trk_fail(error, "%s: has only %" PRIu64 " events", reader->path, index->count);
    *events = (trk_events){.count = count, .clustered = index->clustered, .offset = &index->offset[first]};
    const uint64_t rows = events->offset[count] - events->offset[0];
    char *values = buffer;
    for (int i = 0; i < reader->column_count; i++) {
        const row_column *column = &reader->columns[i];
        memcpy((char *)events + column->member.offset, (const void *)&values, sizeof values);
        if (rows == 0)
            continue;
        TRK_TRY(events_read_rows(reader, i, events->offset[0], rows, values, error));
        values += column_bytes(column, rows);
    }
    return TRK_OK;
}

trk_status events_read_truth(events_reader *reader, uint64_t event, trk_truth *truth, trk_error *error)
{
    const events_index *index = &reader->index;
    *truth = (trk_truth){0};
    if (!index->has_truth)
        return trk_fail(error, "%s: has no /truth", reader->path);
    if (event >= index->count)
        return trk_fail(error, "%s: has only %" PRIu64 " events", reader->path, index->count);
    if (truth_group_read(reader->file, index->count, event, truth, error) == TRK_OK)
        return TRK_OK;
    trk_error_prefix(error, "%s: event %" PRIu64, reader->path, index->id[event]);
    return TRK_FAILED;
}
