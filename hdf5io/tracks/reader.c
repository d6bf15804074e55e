#include "hdf5io/tracks/reader.h"

#include "hdf5io/h5/checksum.h"
#include "hdf5io/tracks/layout.h"
#include "model/detector.h"

#include <inttypes.h>
#include <math.h>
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
    bool lacks_shared_hits, lacks_fit;
};

#define IS(dataset, name) ((dataset)->column == &trk_result_columns[TRK_RESULT_##name])

static bool is_needed_bare(hid_t file, const tracks_dataset *dataset)
{
    if (IS(dataset, hits_measurement))
        return h5_exists(file, "/tracks/hit_offset");
    if (IS(dataset, tracks_hit_count))
        return tracks_are_hit_lists(file);
    if (IS(dataset, tracks_parameters) || IS(dataset, tracks_covariance))
        return !tracks_are_hit_lists(file);
    return dataset->table > TRK_TABLE_vertices || IS(dataset, events_track_count);
}

static bool is_absent(const tracks_reader *reader, const tracks_dataset *dataset)
{
    const bool is_optional = (dataset->column && dataset->column->if_absent != TRK_ABSENT_REFUSED) ||
                             (reader->index.bare && !is_needed_bare(reader->file, dataset));
    return is_optional && !tracks_has_dataset(reader->file, dataset->path);
}

/* The optional tables that the file declares, or of which it has any dataset. */
static trk_status find_tables(hid_t file, unsigned *tables, trk_error *error)
{
    uint64_t declared;
    TRK_TRY(tracks_read_requests(file, &declared, error));
    *tables = (unsigned)declared;
    FOR_RESULT_COLUMNS (column)
        if (column->request != TRK_WRITE_ALWAYS && trk_counted_table(column) == TRK_TABLE_events &&
            h5_exists(file, column->path))
            *tables |= column->request;
    return TRK_OK;
}

static trk_status check_offsets(const tracks_reader *reader, trk_error *error)
{
    for (int d = 0; d < reader->layout.count; d++) {
        const tracks_dataset *dataset = &reader->layout.datasets[d];
        if (dataset->source != TRACKS_OFFSETS || reader->datasets[d].id <= 0)
            continue;
        const uint64_t owned = reader->rows[dataset->child];
        TRK_TRY(h5_check_offset_ends(&reader->datasets[d], owned == H5_ANY_ROWS ? 0 : owned, error));
    }
    return TRK_OK;
}

static trk_status open_datasets(tracks_reader *reader, unsigned requests, trk_error *error)
{
    TRK_TRY(find_tables(reader->file, &reader->index.requests, error));
    reader->index.requests &= requests;
    /* Beside given tracks the table of seeds is empty, since none were sought. */
    if (requests != TRACKS_AS_STORED && h5_has_attribute(reader->file, "/", "given_file"))
        reader->index.requests &= ~(unsigned)TRK_WRITE_SEEDS;
    tracks_layout_make(reader->index.requests, &reader->layout);
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        reader->rows[table] = table == TRK_TABLE_events ? reader->index.event_count : H5_ANY_ROWS;

    for (int d = 0; d < reader->layout.count; d++) {
        const tracks_dataset *dataset = &reader->layout.datasets[d];
        if (is_absent(reader, dataset))
            continue;
        uint64_t *rows = &reader->rows[dataset->table];
        const uint64_t extra = dataset->source == TRACKS_OFFSETS;
        const uint64_t expected = *rows == H5_ANY_ROWS ? H5_ANY_ROWS : *rows + extra;
        TRK_TRY(h5_dataset_open(reader->file, dataset->path, expected, dataset->width, &reader->datasets[d], error));
        *rows = reader->datasets[d].rows - extra;
        reader->datasets[d].saturate = true; /* a signed -1 reads as TRK_NONE */
    }
    return check_offsets(reader, error);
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
    const record_layout layout = tracks_input_layout();
    TRK_TRY(records_count(file, &layout, MAX_EVENTS, &index->input_count, error));
    index->inputs = calloc(index->input_count + 1, sizeof *index->inputs);
    if (!index->inputs)
        return trk_fail(error, "out of memory for /inputs");
    TRK_TRY(records_read_all(file, &layout, index->input_count, index->inputs, error));
    for (uint64_t e = 0; e < index->event_count; e++)
        if (index->input[e] >= index->input_count)
            return trk_fail(error, "/events/input: event %" PRIu64 " names input %" PRIu64 ", but there are %" PRIu64,
                            e, index->input[e], index->input_count);
    return TRK_OK;
}

static trk_status read_index(hid_t file, tracks_index *index, trk_error *error)
{
    const char *modules = "/detector/modules/geometry_id";
    TRK_TRY(h5_count_rows(file, "/events/id", MAX_EVENTS, &index->event_count, error));
    TRK_TRY(read_integers(file, "/events/id", index->event_count, &index->id, error));
    index->module_count = TRK_MAX_MODULES;
    if (!index->bare || h5_exists(file, modules)) {
        TRK_TRY(h5_count_rows(file, modules, TRK_MAX_MODULES, &index->module_count, error));
        TRK_TRY(read_integers(file, modules, index->module_count, &index->geometry_id, error));
    }
    if (index->bare && !h5_exists(file, "/inputs"))
        return TRK_OK;
    TRK_TRY(read_integers(file, "/events/input", index->event_count, &index->input, error));
    TRK_TRY(read_integers(file, "/events/entry", index->event_count, &index->entry, error));
    return read_inputs(file, index, error);
}

