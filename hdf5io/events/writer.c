/* hdf5io/events/writer.c: appends events to a draft, which takes its name at the end. A table's datasets are made when
 * its first rows come, as only then is it known how large their chunks should be. */
#include "hdf5io/draft.h"
#include "hdf5io/events/detector_group.h"
#include "hdf5io/events/file.h"
#include "hdf5io/events/growing.h"
#include "hdf5io/events/tables.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS, PARTICLES, TRUE_HITS, TABLE_COUNT };

typedef struct {
    record_layout layout;
    const char *offsets_path;
    growing_column offsets, columns[RECORD_MAX_MEMBERS];
} event_table;

struct events_writer {
    MPI_Comm ranks;
    int rank, table_count;
    char *path;
    output_draft draft;
    events_layout layout;
    unsigned row_columns; /* the set that the first rows had; 0 until they come */
    tracks_access access;
    growing_column ids;
    event_table tables[TABLE_COUNT];
};

/* One rank's part of an append to one table. */
typedef struct {
    uint64_t *end; /* of each event's rows, counted from this part's start */
    uint64_t rows;
    const void *columns[RECORD_MAX_MEMBERS];
    void *storage; /* of gathered columns */
} table_part;

static trk_status agree(const events_writer *writer, trk_status status, trk_error *error)
{
    return h5_agree(writer->ranks, status, error);
}

static trk_status create_file(events_writer *writer, trk_error *error)
{
    TRK_TRY(agree(writer, draft_check_target(writer->path, writer->layout.force, error), error));
    TRK_TRY(draft_open(writer->ranks, writer->path, &writer->draft, error));
    const trk_status status =
        tracks_access_create(writer->ranks, writer->draft.file.text, &(tracks_storage){0}, &writer->access, error);
    return trk_error_in(writer->path, status, error);
}

static trk_status create_index_column(events_writer *writer, const char *path, growing_column *target, trk_error *error)
{
    return growing_create(&writer->access, path, H5T_NATIVE_UINT64, 1, (double)writer->layout.expected_events, target,
                          error);
}

static trk_status start_file(events_writer *writer, const trk_detector *detector, trk_error *error)
{
    TRK_TRY(tracks_access_reserve(&writer->access, detector_group_bytes(detector), error));
    const int version =
        writer->layout.clustered && writer->layout.has_ids ? EVENTS_CLUSTERS_VERSION : EVENTS_FORMAT_VERSION;
    TRK_TRY(agree(writer, h5_write_format(writer->access.file, EVENTS_FORMAT, version, error), error));
    TRK_TRY(detector_group_write(writer->ranks, writer->access.file, detector, error));
    TRK_TRY(create_index_column(writer, EVENT_IDS, &writer->ids, error));
    const uint64_t zero = 0;
    const h5_share first = h5_share_rows(writer->ranks, writer->rank == 0);
    for (event_table *table = writer->tables; table < writer->tables + writer->table_count; table++) {
        TRK_TRY(create_index_column(writer, table->offsets_path, &table->offsets, error));
        TRK_TRY(growing_append(&writer->access, &table->offsets, first, &zero, error));
    }
    return TRK_OK;
}

static void free_writer(events_writer *writer)
{
    if (!writer)
        return;
    draft_close(&writer->draft);
    free(writer->path);
    free(writer);
}

static record_layout written_rows(events_layout layout, unsigned columns)
{
    record_layout rows = row_layout(layout.clustered, columns);
    if (layout.clustered && layout.has_ids)
        rows.members[__builtin_popcount(columns)] = RECORD_MEMBER(trk_events, uint64_t, id, 1, false);
    return rows;
}

static bool has_true_hit_ids(events_layout layout)
{
    return layout.has_ids && layout.has_truth && !layout.clustered;
}

