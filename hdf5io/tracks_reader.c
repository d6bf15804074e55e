#include "hdf5io/tracks_reader.h"

#include "hdf5io/h5_read.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t MAX_EVENTS = UINT32_MAX;
static const uint64_t MAX_EVENT_ROWS = 16 * (uint64_t)TRK_MAX_EVENT_CELLS; /* of any table */

enum {
#define X(table, name, type, width, request, meaning) COLUMN_##table##_##name,
    TRK_RESULT_COLUMNS(X)
#undef X
        COLUMN_COUNT
};

typedef struct {
    trk_table table;
    const char *name;
    size_t width;
    unsigned request;
} column_layout;

static const column_layout COLUMNS[COLUMN_COUNT] = {
#define X(table, name, type, width, request, meaning) {TRK_TABLE_##table, #name, width, request},
    TRK_RESULT_COLUMNS(X)
#undef X
};

#define X(table) #table,
static const char *const TABLE_NAMES[] = {TRK_RESULT_TABLES(X)};
#undef X

struct tracks_reader {
    char *path;
    hid_t file;
    tracks_index index;
    h5_dataset datasets[COLUMN_COUNT];
    uint64_t rows[TRK_TABLE_COUNT];
};

/* The table whose rows a CHILD_count column counts, or TRK_TABLE_COUNT for any other column. */
static trk_table counted_table(const column_layout *column)
{
    trk_table table = 0;
    for (; table < TRK_TABLE_COUNT; table++) {
        const size_t singular = strlen(TABLE_NAMES[table]) - 1;
        if (strncmp(column->name, TABLE_NAMES[table], singular) == 0 && strcmp(column->name + singular, "_count") == 0)
            break;
    }
    return table;
}

static trk_status open_column(tracks_reader *reader, int c, trk_error *error)
{
    const column_layout *column = &COLUMNS[c];
    const bool offsets = counted_table(column) != TRK_TABLE_COUNT;
    char path[96];
    snprintf(path, sizeof path, "/%s/%.*s%s", TABLE_NAMES[column->table],
             (int)(strlen(column->name) - (offsets ? strlen("count") : 0)), column->name, offsets ? "offset" : "");

    /* Another program's tracks may come without passes. */
    if ((column->request || c == COLUMN_tracks_pass) && !h5_exists(reader->file, path)) {
        reader->index.requests &= ~column->request;
        return TRK_OK;
    }
    uint64_t *rows = &reader->rows[column->table];
    const uint64_t expected = *rows == H5_ANY_ROWS ? H5_ANY_ROWS : *rows + offsets;
    TRK_TRY(h5_dataset_open(reader->file, path, expected, column->width, &reader->datasets[c], error));
    *rows = reader->datasets[c].rows - offsets;
    reader->datasets[c].saturate = true; /* a signed -1 reads as TRK_NONE */
    return TRK_OK;
}

static trk_status open_columns(tracks_reader *reader, trk_error *error)
{
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        reader->rows[table] = table == TRK_TABLE_events ? reader->index.event_count : H5_ANY_ROWS;
    for (int c = 0; c < COLUMN_COUNT; c++)
        reader->index.requests |= COLUMNS[c].request;
    for (int c = 0; c < COLUMN_COUNT; c++)
        TRK_TRY(open_column(reader, c, error));
    return TRK_OK;
}

static trk_status read_integers(hid_t file, const char *path, uint64_t rows, uint64_t **values, trk_error *error)
{
    *values = calloc(rows + 1, sizeof **values);
    if (!*values)
        return trk_fail(error, "out of memory for %s", path);
    return h5_read_all(file, path, H5_TYPE(uint64_t), rows, 1, *values, error);
}

static trk_status read_inputs(hid_t file, tracks_index *index, trk_error *error)
{
    const char *path = "/inputs/beam_position";
    TRK_TRY(h5_count_rows(file, path, MAX_EVENTS, &index->input_count, error));
    index->beam_position = calloc(index->input_count + 1, 3 * sizeof *index->beam_position);
    if (!index->beam_position)
        return trk_fail(error, "out of memory for %s", path);
    TRK_TRY(h5_read_all(file, path, H5_TYPE(float), index->input_count, 3, index->beam_position, error));
    for (uint64_t e = 0; e < index->event_count; e++)
        if (index->input[e] >= index->input_count)
            return trk_fail(error, "/events/input: event %" PRIu64 " names input %" PRIu64 ", but there are %" PRIu64,
                            e, index->input[e], index->input_count);
    return TRK_OK;
}

static trk_status read_index(hid_t file, tracks_index *index, trk_error *error)
{
    const char *modules = "/detector/modules/geometry_id";
    TRK_TRY(h5_count_rows(file, modules, TRK_MAX_MODULES, &index->module_count, error));
    TRK_TRY(read_integers(file, modules, index->module_count, &index->geometry_id, error));
    TRK_TRY(h5_count_rows(file, "/events/id", MAX_EVENTS, &index->event_count, error));
    TRK_TRY(read_integers(file, "/events/id", index->event_count, &index->id, error));
    TRK_TRY(read_integers(file, "/events/input", index->event_count, &index->input, error));
    TRK_TRY(read_integers(file, "/events/entry", index->event_count, &index->entry, error));
    return read_inputs(file, index, error);
}

