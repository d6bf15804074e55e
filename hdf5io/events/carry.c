#include "hdf5io/events/carry.h"

#include "hdf5io/events/clusters_group.h"
#include "hdf5io/events/tables.h"
#include "hdf5io/h5/copy.h"
#include "hdf5io/h5/direct.h"
#include "hdf5io/h5/write.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CELL_ATTRIBUTES "/measurements/cells"

enum { EVENTS, PARTICLES, TRUE_HITS, TABLE_COUNT, MOST_COLUMNS = 256, MOST_OTHER_PATHS = 16 };

static const char *const table_groups[] = {"/events", "/truth/particles", "/truth/hits"};
static const char *const table_offsets[] = {NULL, PARTICLE_OFFSETS, TRUE_HIT_OFFSETS};

/* The packed file has its own of these, or none. */
static const char *const replaced_paths[] = {EVENT_IDS, "/events/cell_offset", "/events/measurement_offset",
                                             "/cells",  CLUSTERS_GROUP,        NULL};

/* A dataset with a row for each of a table's. */
typedef struct {
    char path[RECORD_PATH_SIZE];
    int table, dimensions;
    hid_t type;
    hsize_t shape[H5S_MAX_RANK];
    size_t width;
    uint64_t address;
} carried_column;

typedef struct {
    const carry_request *request;
    hid_t to;
    bool is_whole; /* it keeps all the events of one input, so whatever that has goes on matching them */
    bool has_truth;
    uint64_t *index[TABLE_COUNT]; /* the output's ids, and its two offsets */
    uint64_t rows[TABLE_COUNT];   /* of the output, so far */
    carried_column columns[MOST_COLUMNS];
    int column_count;
    const char *taken[MOST_COLUMNS + MOST_OTHER_PATHS]; /* the paths that are not copied as they are */
    int taken_count;
    h5_transfer_list *transfers;
    /* Of the input in hand. */
    hid_t from;
    int table;
    uint64_t table_rows[TABLE_COUNT], kept[TABLE_COUNT][2];
} carrier;

static bool is_taken(const carrier *c, const char *path)
{
    for (int i = 0; i < c->taken_count; i++)
        if (strcmp(c->taken[i], path) == 0)
            return true;
    return false;
}

/* Of a whole input, the others are copied as they are stored: compressed, say, or unwritten. */
static bool is_plain(hid_t file, const h5_dataset *dataset, hid_t type)
{
    h5_direct direct;
    const bool plain = h5_direct_locate(file, dataset, type, &direct) && direct.chunks.filter_count == 0;
    h5_direct_free(&direct);
    return plain;
}

static herr_t list_column(hid_t group, const char *name, const H5L_info_t *link, void *context)
{
    (void)group;
    carrier *c = context;
    carried_column *column = &c->columns[c->column_count];
    *column = (carried_column){.table = c->table};
    const int length = snprintf(column->path, sizeof column->path, "%s/%s", table_groups[c->table], name);
    const uint64_t rows = c->is_whole ? H5_ANY_ROWS : c->table_rows[c->table];
    h5_dataset dataset;
    if (length >= RECORD_PATH_SIZE || is_taken(c, column->path) ||
        h5_dataset_open(c->from, column->path, rows, 0, &dataset, &(trk_error){""}) != TRK_OK)
        return 0;
    column->type = h5_native_type(&dataset);
    column->width = dataset.width;
    const hid_t space = H5Dget_space(dataset.id);
    column->dimensions = H5Sget_simple_extent_dims(space, column->shape, NULL);
    H5Sclose(space);
    if (!c->is_whole || (link->type == H5L_TYPE_HARD && is_plain(c->from, &dataset, column->type)))
        c->taken[c->taken_count++] = c->columns[c->column_count++].path;
    else
        H5Tclose(column->type);
    h5_dataset_close(&dataset);
    return c->column_count == MOST_COLUMNS;
}

static void list_columns(carrier *c)
{
    for (const char *const *path = replaced_paths; *path; path++)
        c->taken[c->taken_count++] = *path;
    for (int table = PARTICLES; table < TABLE_COUNT && !c->is_whole; table++)
        c->taken[c->taken_count++] = table_offsets[table];
    for (c->table = c->is_whole ? PARTICLES : EVENTS; c->table < TABLE_COUNT; c->table++)
        if (c->column_count < MOST_COLUMNS && h5_exists(c->from, table_groups[c->table]))
            H5Literate_by_name(c->from, table_groups[c->table], H5_INDEX_NAME, H5_ITER_INC, NULL, list_column, c,
                               H5P_DEFAULT);
}

static trk_status take_offsets(carrier *c, int table, const carried_range *range, trk_error *error)
{
    const uint64_t events = c->table_rows[EVENTS];
    const record_layout layout = table == PARTICLES ? particle_layout() : true_hit_layout();
    TRK_TRY(records_count(c->from, &layout, UINT64_MAX, &c->table_rows[table], error));
    uint64_t *offset = malloc((events + 1) * sizeof *offset);
    if (!offset)
        return trk_fail(error, "out of memory for %s", table_offsets[table]);
    const trk_status status =
        h5_read_offsets(c->from, table_offsets[table], "event", events, c->table_rows[table], offset, error);
    if (status == TRK_OK) {
        c->kept[table][0] = offset[range->first];
        c->kept[table][1] = offset[range->end];
        for (uint64_t i = 0; i <= range->end - range->first; i++)
            c->index[table][c->rows[EVENTS] + i] = c->rows[table] + offset[range->first + i] - offset[range->first];
    }
    free(offset);
    return status;
}