static events_writer *new_writer(MPI_Comm ranks, const char *path, events_layout layout)
{
    events_writer *writer = calloc(1, sizeof *writer);
    if (!writer)
        return NULL;
    writer->ranks = ranks;
    writer->draft.lock = -1;
    MPI_Comm_rank(ranks, &writer->rank);
    writer->layout = layout;
    writer->table_count = layout.has_truth ? TABLE_COUNT : 1;
    writer->tables[ROWS].layout = written_rows(layout, trk_required_columns(layout.clustered));
    writer->tables[ROWS].offsets_path = row_offsets_path(layout.clustered);
    writer->tables[PARTICLES].layout = particle_layout();
    writer->tables[PARTICLES].offsets_path = PARTICLE_OFFSETS;
    writer->tables[TRUE_HITS].layout = true_hit_layout();
    if (!has_true_hit_ids(layout))
        writer->tables[TRUE_HITS].layout.members[TRUE_HIT_IDS_MEMBER].name = NULL;
    writer->tables[TRUE_HITS].offsets_path = TRUE_HIT_OFFSETS;
    writer->path = strdup(path);
    if (writer->path)
        return writer;
    free_writer(writer);
    return NULL;
}

trk_status events_create(MPI_Comm ranks, const char *path, const trk_detector *detector, events_layout layout,
                         events_writer **writer, trk_error *error)
{
    *writer = NULL;
    events_writer *created = new_writer(ranks, path, layout);
    trk_status status = h5_agree(ranks, created ? TRK_OK : trk_fail(error, "out of memory"), error);
    if (created && status == TRK_OK)
        status = create_file(created, error);
    if (!created || status != TRK_OK) {
        free_writer(created);
        return created ? status : TRK_FAILED;
    }
    if (trk_error_in(created->path, start_file(created, detector, error), error) != TRK_OK) {
        events_abandon(created);
        return TRK_FAILED;
    }
    *writer = created;
    return TRK_OK;
}

static trk_status create_columns(events_writer *writer, event_table *table, double expected_rows, trk_error *error)
{
    for (int i = 0; table->layout.members[i].name; i++) {
        const record_member *member = &table->layout.members[i];
        char path[RECORD_PATH_SIZE];
        record_path(&table->layout, member, path);
        TRK_TRY(growing_create(&writer->access, path, member->type, member->width, expected_rows, &table->columns[i],
                               error));
    }
    return TRK_OK;
}

static trk_status append_part(events_writer *writer, event_table *table, h5_share events, table_part *part,
                              trk_error *error)
{
    const h5_share rows = h5_share_rows(writer->ranks, part->rows);
    for (uint64_t i = 0; i < events.mine; i++)
        part->end[i] += table->columns[0].column.rows + rows.before;
    TRK_TRY(growing_append(&writer->access, &table->offsets, events, part->end, error));
    if (rows.total == 0)
        return TRK_OK;
    if (table->columns[0].column.id == 0) {
        const double expected = (double)writer->layout.expected_events;
        const double appends = expected > 0 ? fmax(expected / (double)events.total, 1) : CHUNKS_WANTED;
        TRK_TRY(create_columns(writer, table, appends * (double)rows.total, error));
    }
    for (int i = 0; table->layout.members[i].name; i++)
        TRK_TRY(growing_append(&writer->access, &table->columns[i], rows, part->columns[i], error));
    return TRK_OK;
}

static void borrow_rows(const record_layout *layout, const trk_events *events, table_part *part)
{
    for (uint32_t event = 0; event < events->count; event++)
        part->rows = part->end[event] = events->offset[event + 1] - events->offset[0];
    for (int i = 0; layout->members[i].name; i++)
        part->columns[i] = trk_column_at(events, layout->members[i].offset);
}

static bool gather_truth(const record_layout *layout, int table, const trk_truth *truth, uint32_t events,
                         table_part *part)
{
    for (uint32_t event = 0; event < events; event++) {
        part->rows += table == PARTICLES ? truth[event].particle_count : truth[event].hit_count;
        part->end[event] = part->rows;
    }
    void *next = part->storage = malloc(part->rows * layout->size + 1);
    if (!next)
        return false;
    for (int i = 0; layout->members[i].name; i++) {
        part->columns[i] = next;
        const bool is_weight = table == TRUE_HITS && layout->members[i].offset == offsetof(trk_true_hit, weight);
        for (const trk_truth *of = truth; events > 0 && of < truth + events; of++) {
            void *start = next;
            next = table == PARTICLES
                       ? records_gather(layout, &layout->members[i], of->particles, of->particle_count, start)
                       : records_gather(layout, &layout->members[i], of->hits, of->hit_count, start);
            if (is_weight && !of->weighted)
                memset(start, 0, of->hit_count * sizeof(float));
        }
    }
    return true;
}

