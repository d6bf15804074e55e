#include "hdf5io/tracks/layout.h"

#include <stdio.h>
#include <string.h>

static const char *const table_names[] = {
#define X(table) #table,
    TRK_RESULT_TABLES(X)
#undef X
};

/* hit_count becomes hit_offset, into the table hits. */
static void turn_counts_into_offsets(tracks_dataset *dataset, const char *name)
{
    for (trk_table child = 0; child < TRK_TABLE_COUNT; child++) {
        const size_t singular = strlen(table_names[child]) - 1;
        if (strncmp(name, table_names[child], singular) != 0 || strcmp(name + singular, "_count") != 0)
            continue;
        snprintf(dataset->path, sizeof dataset->path, "/%s/%.*s_offset", table_names[dataset->table], (int)singular,
                 name);
        dataset->meaning = "row i owns the rows offset[i] up to offset[i + 1] of the table that this names";
        dataset->source = TRACKS_OFFSETS;
        dataset->type = H5T_NATIVE_UINT64;
        dataset->child = child;
    }
}

static void add(tracks_layout *layout, const char *name, tracks_dataset dataset)
{
    snprintf(dataset.path, sizeof dataset.path, "/%s/%s", table_names[dataset.table], name);
    turn_counts_into_offsets(&dataset, name);
    dataset.row_bytes = dataset.width * H5Tget_size(dataset.type);
    layout->datasets[layout->count++] = dataset;
}

static void add_origin(tracks_layout *layout, const char *name, tracks_source source, hid_t type, const char *meaning)
{
    add(layout, name,
        (tracks_dataset){.meaning = meaning, .table = TRK_TABLE_events, .type = type, .width = 1, .source = source});
}

void tracks_layout_make(unsigned requests, tracks_layout *layout)
{
    layout->count = 0;
    add_origin(layout, "id", TRACKS_ID, H5T_NATIVE_UINT64, "the experiment's event number");
    add_origin(layout, "input", TRACKS_INPUT, H5T_NATIVE_UINT32, "row in /inputs");
    add_origin(layout, "entry", TRACKS_ENTRY, H5T_NATIVE_UINT64, "the event's row in that input");
#define X(owner, name, number, numbers, request, words)  \
    if ((requests & (request)) == (request))             \
        add(layout, #name,                               \
            (tracks_dataset){.meaning = (words),         \
                             .table = TRK_TABLE_##owner, \
                             .type = H5_TYPE(number),    \
                             .width = (numbers),         \
                             .source = TRACKS_COPIED,    \
                             .member = offsetof(trk_results, owner##_##name)});
    TRK_RESULT_COLUMNS(X)
#undef X
}

bool tracks_is_diagnostic(const tracks_dataset *dataset)
{
    const size_t member = dataset->member;
    return member == offsetof(trk_results, events_limited) || member == offsetof(trk_results, tracks_inner_holes) ||
           member == offsetof(trk_results, tracks_shared_hits) || member == offsetof(trk_results, tracks_outliers);
}

void tracks_layout_of(const tracks_header *header, tracks_layout *layout)
{
    tracks_layout_make((unsigned)header->requests, layout);
    int kept = 0;
    for (int i = 0; i < layout->count; i++)
        if (!(header->lacks_diagnostics && tracks_is_diagnostic(&layout->datasets[i])))
            layout->datasets[kept++] = layout->datasets[i];
    layout->count = kept;
}

const void *tracks_layout_array(const tracks_dataset *dataset, const trk_results *results)
{
    const void *array = NULL;
    memcpy((void *)&array, (const char *)results + dataset->member, sizeof array);
    return array;
}

size_t tracks_layout_bytes(const tracks_layout *layout, const trk_results *results)
{
    size_t bytes = 0;
    for (int i = 0; i < layout->count; i++)
        bytes += results->rows[layout->datasets[i].table] * layout->datasets[i].row_bytes;
    return bytes;
}