static trk_status open_file(tracks_reader *reader, unsigned requests, trk_error *error)
{
    TRK_TRY(h5_open(reader->path, &reader->file, error));
    TRK_TRY(tracks_check_finished(reader->file, requests != TRACKS_AS_STORED, error));
    TRK_TRY(tracks_read_reference(reader->file, &reader->index.reference, error));
    reader->index.bare = !h5_has_attribute(reader->file, "/", "program_version");
    reader->index.lacks_places = !h5_exists(reader->file, "/hits/module") || !h5_exists(reader->file, "/hits/local");
    reader->lacks_fit = tracks_are_hit_lists(reader->file);
    if (requests != TRACKS_AS_STORED && !h5_exists(reader->file, "/tracks/hit_offset"))
        return trk_fail(error, "has no hits: /tracks/hit_offset is missing");
    TRK_TRY(read_index(reader->file, &reader->index, error));
    reader->lacks_shared_hits = !tracks_has_dataset(reader->file, "/tracks/shared_hits");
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
    free(reader->index.inputs);
    free(reader->path);
    free(reader);
}

const tracks_index *tracks_reader_index(const tracks_reader *reader)
{
    return &reader->index;
}

trk_status tracks_reader_verify(const tracks_reader *reader, int first, int stride, trk_error *error)
{
    trk_status status = TRK_OK;
    for (int d = first; d < reader->layout.count && status == TRK_OK; d += stride)
        if (reader->datasets[d].id > 0)
            status = h5_checksum_verify(&reader->datasets[d], reader->layout.datasets[d].type, error);
    return trk_error_in(reader->path, status, error);
}

typedef struct {
    tracks_reader *reader;
    trk_results *results;
    uint64_t first[TRK_TABLE_COUNT]; /* the event's first row in each table, known once the table's owner is read */
} event_reading;

static trk_status offsets_to_counts(const h5_dataset *dataset, const uint64_t *offsets, size_t rows, uint64_t end,
                                    uint32_t *counts, trk_error *error)
{
    TRK_TRY(h5_check_offsets(dataset->path, offsets, rows, end, error));
    for (size_t i = 0; i < rows; i++)
        counts[i] = offsets[i + 1] - offsets[i];
    if (offsets[rows] - offsets[0] > MAX_EVENT_ROWS)
        return trk_fail(error, "%s gives one event more than the limit of %" PRIu64 " rows", dataset->path,
                        MAX_EVENT_ROWS);
    return TRK_OK;
}

/* Also makes room for the rows that are counted. */
static trk_status read_counts(event_reading *reading, int d, uint32_t *counts, trk_error *error)
{
    h5_dataset *dataset = &reading->reader->datasets[d];
    const tracks_dataset *layout = &reading->reader->layout.datasets[d];
    const trk_table table = layout->table, child = layout->child;
    const size_t rows = reading->results->rows[table];
    uint64_t *offsets = calloc(rows + 1, sizeof *offsets);
    if (!offsets)
        return trk_fail(error, "out of memory for %s", dataset->path);
    trk_status status =
        h5_dataset_read_ahead(dataset, H5_TYPE(uint64_t), reading->first[table], rows + 1, offsets, error);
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
    h5_dataset *dataset = &reading->reader->datasets[d];
    const size_t rows = reading->results->rows[layout->table];
    if (rows == 0 || !layout->column)
        return TRK_OK;
    void *values = (void *)tracks_layout_array(layout, reading->results);
    if (dataset->id <= 0) {
        trk_results_blank(reading->results, layout->column, 0);
        return TRK_OK;
    }
    if (layout->source == TRACKS_OFFSETS)
        return read_counts(reading, d, values, error);
    return h5_dataset_read_ahead(dataset, layout->type, reading->first[layout->table], rows, values, error);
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

trk_status tracks_check_modules(const trk_results *results, uint64_t module_count, trk_error *error)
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

static void mark_unfitted(trk_results *event)
{
    for (size_t t = 0; t < event->rows[TRK_TABLE_tracks]; t++) {
        event->tracks_chi2[t] = NAN;
        for (size_t k = 0; k < 15; k++)
            event->tracks_covariance[15 * t + k] = event->tracks_parameters[5 * t + k % 5] = NAN;
    }
}

trk_status tracks_read_event(tracks_reader *reader, uint64_t event, trk_results *results, trk_error *error)
{
    event_reading reading = {reader, results, .first[TRK_TABLE_events] = event};
    trk_status status = read_columns(&reading, error);
    if (status == TRK_OK)
        status = tracks_check_modules(results, reader->index.module_count, error);
    if (status == TRK_OK && reader->lacks_fit)
        mark_unfitted(results);
    if (status == TRK_OK && reader->lacks_shared_hits && results->tracks_hit_count)
        status = count_shared_hits(results, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s: event %" PRIu64, reader->path, reader->index.id[event]);
    return status;
}
