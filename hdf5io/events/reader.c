/* hdf5io/events/reader.c: opening checks the file's structure; the values in an event are the pipeline's to check. */
#include "hdf5io/crc.h"
#include "hdf5io/events/detector_group.h"
#include "hdf5io/events/file.h"
#include "hdf5io/events/packing.h"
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
    unsigned stored; /* the set of open columns: as index.columns, but TRK_PACKED stands for those that are */
    row_column columns[TRK_INPUT_PACKED + 1];
    truth_group truth;
};

#define FOR_STORED_COLUMNS(c, reader)           \
    for (int c = 0; c <= TRK_INPUT_PACKED; c++) \
        if ((reader)->stored >> c & 1)

static const uint64_t *offsets_into(const events_reader *reader, int column)
{
    return column == TRK_INPUT_PACKED ? reader->index.packed_offset : reader->index.offset;
}

static trk_status open_column(events_reader *reader, int c, const char *path, uint64_t rows, trk_error *error)
{
    row_column *column = &reader->columns[c];
    reader->stored |= 1U << c;
    TRK_TRY(h5_dataset_open(reader->file, path, rows, column->member.width, &column->dataset, error));
    column->dataset.saturate = true;
    column->is_direct = h5_direct_locate(reader->file, &column->dataset, column->member.type, &column->direct);
    return TRK_OK;
}

/* Packed cells have no dataset with a row for each, so the index alone says how many there are. */
static trk_status count_packed_cells(const events_reader *reader, uint64_t *rows, trk_error *error)
{
    uint64_t events;
    TRK_TRY(h5_count_rows(reader->file, EVENT_IDS, EVENTS_MAX_COUNT, &events, error));
    return h5_read_row(reader->file, row_offsets_path(false), events + 1, events, rows, error);
}

