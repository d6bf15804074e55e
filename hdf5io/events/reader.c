/* hdf5io/events/reader.c: opening checks the file's structure; the values in an event are the pipeline's to check. */
#include "hdf5io/crc.h"
#include "hdf5io/events/detector_group.h"
#include "hdf5io/events/file.h"
#include "hdf5io/events/tables.h"
#include "hdf5io/events/truth_group.h"
#include "hdf5io/h5/direct.h"
#include "model/plausibility.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { COLUMN_ALIGNMENT = 64, SAMPLE_ROWS = 4096 };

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
    row_column columns[TRK_INPUT_COLUMN_COUNT]; /* open for those in index.columns */
    truth_group truth;
};

static trk_status open_columns(events_reader *reader, uint64_t *rows, trk_error *error)
{
    const unsigned possible = trk_possible_columns(reader->index.clustered);
    const record_layout layout = row_layout(reader->index.clustered, possible);
    TRK_TRY(records_count(reader->file, &layout, MAX_ROWS, rows, error));
    FOR_INPUT_COLUMNS (c, possible) {
        row_column *column = &reader->columns[c];
        column->member = row_member(c);
        char path[RECORD_PATH_SIZE];
        record_path(&layout, &column->member, path);
        if (!column->member.required && !h5_exists(reader->file, path))
            continue;
        reader->index.columns |= 1U << c;
        TRK_TRY(h5_dataset_open(reader->file, path, *rows, column->member.width, &column->dataset, error));
        column->dataset.saturate = true;
        column->is_direct = h5_direct_locate(reader->file, &column->dataset, column->member.type, &column->direct);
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
    reader->index.clustered = h5_exists(reader->file, rows_group(true));
    if (reader->index.clustered && h5_exists(reader->file, rows_group(false)))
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
    FOR_INPUT_COLUMNS (c, reader->index.columns) {
        h5_dataset_close(&reader->columns[c].dataset);
        h5_direct_free(&reader->columns[c].direct);
    }
    truth_group_close(&reader->truth);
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

trk_status events_vet_detector(const events_reader *reader, const trk_detector *detector, trk_error *error)
{
    TRK_TRY(trk_error_in(reader->path, detector_group_check_all_read(reader->file, detector, error), error));
    return trk_error_in(reader->path, trk_detector_vet(detector, error), error);
}

static size_t column_bytes(const row_column *column, uint64_t rows)
{
    return (rows * column->direct.row_bytes + COLUMN_ALIGNMENT - 1) / COLUMN_ALIGNMENT * COLUMN_ALIGNMENT;
}

size_t events_buffer_bytes(const events_reader *reader, uint64_t first, uint32_t count)
{
    const uint64_t rows = reader->index.offset[first + count] - reader->index.offset[first];
    size_t bytes = 0;
    FOR_INPUT_COLUMNS (c, reader->index.columns)
        bytes += column_bytes(&reader->columns[c], rows);
    return bytes;
}

bool events_are_direct(const events_reader *reader)
{
    FOR_INPUT_COLUMNS (c, reader->index.columns)
        if (!reader->columns[c].is_direct)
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

trk_status events_check_unchanged(const events_reader *reader, trk_error *error)
{
    /* Reading through HDF5 checks for itself, and direct columns are all in one file. */
    FOR_INPUT_COLUMNS (c, reader->index.columns)
        if (reader->columns[c].is_direct)
            return h5_sources_check_unchanged(&reader->columns[c].dataset.sources, 0, UINT64_MAX, error);
    return TRK_OK;
}

/* An event past the limit is never read. */
static bool is_readable(const events_index *index, uint64_t event)
{
    return event < index->count && index->offset[event + 1] - index->offset[event] <= TRK_MAX_EVENT_CELLS;
}

trk_status events_check_written(const events_reader *reader, trk_error *error)
{
    const uint64_t *offset = reader->index.offset;
    trk_status status = TRK_OK;
    for (uint64_t first = 0, end = 0; first < reader->index.count && status == TRK_OK; first = ++end) {
        while (is_readable(&reader->index, end))
            end++;
        FOR_INPUT_COLUMNS (c, reader->index.columns)
            if (status == TRK_OK)
                status = h5_dataset_check_written(&reader->columns[c].dataset, offset[first],
                                                  offset[end] - offset[first], error);
    }
    return trk_error_in(reader->path, status, error);
}

static uint32_t add_sample(uint32_t sum, const events_reader *reader, uint64_t event)
{
    if (!is_readable(&reader->index, event))
        return sum;
    const uint64_t *offset = &reader->index.offset[event], rows = MIN(offset[1] - offset[0], SAMPLE_ROWS);
    FOR_INPUT_COLUMNS (c, reader->index.columns) {
#define X(name, type, width, ...) type name[SAMPLE_ROWS * (width)];
        union {
            TRK_INPUT_COLUMNS(X)
        } values;
#undef X
        trk_error ignored; /* a fault shows when its event is read */
        if (read_column(reader, &reader->columns[c], offset[0], rows, &values, &ignored) == TRK_OK)
            sum = crc_add(sum, &values, rows * trk_input_columns[c].row_bytes);
    }
    return sum;
}

uint64_t events_checksum(events_reader *reader)
{
    const events_index *index = &reader->index;
    const uint32_t of_ids = crc_add(0, index->id, index->count * sizeof *index->id);
    const uint64_t of_index = crc_add(of_ids, index->offset, (index->count + 1) * sizeof *index->offset);
    const uint32_t of_ends = add_sample(add_sample(0, reader, 0), reader, index->count - 1);
    return of_index << 32 | add_sample(of_ends, reader, index->count / 2);
}

h5_age events_age(const events_reader *reader)
{
    h5_age age = {0};
    FOR_INPUT_COLUMNS (c, reader->index.columns)
        h5_sources_add_age(&reader->columns[c].dataset.sources, &age);
    return age;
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
    FOR_INPUT_COLUMNS (c, reader->index.columns) {
        const row_column *column = &reader->columns[c];
        trk_column_set(events, column->member.offset, values);
        if (rows == 0)
            continue;
        TRK_TRY(events_read_rows(reader, c, events->offset[0], rows, values, error));
        values += column_bytes(column, rows);
    }
    return events_check_unchanged(reader, error);
}

trk_status events_open_truth(events_reader *reader, trk_error *error)
{
    if (!reader->index.has_truth)
        return trk_fail(error, "%s: has no /truth to hold tracks against", reader->path);
    if (reader->truth.is_open)
        return TRK_OK;
    return trk_error_in(reader->path, truth_group_open(reader->file, reader->index.count, &reader->truth, error),
                        error);
}

trk_status events_read_truth(events_reader *reader, uint64_t event, trk_truth *truth, trk_error *error)
{
    const events_index *index = &reader->index;
    *truth = (trk_truth){0};
    TRK_TRY(events_open_truth(reader, error));
    if (event >= index->count)
        return trk_fail(error, "%s: has only %" PRIu64 " events", reader->path, index->count);
    if (truth_group_read(&reader->truth, event, truth, error) == TRK_OK)
        return TRK_OK;
    trk_error_prefix(error, "%s: event %" PRIu64, reader->path, index->id[event]);
    return TRK_FAILED;
}
