/* hdf5io/events/rows.c: reads the cells or measurements of an open events file. */
#include "hdf5io/events/packing.h"
#include "hdf5io/events/reader_state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum { COLUMN_ALIGNMENT = 64 };

static const uint64_t *offsets_into(const events_reader *reader, int column)
{
    return column == TRK_INPUT_PACKED ? reader->index.packed_offset : reader->index.offset;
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

trk_events events_stored(const events_reader *reader, uint64_t first, uint32_t count, trk_row_source source)
{
    const events_index *index = &reader->index;
    source.columns = index->columns;
    return (trk_events){.count = count,
                        .clustered = index->clustered,
                        .offset = index->offset + first,
                        .packed_offset = index->packed_offset ? index->packed_offset + first : NULL,
                        .frames = index->frames,
                        .frame_count = index->frame_count,
                        .source = source};
}

trk_status events_read_rows(events_reader *reader, int column, uint64_t first_row, uint64_t rows, void *to,
                            trk_error *error)
{
    return trk_error_in(reader->path, read_column(reader, &reader->columns[column], first_row, rows, to, error), error);
}

static trk_status read_ids(events_reader *reader, uint64_t event, uint64_t **ids, trk_error *error)
{
    const events_index *index = &reader->index;
    if (!event_is_readable(index, event))
        return trk_fail(error, "has no event in row %" PRIu64 " that is within the limits", event);
    if (reader->ids.id <= 0)
        TRK_TRY(h5_dataset_open(reader->file, MEASUREMENT_IDS, index->offset[index->count], 1, &reader->ids, error));
    const uint64_t first = index->offset[event], rows = index->offset[event + 1] - first;
    if (!(*ids = calloc(rows + 1, sizeof **ids)))
        return trk_fail(error, "out of memory for " MEASUREMENT_IDS);
    return h5_dataset_read_ahead(&reader->ids, H5T_NATIVE_UINT64, first, rows, *ids, error);
}

trk_status events_read_ids(events_reader *reader, uint64_t event, uint64_t **ids, trk_error *error)
{
    *ids = NULL;
    return trk_error_in(reader->path, read_ids(reader, event, ids, error), error);
}

trk_status events_check_unchanged(const events_reader *reader, trk_error *error)
{
    /* Reading through HDF5 checks for itself, and direct columns are all in one file. */
    FOR_STORED_COLUMNS (c, reader)
        if (reader->columns[c].is_direct)
            return h5_sources_check_unchanged(&reader->columns[c].dataset.sources, 0, UINT64_MAX, error);
    return TRK_OK;
}

trk_status events_check_written(const events_reader *reader, trk_error *error)
{
    trk_status status = TRK_OK;
    for (uint64_t first = 0, end = 0; first < reader->index.count && status == TRK_OK; first = ++end) {
        while (event_is_readable(&reader->index, end))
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
    if (index->frames)
        return trk_fail(error, "%s: holds packed clusters; `trkmpi unpack` makes measurements of them", reader->path);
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