static trk_status take_index(carrier *c, const carried_range *range, trk_error *error)
{
    h5_dataset ids;
    TRK_TRY(h5_dataset_open(c->from, EVENT_IDS, H5_ANY_ROWS, 1, &ids, error));
    c->table_rows[EVENTS] = ids.rows;
    c->kept[EVENTS][0] = range->first;
    c->kept[EVENTS][1] = range->end;
    const trk_status status = h5_dataset_read(&ids, H5T_NATIVE_UINT64, range->first, range->end - range->first,
                                              c->index[EVENTS] + c->rows[EVENTS], error);
    h5_dataset_close(&ids);
    TRK_TRY(status);
    const bool has_truth = h5_exists(c->from, "/truth");
    if (range == c->request->ranges) {
        c->has_truth = has_truth;
        c->is_whole = c->request->count == 1 && range->end - range->first == c->table_rows[EVENTS];
    }
    if (has_truth != c->has_truth)
        return trk_misuse(error, "has %s/truth, unlike the first input; pack it by itself", has_truth ? "" : "no ");
    for (int table = PARTICLES; table < TABLE_COUNT && has_truth && !c->is_whole; table++)
        TRK_TRY(take_offsets(c, table, range, error));
    return TRK_OK;
}

static trk_status refuse_other_cells(hid_t from, trk_error *error)
{
    static const char *const known[] = {"/cells/module",     "/cells/channel0", "/cells/channel1",
                                        "/cells/activation", PACKED_GROUP,      NULL};
    trk_error found;
    if (!h5_finds_other(from, "/cells", known, false, &found))
        return TRK_OK;
    return trk_misuse(error, "has %s, but packed clusters keep no cells; move that out of /cells, or remove it",
                      found.message);
}

static trk_status refuse_uncut(const carrier *c, const char *group, trk_error *error)
{
    trk_error found;
    if (!h5_finds_other(c->from, group, c->taken, false, &found))
        return TRK_OK;
    return trk_misuse(error,
                      "cannot tell which rows of %s belong to the events that are kept; pack all of this file, and "
                      "by itself",
                      found.message);
}

static trk_status refuse_own_objects(carrier *c, trk_error *error)
{
    static const char dropped[] = "/measurements/" LOOPERS_DROPPED;
    const char *const shared[] = {"/detector", "/format", "/format_version", dropped, NULL};
    memcpy((void *)(c->taken + c->taken_count), (const void *)shared, sizeof shared);
    trk_error found;
    const bool finds = h5_finds_other(c->from, "/", c->taken, true, &found);
    c->taken[c->taken_count] = NULL;
    return finds ? trk_misuse(error, "has %s, and only the first input's is kept; pack it by itself", found.message)
                 : TRK_OK;
}

static trk_status refuse_losses(carrier *c, const char *path, trk_error *error)
{
    TRK_TRY(refuse_other_cells(c->from, error));
    if (!paths_are_same_file(path, c->request->paths[c->request->ranges->input]))
        return refuse_own_objects(c, error);
    for (int i = 0; i < 2 && !c->is_whole; i++)
        TRK_TRY(refuse_uncut(c, i == 0 ? "/events" : "/truth", error));
    return TRK_OK;
}

static trk_status check_column(const carrier *c, const carried_column *column, trk_error *error)
{
    const uint64_t *kept = c->kept[column->table];
    h5_dataset dataset;
    TRK_TRY(h5_dataset_open(c->from, column->path, c->table_rows[column->table], column->width, &dataset, error));
    const hid_t type = h5_native_type(&dataset);
    const trk_status status =
        H5Tequal(type, column->type) > 0
            ? h5_dataset_check_written(&dataset, kept[0], kept[1] - kept[0], error)
            : trk_misuse(error, "%s has another type than in the first input; pack it by itself", column->path);
    H5Tclose(type);
    h5_dataset_close(&dataset);
    return status;
}

/* Until the column has its room, a transfer's address counts from the column's start. */
static trk_status list_transfers(carrier *c, uint64_t input, trk_error *error)
{
    for (const carried_column *column = c->columns; column < c->columns + c->column_count; column++) {
        const uint64_t *kept = c->is_whole ? (const uint64_t[]){0, column->shape[0]} : c->kept[column->table];
        if (!c->is_whole)
            TRK_TRY(check_column(c, column, error));
        h5_transfer transfer = {.file = input, .first = kept[0], .rows = kept[1] - kept[0]};
        transfer.row_bytes = column->width * H5Tget_size(column->type);
        transfer.address = c->rows[column->table] * transfer.row_bytes;
        memcpy(transfer.dataset, column->path, sizeof transfer.dataset);
        TRK_TRY(h5_transfer_add(c->transfers, transfer, error));
    }
    for (int table = 0; table < TABLE_COUNT; table++)
        c->rows[table] += c->kept[table][1] - c->kept[table][0];
    return TRK_OK;
}

