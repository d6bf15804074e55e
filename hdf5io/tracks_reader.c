#include "hdf5io/tracks_reader.h"

#include "hdf5io/h5_read.h"
#include "hdf5io/tracks_header.h"
#include "hdf5io/tracks_layout.h"
#include "model/detector.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const uint64_t MAX_EVENTS = UINT32_MAX;
static const uint64_t MAX_EVENT_ROWS = 16 * (uint64_t)TRK_MAX_EVENT_CELLS; /* of any table */

struct tracks_reader {
    char *path;
    hid_t file;
    tracks_index index;
    tracks_layout layout; /* of the datasets that are read */
    h5_dataset datasets[TRACKS_MAX_DATASETS];
    uint64_t rows[TRK_TABLE_COUNT];
    bool lacks_shared_hits;
};

/* Another program's tracks may come without passes, and an older version's without diagnostics; they read as 0. */
static bool is_absent(hid_t file, const tracks_dataset *dataset)
{
    return (dataset->member == offsetof(trk_results, tracks_pass) || tracks_is_diagnostic(dataset)) &&
           !h5_exists(file, dataset->path);
}

static bool has_datasets(hid_t file, unsigned requests)
{
    tracks_layout layout;
    tracks_layout_make(requests, &layout);
    for (const tracks_dataset *dataset = layout.datasets; dataset < layout.datasets + layout.count; dataset++)
        if (!h5_exists(file, dataset->path) && !is_absent(file, dataset))
            return false;
    return true;
}

static trk_status open_datasets(tracks_reader *reader, unsigned requests, trk_error *error)
{
    reader->index.requests = has_datasets(reader->file, requests) ? requests : 0;
    tracks_layout_make(reader->index.requests, &reader->layout);
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        reader->rows[table] = table == TRK_TABLE_events ? reader->index.event_count : H5_ANY_ROWS;

    for (int d = 0; d < reader->layout.count; d++) {
        const tracks_dataset *dataset = &reader->layout.datasets[d];
        if (is_absent(reader->file, dataset))
            continue;
        uint64_t *rows = &reader->rows[dataset->table];
        const uint64_t extra = dataset->source == TRACKS_OFFSETS;
        const uint64_t expected = *rows == H5_ANY_ROWS ? H5_ANY_ROWS : *rows + extra;
        TRK_TRY(h5_dataset_open(reader->file, dataset->path, expected, dataset->width, &reader->datasets[d], error));
        *rows = reader->datasets[d].rows - extra;
        reader->datasets[d].saturate = true; /* a signed -1 reads as TRK_NONE */
    }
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

static trk_status compare_inputs(hid_t file, tracks_index *index, trk_error *error)
{
    const char *path = "/inputs/fingerprint";
    if (index->input_count < 2 || !h5_exists(file, path))
        return TRK_OK;
    tracks_fingerprint *all = calloc(index->input_count, sizeof *all);
    if (!all)
        return trk_fail(error, "out of memory for %s", path);
    const trk_status status =
        h5_read_all(file, path, H5_TYPE(uint64_t), index->input_count, sizeof *all / sizeof(uint64_t), all, error);
    index->repeats_one_input = memcmp(all, all + 1, (index->input_count - 1) * sizeof *all) == 0;
    free(all);
    return status;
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
    TRK_TRY(read_inputs(file, index, error));
    return compare_inputs(file, index, error);
}

static trk_status open_file(tracks_reader *reader, unsigned requests, trk_error *error)
{
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(h5_check_format(reader->file, TRACKS_FORMAT, TRACKS_FORMAT_VERSION, error));
    uint64_t complete;
    TRK_TRY(h5_read_attribute(reader->file, "/", "complete", H5_TYPE(uint64_t), 1, &complete, error));
    if (!complete)
        return trk_fail(error, "incomplete: not every event was written; finish its run with --resume");
    TRK_TRY(read_index(reader->file, &reader->index, error));
    reader->lacks_shared_hits = !h5_exists(reader->file, "/tracks/shared_hits");
    return open_datasets(reader, requests, error);
}

trk_status tracks_reader_open(const char *path, unsigned requests, tracks_reader **reader, trk_error *error)
{
    tracks_reader *opened = calloc(1, sizeof *opened);
    if (opened)
        opened->path = strdup(path);
    const trk_status status =
        opened && opened->path ? open_file(opened, requests, error) : trk_fail(error, "out of memory");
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
    for (int d = 0; d < reader->layout.count; d++)
        h5_dataset_close(&reader->datasets[d]);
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
static trk_status read_counts(event_reading *reading, int d, uint32_t *counts, trk_error *error)
{
    const h5_dataset *dataset = &reading->reader->datasets[d];
    const tracks_dataset *layout = &reading->reader->layout.datasets[d];
    const trk_table table = layout->table, child = layout->child;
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

static trk_status read_column(event_reading *reading, int d, trk_error *error)
{
    const tracks_dataset *layout = &reading->reader->layout.datasets[d];
    const h5_dataset *dataset = &reading->reader->datasets[d];
    const size_t rows = reading->results->rows[layout->table];
    if (rows == 0 || (layout->source != TRACKS_COPIED && layout->source != TRACKS_OFFSETS))
        return TRK_OK;
    void *values = (void *)tracks_layout_array(layout, reading->results);
    if (layout->source == TRACKS_OFFSETS)
        return read_counts(reading, d, values, error);
    if (dataset->id > 0)
        return h5_dataset_read(dataset, layout->type, reading->first[layout->table], rows, values, error);
    memset(values, 0, rows * layout->row_bytes);
    return TRK_OK;
}

/* The layout has every table's owner before the table. */
static trk_status read_columns(event_reading *reading, trk_error *error)
{
    trk_results_clear(reading->results);
    reading->results->requests = reading->reader->index.requests;
    TRK_TRY(trk_results_grow(reading->results, TRK_TABLE_events, 1, error));
    for (int d = 0; d < reading->reader->layout.count; d++)
        TRK_TRY(read_column(reading, d, error));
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

/* Of the diagnostics that a file may lack, this one follows from its hits. */
static trk_status count_shared_hits(trk_results *event, trk_error *error)
{
    const size_t count = event->rows[TRK_TABLE_hits];
    uint32_t *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return trk_fail(error, "out of memory for %zu hits", count);
    for (size_t h = 0; h < count; h++)
        sorted[h] = event->hits_measurement[h];
    qsort(sorted, count, sizeof *sorted, trk_compare_words);
    for (size_t t = 0, h = 0; t < event->rows[TRK_TABLE_tracks]; t++)
        for (const size_t end = h + event->tracks_hit_count[t]; h < end; h++) {
            const uint32_t *found =
                bsearch(&event->hits_measurement[h], sorted, count, sizeof *sorted, trk_compare_words);
            event->tracks_shared_hits[t] +=
                (found > sorted && found[-1] == *found) || (found + 1 < sorted + count && found[1] == *found);
        }
    free(sorted);
    return TRK_OK;
}

trk_status tracks_read_event(tracks_reader *reader, uint64_t event, trk_results *results, trk_error *error)
{
    event_reading reading = {reader, results, .first[TRK_TABLE_events] = event};
    trk_status status = read_columns(&reading, error);
    if (status == TRK_OK)
        status = check_modules(results, reader->index.module_count, error);
    if (status == TRK_OK && reader->lacks_shared_hits)
        status = count_shared_hits(results, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s: event %" PRIu64, reader->path, reader->index.id[event]);
    return status;
}