static trk_status append_table(events_writer *writer, int table, h5_share share, const trk_events *events,
                               const trk_truth *truth, trk_error *error)
{
    const record_layout *layout = &writer->tables[table].layout;
    table_part part = {.end = calloc(events->count + 1, sizeof *part.end)};
    bool ready = part.end != NULL;
    if (ready && table == ROWS)
        borrow_rows(layout, events, &part);
    else if (ready)
        ready = gather_truth(layout, table, truth, events->count, &part);
    trk_status status = agree(writer, ready ? TRK_OK : trk_fail(error, "out of memory"), error);
    if (ready && status == TRK_OK)
        status = append_part(writer, &writer->tables[table], share, &part, error);
    free(part.end);
    free(part.storage);
    return status;
}

/* Only ranks that have rows can tell which columns those have. */
static trk_status settle_row_columns(events_writer *writer, const trk_events *events, trk_error *error)
{
    const bool has_rows = events->count > 0 && events->offset[events->count] > events->offset[0];
    const unsigned mine = has_rows ? trk_events_columns(events) : 0;
    if (writer->row_columns == 0) {
        MPI_Allreduce(&mine, &writer->row_columns, 1, MPI_UNSIGNED, MPI_BOR, writer->ranks);
        if (writer->row_columns != 0)
            writer->tables[ROWS].layout = written_rows(writer->layout, writer->row_columns);
    }
    const bool fits = !has_rows || mine == writer->row_columns;
    return agree(writer, fits ? TRK_OK : trk_fail(error, "the events do not all have the same columns"), error);
}

trk_status events_append(events_writer *writer, const trk_events *events, const uint64_t *ids, const trk_truth *truth,
                         trk_error *error)
{
    const h5_share share = h5_share_rows(writer->ranks, events->count);
    trk_status status = settle_row_columns(writer, events, error);
    if (status == TRK_OK)
        status = growing_append(&writer->access, &writer->ids, share, ids, error);
    for (int table = 0; table < writer->table_count && status == TRK_OK; table++)
        status = append_table(writer, table, share, events, truth, error);
    return trk_error_in(writer->path, status, error);
}

hid_t events_file_of(const events_writer *writer)
{
    return writer->access.file;
}

/* Closes all of them, whatever fails. */
static trk_status close_columns(events_writer *writer, trk_error *error)
{
    int failures = h5_column_close(&writer->ids.column, error) != TRK_OK;
    for (event_table *table = writer->tables; table < writer->tables + writer->table_count; table++) {
        failures += h5_column_close(&table->offsets.column, error) != TRK_OK;
        for (int i = 0; table->layout.members[i].name; i++)
            failures += h5_column_close(&table->columns[i].column, error) != TRK_OK;
    }
    return failures > 0 ? TRK_FAILED : TRK_OK;
}

static trk_status complete_columns(events_writer *writer, trk_error *error)
{
    for (event_table *table = writer->tables; table < writer->tables + writer->table_count; table++)
        if (table->columns[0].column.id == 0)
            TRK_TRY(create_columns(writer, table, 0, error));
    if (has_true_hit_ids(writer->layout)) {
        const char *text = "the user's own id of this cluster; all ones for none";
        TRK_TRY(agree(writer, h5_write_text(writer->access.file, TRUE_HIT_IDS, TRUE_HIT_IDS_MARK, text, error), error));
    }
    return agree(writer, close_columns(writer, error), error);
}

static trk_status give_name(const events_writer *writer, trk_error *error)
{
    TRK_TRY(draft_check_target(writer->path, writer->layout.force, error));
    return draft_publish(&writer->draft, error);
}

trk_status events_finish(events_writer *writer, trk_error *error)
{
    if (trk_error_in(writer->path, complete_columns(writer, error), error) != TRK_OK) {
        events_abandon(writer);
        return TRK_FAILED;
    }
    trk_status status = trk_error_in(writer->path, tracks_access_close(&writer->access, error), error);
    if (status == TRK_OK)
        status = agree(writer, writer->rank == 0 ? give_name(writer, error) : TRK_OK, error);
    free_writer(writer);
    return status;
}

void events_abandon(events_writer *writer)
{
    if (!writer)
        return;
    tracks_access_abandon(&writer->access);
    free_writer(writer);
}