static trk_status open_columns(events_reader *reader, bool packed, uint64_t *rows, trk_error *error)
{
    const unsigned possible = trk_possible_columns(reader->index.clustered);
    const record_layout layout = row_layout(reader->index.clustered, possible);
    TRK_TRY(packed ? count_packed_cells(reader, rows, error)
                   : records_count(reader->file, &layout, MAX_ROWS, rows, error));
    FOR_INPUT_COLUMNS (c, possible) {
        row_column *column = &reader->columns[c];
        column->member = row_member(c);
        char path[RECORD_PATH_SIZE];
        record_path(&layout, &column->member, path);
        if (!column->member.required && !h5_exists(reader->file, path))
            continue;
        reader->index.columns |= 1U << c;
        if (!packed || !column->member.required)
            TRK_TRY(open_column(reader, c, path, *rows, error));
        else if (h5_exists(reader->file, path))
            return trk_fail(error, "has both " PACKED_GROUP " and %s; keep the one to start from", path);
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

/* Buffers are sized by the cells, so no event may have more words than those can take. */
static trk_status check_packed_sizes(const events_index *index, trk_error *error)
{
    for (uint64_t event = 0; event < index->count; event++) {
        const uint64_t cells = index->offset[event + 1] - index->offset[event], tiles = PACKED_TILES(cells);
        const uint64_t words = index->packed_offset[event + 1] - index->packed_offset[event];
        if (cells > TRK_MAX_EVENT_CELLS || words > PACKED_MOST_WORDS(cells, tiles) || words < tiles * PACKED_PALETTE)
            return trk_fail(error,
                            "is damaged: the event in row %" PRIu64 " cannot have %" PRIu64 " cells in %" PRIu64
                            " words; see %s and " PACKED_OFFSETS,
                            event, cells, words, row_offsets_path(false));
    }
    return TRK_OK;
}

static trk_status open_words(events_reader *reader, trk_error *error)
{
    events_index *index = &reader->index;
    uint64_t words, *offset = malloc((index->count + 1) * sizeof *offset);
    index->packed_offset = offset;
    if (!offset)
        return trk_fail(error, "out of memory for the index of %" PRIu64 " events", index->count);
    reader->columns[TRK_INPUT_PACKED].member = (record_member){.type = H5_TYPE(uint32_t), .width = 1};
    TRK_TRY(h5_count_rows(reader->file, PACKED_WORDS, MAX_ROWS, &words, error));
    TRK_TRY(open_column(reader, TRK_INPUT_PACKED, PACKED_WORDS, words, error));
    TRK_TRY(h5_read_offsets(reader->file, PACKED_OFFSETS, "event", index->count, words, offset, error));
    return check_packed_sizes(index, error);
}

static trk_status open_parts(events_reader *reader, trk_error *error)
{
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(h5_check_format(reader->file, EVENTS_FORMAT, EVENTS_PACKED_VERSION, error));
    double version;
    TRK_TRY(h5_read_attribute(reader->file, "/", "format_version", H5T_NATIVE_DOUBLE, 1, &version, error));
    reader->descriptor = open(reader->path, O_RDONLY | O_CLOEXEC);
    if (reader->descriptor < 0)
        return trk_fail(error, "cannot open: %s", strerror(errno));
    reader->index.has_truth = h5_exists(reader->file, "/truth");
    reader->index.clustered = h5_exists(reader->file, rows_group(true));
    if (reader->index.clustered && h5_exists(reader->file, rows_group(false)))
        return trk_fail(error, "has both /cells and /measurements; keep the one to start from");
    const bool packed = version == EVENTS_PACKED_VERSION && h5_exists(reader->file, PACKED_GROUP);
    uint64_t rows;
    TRK_TRY(open_columns(reader, packed, &rows, error));
    TRK_TRY(read_index(reader, rows, error));
    return packed ? open_words(reader, error) : TRK_OK;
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
    FOR_STORED_COLUMNS (c, reader) {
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
    free((void *)reader->index.packed_offset);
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

static size_t column_bytes(const events_reader *reader, int column, uint64_t first, uint32_t count)
{
    const uint64_t *offset = offsets_into(reader, column);
    const size_t row_bytes = column == TRK_INPUT_PACKED ? sizeof(uint32_t) : trk_input_columns[column].row_bytes;
    return roundup((offset[first + count] - offset[first]) * row_bytes, COLUMN_ALIGNMENT);
}

size_t events_buffer_bytes(const events_reader *reader, uint64_t first, uint32_t count)
{
    size_t bytes = reader->index.packed_offset ? column_bytes(reader, TRK_INPUT_PACKED, first, count) : 0;
    FOR_INPUT_COLUMNS (c, reader->index.columns)
        bytes += column_bytes(reader, c, first, count);
    return bytes;
}

size_t events_stored_bytes(const events_reader *reader, uint64_t first, uint32_t count)
{
    size_t bytes = 0;
    FOR_STORED_COLUMNS (c, reader)
        bytes += column_bytes(reader, c, first, count);
    return bytes;
}

bool events_are_direct(const events_reader *reader)
{
    FOR_STORED_COLUMNS (c, reader)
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
    FOR_STORED_COLUMNS (c, reader)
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
    trk_status status = TRK_OK;
    for (uint64_t first = 0, end = 0; first < reader->index.count && status == TRK_OK; first = ++end) {
        while (is_readable(&reader->index, end))
            end++;
        FOR_STORED_COLUMNS (c, reader) {
            const uint64_t *offset = offsets_into(reader, c);
            if (status == TRK_OK)
                status = h5_dataset_check_written(&reader->columns[c].dataset, offset[first],
                                                  offset[end] - offset[first], error);
        }
    }
    return trk_error_in(reader->path, status, error);
}

/* Adds what the plain columns would. */
static uint32_t add_packed_sample(uint32_t sum, const events_reader *reader, uint64_t event)
{
    _Static_assert(SAMPLE_ROWS % PACKED_TILE_CELLS == 0, "the sample is whole tiles");
    const uint64_t *offset = &reader->index.packed_offset[event];
    const uint32_t cells = (uint32_t)(reader->index.offset[event + 1] - reader->index.offset[event]);
    const uint32_t rows = MIN(cells, SAMPLE_ROWS), tiles = PACKED_TILES(rows);
    const uint32_t size = (uint32_t)MIN(offset[1] - offset[0], PACKED_TILES(cells) + PACKED_MOST_WORDS(rows, tiles));
    uint32_t *words = malloc(size * sizeof *words + 1), module[SAMPLE_ROWS], activation[SAMPLE_ROWS];
    uint16_t channel0[SAMPLE_ROWS], channel1[SAMPLE_ROWS];
    const unpacked_cells sample = {module, channel0, channel1, activation};
    trk_error ignored;
    if (words && read_column(reader, &reader->columns[TRK_INPUT_PACKED], offset[0], size, words, &ignored) == TRK_OK &&
        unpack_event(&(packed_event){words, size, cells}, tiles, &sample, 0, &ignored) == TRK_OK) {
        sum = crc_add(crc_add(sum, module, rows * sizeof *module), channel0, rows * sizeof *channel0);
        sum = crc_add(crc_add(sum, channel1, rows * sizeof *channel1), activation, rows * sizeof *activation);
    }
    free(words);
    return sum;
}

static uint32_t add_sample(uint32_t sum, const events_reader *reader, uint64_t event)
{
    if (!is_readable(&reader->index, event))
        return sum;
    const uint64_t *offset = &reader->index.offset[event], rows = MIN(offset[1] - offset[0], SAMPLE_ROWS);
    if (reader->index.packed_offset)
        sum = add_packed_sample(sum, reader, event);
    FOR_INPUT_COLUMNS (c, reader->stored) {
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
    FOR_STORED_COLUMNS (c, reader)
        h5_sources_add_age(&reader->columns[c].dataset.sources, &age);
    return age;
}

static trk_status read_packed(events_reader *reader, uint64_t first, uint32_t *words, const trk_events *events,
                              trk_error *error)
{
    const uint64_t *offset = &reader->index.packed_offset[first];
    TRK_TRY(events_read_rows(reader, TRK_INPUT_PACKED, offset[0], offset[events->count] - offset[0], words, error));
    TRK_TRY(events_check_unchanged(reader, error));
    const unpacked_cells out = {(uint32_t *)events->module, (uint16_t *)events->channel0, (uint16_t *)events->channel1,
                                (uint32_t *)events->activation};
    for (uint32_t i = 0; i < events->count; i++) {
        const packed_event event = {words + (offset[i] - offset[0]), (uint32_t)(offset[i + 1] - offset[i]),
                                    (uint32_t)(events->offset[i + 1] - events->offset[i])};
        if (unpack_event(&event, PACKED_TILES(event.cells), &out, events->offset[i] - events->offset[0], error) !=
            TRK_OK) {
            trk_error_prefix(error, "%s: event %" PRIu64, reader->path, reader->index.id[first + i]);
            return TRK_FAILED;
        }
    }
    return TRK_OK;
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
    FOR_INPUT_COLUMNS (c, index->columns) {
        trk_column_set(events, trk_input_columns[c].member, values);
        if (rows > 0 && reader->stored >> c & 1)
            TRK_TRY(events_read_rows(reader, c, events->offset[0], rows, values, error));
        values += column_bytes(reader, c, first, count);
    }
    if (rows > 0 && index->packed_offset)
        return read_packed(reader, first, (uint32_t *)values, events, error);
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
