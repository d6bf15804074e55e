#include "hdf5io/tracks/layout.h"

#include <stdio.h>

static void add(tracks_layout *layout, const char *path, tracks_dataset dataset)
{
    snprintf(dataset.path, sizeof dataset.path, "/%s", path);
    dataset.row_bytes = dataset.width * H5Tget_size(dataset.type);
    layout->datasets[layout->count++] = dataset;
}

static void add_origin(tracks_layout *layout, const char *path, tracks_source source, hid_t type, const char *meaning)
{
    add(layout, path,
        (tracks_dataset){.meaning = meaning, .table = TRK_TABLE_events, .type = type, .width = 1, .source = source});
}

static void add_column(tracks_layout *layout, const trk_result_column *column)
{
#define X(table, name, type, ...) H5_TYPE(type),
    const hid_t types[] = {TRK_RESULT_COLUMNS(X)};
#undef X
    tracks_dataset dataset = {.meaning = column->meaning,
                              .table = column->table,
                              .type = types[column - trk_result_columns],
                              .width = column->width,
                              .source = TRACKS_COPIED,
                              .child = trk_counted_table(column),
                              .column = column};
    if (dataset.child != TRK_TABLE_events) {
        dataset.meaning = "row i owns the rows offset[i] up to offset[i + 1] of the table that this names";
        dataset.source = TRACKS_OFFSETS;
        dataset.type = H5T_NATIVE_UINT64;
    }
    add(layout, trk_public_path(column), dataset);
}

/* An owner comes before its table, wherever the list has their columns. */
static void make(unsigned requests, const bool *lacks, tracks_layout *layout)
{
    layout->count = 0;
    add_origin(layout, "events/id", TRACKS_ID, H5T_NATIVE_UINT64, "the experiment's event number");
    add_origin(layout, "events/input", TRACKS_INPUT, H5T_NATIVE_UINT32, "row in /inputs");
    add_origin(layout, "events/entry", TRACKS_ENTRY, H5T_NATIVE_UINT64, "the event's row in that input");
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        FOR_RESULT_COLUMNS (column)
            if (column->table == table && trk_is_requested(column, requests) && !lacks[column - trk_result_columns])
                add_column(layout, column);
}

void tracks_layout_make(unsigned requests, tracks_layout *layout)
{
    make(requests, (bool[TRK_RESULT_COLUMN_COUNT]){false}, layout);
}

void tracks_layout_of(const tracks_header *header, tracks_layout *layout)
{
    make((unsigned)header->requests, header->lacks_column, layout);
    for (int i = 0; i < layout->count && header->reference.is_plane; i++)
        if (layout->datasets[i].column == &trk_result_columns[TRK_RESULT_tracks_parameters])
            layout->datasets[i].meaning = "u, v, phi, theta and q/p on the file's reference_plane";
}

const void *tracks_layout_array(const tracks_dataset *dataset, const trk_results *results)
{
    return dataset->column ? trk_column_at(results, dataset->column->member) : NULL;
}

size_t tracks_layout_bytes(const tracks_layout *layout, const trk_results *results)
{
    size_t bytes = 0;
    for (int i = 0; i < layout->count; i++)
        bytes += results->rows[layout->datasets[i].table] * layout->datasets[i].row_bytes;
    return bytes;
}