static trk_status open_file(tracks_reader *reader, trk_error *error)
{
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(h5_check_format(reader->file, "trkmpi-tracks", 1, error));
    uint64_t complete;
    TRK_TRY(h5_read_attribute(reader->file, "/", "complete", H5_TYPE(uint64_t), 1, &complete, error));
    if (!complete)
        return trk_fail(error, "incomplete: not every event was written; finish its run with --resume");
    TRK_TRY(read_index(reader->file, &reader->index, error));
    return open_columns(reader, error);
}

trk_status tracks_reader_open(const char *path, tracks_reader **reader, trk_error *error)
{
    tracks_reader *opened = calloc(1, sizeof *opened);
    if (opened)
        opened->path = strdup(path);
    const trk_status status = opened && opened->path ? open_file(opened, error) : trk_fail(error, "out of memory");
    if (status != TRK_OK) {
        trk_error_prefix(error, "%s", path);
        tracks_reader_close(opened);
        opened = NULL;
    }
    *reader = opened;
    return status;
}

void tracks_reader_close(tracks_reader *reader)
{
    if (!reader)
        return;
    for (int c = 0; c < COLUMN_COUNT; c++)
        h5_dataset_close(&reader->datasets[c]);
    if (reader->file > 0)
        H5Fclose(reader->file);
    free(reader->index.id);
    free(reader->index.input);
    free(reader->index.entry);
    free(reader->index.geometry_id);
    free(reader->index.beam_position);
    free(reader->path);
    free(reader);
}

const tracks_index *tracks_reader_index(const tracks_reader *reader)
{
    return &reader->index;
}

typedef struct {
    const tracks_reader *reader;
    trk_results *results;
    uint64_t first[TRK_TABLE_COUNT]; /* the event's first row in each table, known once the table's owner is read */
} event_reading;

static trk_status offsets_to_counts(const h5_dataset *dataset, const uint64_t *offsets, size_t rows, uint64_t end,
                                    uint32_t *counts, trk_error *error)
{
    for (size_t i = 0; i < rows; i++) {
        if (offsets[i + 1] < offsets[i])
            return trk_fail(error, "%s falls from %" PRIu64 " to %" PRIu64, dataset->path, offsets[i], offsets[i + 1]);
        counts[i] = offsets[i + 1] - offsets[i];
    }
    if (offsets[rows] > end)
        return trk_fail(error, "%s reaches %" PRIu64 ", but its table has %" PRIu64 " rows", dataset->path,
                        offsets[rows], end);
    if (offsets[rows] - offsets[0] > MAX_EVENT_ROWS)
        return trk_fail(error, "%s gives one event more than the limit of %" PRIu64 " rows", dataset->path,
                        MAX_EVENT_ROWS);
    return TRK_OK;
}

/* Also makes room for the rows that are counted. */
static trk_status read_counts(event_reading *reading, int c, uint32_t *counts, trk_error *error)
{
    const h5_dataset *dataset = &reading->reader->datasets[c];
    const trk_table table = COLUMNS[c].table, child = counted_table(&COLUMNS[c]);
    const size_t rows = reading->results->rows[table];
    uint64_t *offsets = calloc(rows + 1, sizeof *offsets);
    if (!offsets)
        return trk_fail(error, "out of memory for %s", dataset->path);
    trk_status status = h5_dataset_read(dataset, H5_TYPE(uint64_t), reading->first[table], rows + 1, offsets, error);
    if (status == TRK_OK)
        status = offsets_to_counts(dataset, offsets, rows, reading->reader->rows[child], counts, error);
    if (status == TRK_OK)
        status = trk_results_grow(reading->results, child, offsets[rows] - offsets[0], error);
    reading->first[child] = offsets[0];
    free(offsets);
    return status;
}

static trk_status read_column(event_reading *reading, int c, hid_t type, void *values, trk_error *error)
{
    const column_layout *column = &COLUMNS[c];
    const h5_dataset *dataset = &reading->reader->datasets[c];
    const size_t rows = reading->results->rows[column->table];
    if (rows == 0 || (reading->results->requests & column->request) != column->request)
        return TRK_OK;
    if (counted_table(column) != TRK_TABLE_COUNT)
        return read_counts(reading, c, values, error);
    if (dataset->id > 0)
        return h5_dataset_read(dataset, type, reading->first[column->table], rows, values, error);
    memset(values, 0, rows * column->width * H5Tget_size(type));
    return TRK_OK;
}

/* The list of columns has every table's owner before the table. */
static trk_status read_columns(event_reading *reading, trk_error *error)
{
    trk_results_clear(reading->results);
    TRK_TRY(trk_results_grow(reading->results, TRK_TABLE_events, 1, error));
#define X(table, name, type, width, request, meaning) \
    TRK_TRY(read_column(reading, COLUMN_##table##_##name, H5_TYPE(type), reading->results->table##_##name, error));
    TRK_RESULT_COLUMNS(X)
#undef X
    return TRK_OK;
}

static trk_status check_modules(const trk_results *results, uint64_t module_count, trk_error *error)
{
    for (size_t h = 0; h < results->rows[TRK_TABLE_hits]; h++)
        if (results->hits_module[h] >= module_count)
            return trk_fail(error, "/hits/module: hit %zu names module %u, but the detector has %" PRIu64, h,
                            results->hits_module[h], module_count);
    return TRK_OK;
}

trk_status tracks_read_event(tracks_reader *reader, uint64_t event, trk_results *results, trk_error *error)
{
    event_reading reading = {reader, results, .first[TRK_TABLE_events] = event};
    trk_status status = read_columns(&reading, error);
    if (status == TRK_OK)
        status = check_modules(results, reader->index.module_count, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s: event %" PRIu64, reader->path, reader->index.id[event]);
    return status;
}