static trk_status survey_input(carrier *c, const carried_range *range, trk_error *error)
{
    TRK_TRY(h5_check_copyable(c->from, c->request->output, error));
    TRK_TRY(take_index(c, range, error));
    if (range == c->request->ranges)
        list_columns(c);
    TRK_TRY(refuse_losses(c, c->request->paths[range->input], error));
    return list_transfers(c, range->input, error);
}

static trk_status make_room(carrier *c, trk_error *error)
{
    for (carried_column *column = c->columns; column < c->columns + c->column_count; column++) {
        column->shape[0] = c->is_whole ? column->shape[0] : c->rows[column->table];
        TRK_TRY(h5_transfer_make_room(c->to, column->path, column->type, column->dimensions, column->shape,
                                      &column->address, error));
        for (size_t i = 0; i < c->transfers->count; i++)
            if (strcmp(c->transfers->items[i].dataset, column->path) == 0)
                c->transfers->items[i].address += column->address;
        TRK_TRY(h5_copy_attributes(c->from, column->path, c->to, column->path, error));
    }
    return TRK_OK;
}

static trk_status write_index(const carrier *c, trk_error *error)
{
    const uint64_t events = c->rows[EVENTS];
    TRK_TRY(clusters_group_write_index(c->to, EVENT_IDS, c->index[EVENTS], events, error));
    TRK_TRY(h5_copy_attributes(c->from, EVENT_IDS, c->to, EVENT_IDS, error));
    for (int table = PARTICLES; table < TABLE_COUNT && c->has_truth && !c->is_whole; table++) {
        const char *path = table_offsets[table];
        TRK_TRY(h5_write_table(MPI_COMM_SELF, c->to, path, H5T_NATIVE_UINT64, events + 1, 1, c->index[table], error));
        TRK_TRY(h5_copy_attributes(c->from, path, c->to, path, error));
    }
    return TRK_OK;
}

/* Such as the activations' unit, which is also the charges'. */
static trk_status keep_cell_attributes(const carrier *c, trk_error *error)
{
    static const char *const names[] = {"", "/module", "/channel0", "/channel1", "/activation"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char from[RECORD_PATH_SIZE], to[RECORD_PATH_SIZE];
        snprintf(from, sizeof from, "%s%s", i > 0 && h5_exists(c->from, PACKED_GROUP) ? PACKED_GROUP : "/cells",
                 names[i]);
        snprintf(to, sizeof to, CELL_ATTRIBUTES "%s", names[i]);
        if (h5_exists(c->from, from))
            TRK_TRY(h5_copy_attributes(c->from, from, c->to, to, error));
    }
    const char *offsets = row_offsets_path(false);
    return h5_exists(c->from, offsets) ? h5_copy_attributes(c->from, offsets, c->to, CELL_ATTRIBUTES "/offset", error)
                                       : TRK_OK;
}

static trk_status copy_first_input(carrier *c, const carried_range *range, trk_error *error)
{
    (void)range;
    trk_status status = make_room(c, error);
    if (status == TRK_OK)
        status = write_index(c, error);
    if (status == TRK_OK)
        status = h5_copy_all(c->from, c->to, c->taken, error);
    if (status == TRK_OK)
        status = keep_cell_attributes(c, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "copying to %s", c->request->output);
    return status;
}

static trk_status with_input(carrier *c, const carried_range *range,
                             trk_status (*work)(carrier *, const carried_range *, trk_error *), trk_error *error)
{
    const char *path = c->request->paths[range->input];
    TRK_TRY(trk_error_in(path, h5_open(path, &c->from, error), error));
    const trk_status status = work(c, range, error);
    H5Fclose(c->from);
    return trk_error_in(path, status, error);
}

static trk_status carry_all(carrier *c, trk_error *error)
{
    const carried_range *first = c->request->ranges, *end = first + c->request->count;
    uint64_t events = 0;
    for (const carried_range *range = first; range < end; range++)
        events += range->end - range->first;
    for (int table = 0; table < TABLE_COUNT; table++)
        if (!(c->index[table] = calloc(events + 1, sizeof *c->index[table])))
            return trk_fail(error, "out of host memory");
    for (const carried_range *range = first; range < end; range++)
        TRK_TRY(with_input(c, range, survey_input, error));
    return with_input(c, first, copy_first_input, error);
}

trk_status carry_over(const carry_request *request, hid_t to, h5_transfer_list *transfers, trk_error *error)
{
    carrier *c = malloc(sizeof *c);
    if (!c)
        return trk_fail(error, "out of host memory");
    *c = (carrier){.request = request, .to = to, .transfers = transfers};
    const trk_status status = carry_all(c, error);
    for (int i = 0; i < c->column_count; i++)
        H5Tclose(c->columns[i].type);
    for (int table = 0; table < TABLE_COUNT; table++)
        free(c->index[table]);
    free(c);
    return status;
}
