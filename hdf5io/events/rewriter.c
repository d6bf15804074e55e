#include "hdf5io/events/rewriter.h"

#include "hdf5io/events/tables.h"
#include "hdf5io/h5/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

_Static_assert((int)TRK_INPUT_module == PACKED_MODULE && (int)TRK_INPUT_activation == PACKED_ACTIVATION,
               "the packed columns are the first input columns");

static const char *const plain_paths[] = {"/cells/module", "/cells/channel0", "/cells/channel1", "/cells/activation",
                                          NULL};

/* Where a packed file keeps the attributes of those datasets. */
static const char *const attribute_paths[] = {PACKED_GROUP "/module", PACKED_GROUP "/channel0",
                                              PACKED_GROUP "/channel1", PACKED_GROUP "/activation"};

trk_status rewriter_check(const events_rewriter *rewriter, trk_error *error)
{
    TRK_TRY(draft_check_target(rewriter->output, true, error));
    hid_t file;
    TRK_TRY(trk_error_in(rewriter->input, h5_open(rewriter->input, &file, error), error));
    const trk_status status = rewriter->packs && h5_exists(file, PACKED_GROUP)
                                  ? trk_fail(error, "has a " PACKED_GROUP " of its own, where the packed cells belong")
                                  : h5_check_copyable(file, rewriter->output, error);
    H5Fclose(file);
    TRK_TRY(trk_error_in(rewriter->input, status, error));
    return draft_check_target(rewriter->output, rewriter->force, error);
}

static double value_read(const trk_events *events, int column, uint64_t row)
{
    if (column == PACKED_ACTIVATION)
        return events->activation[row];
    if (column == PACKED_MODULE)
        return events->module[row];
    return column == PACKED_CHANNEL0 ? events->channel0[row] : events->channel1[row];
}

static trk_status compare_column(const h5_dataset *dataset, int column, const trk_events *events, trk_error *error)
{
    const uint64_t first = events->offset[0], rows = events->offset[events->count] - first;
    double *stored = malloc(rows * sizeof *stored + 1);
    trk_status status = stored ? h5_dataset_read(dataset, H5T_NATIVE_DOUBLE, first, rows, stored, error)
                               : trk_fail(error, "out of memory for %s", dataset->path);
    for (uint64_t i = 0; i < rows && status == TRK_OK; i++) {
        const double read = value_read(events, column, i);
        if (read != stored[i] && !(isnan(read) && isnan(stored[i])))
            status =
                trk_fail(error,
                         "%s has %.17g in row %" PRIu64 ", which is read as %.17g; pass --narrow to pack the cells "
                         "as they are read, which gives the same tracks",
                         dataset->path, stored[i], first + i, read);
    }
    free(stored);
    return status;
}

static trk_status check_column_exact(hid_t file, int column, const trk_events *events, trk_error *error)
{
    h5_dataset dataset;
    TRK_TRY(h5_dataset_open(file, plain_paths[column], H5_ANY_ROWS, 1, &dataset, error));
    const hid_t type = H5Dget_type(dataset.id);
    const bool is_native = H5Tequal(type, row_member(column).type) > 0;
    H5Tclose(type);
    const trk_status status = is_native ? TRK_OK : compare_column(&dataset, column, events, error);
    h5_dataset_close(&dataset);
    return status;
}

trk_status rewriter_check_exact(const events_rewriter *rewriter, const trk_events *events, trk_error *error)
{
    hid_t file;
    TRK_TRY(trk_error_in(rewriter->input, h5_open(rewriter->input, &file, error), error));
    trk_status status = TRK_OK;
    for (int c = 0; c < PACKED_COLUMNS && status == TRK_OK; c++)
        status = check_column_exact(file, c, events, error);
    H5Fclose(file);
    return trk_error_in(rewriter->input, status, error);
}

static trk_status create_plain_columns(events_rewriter *rewriter, double rows, trk_error *error)
{
    const unsigned columns = trk_packed_columns(rewriter->clustered);
    const record_layout layout = row_layout(rewriter->clustered, columns);
    FOR_INPUT_COLUMNS (c, columns) {
        const record_member member = row_member(c);
        char path[RECORD_PATH_SIZE];
        record_path(&layout, &member, path);
        TRK_TRY(growing_create(&rewriter->access, path, member.type, member.width, rows, &rewriter->columns[c], error));
    }
    return TRK_OK;
}

static trk_status create_offsets(events_rewriter *rewriter, const char *path, double events, trk_error *error)
{
    tracks_access *access = &rewriter->access;
    TRK_TRY(growing_create(access, path, H5T_NATIVE_UINT64, 1, events, &rewriter->offsets, error));
    return growing_append(access, &rewriter->offsets, h5_share_rows(access->ranks, access->rank == 0), &(uint64_t){0},
                          error);
}

static trk_status create_columns(events_rewriter *rewriter, const events_index *index, trk_error *error)
{
    const double rows = (double)index->offset[index->count], events = (double)index->count;
    if (rewriter->clustered)
        TRK_TRY(create_offsets(rewriter, row_offsets_path(true), events, error));
    if (!rewriter->packs)
        return create_plain_columns(rewriter, rows, error);
    /* A cell takes about a word, and a tiny event a dozen more. Expecting a quarter of that wastes less of the last
     * chunk. */
    const double words = (rows + 12 * events) / 4;
    TRK_TRY(growing_create(&rewriter->access, PACKED_WORDS, H5T_NATIVE_UINT32, 1, words, &rewriter->words, error));
    return create_offsets(rewriter, PACKED_OFFSETS, events, error);
}

trk_status rewriter_open(events_rewriter *rewriter, MPI_Comm ranks, const events_index *index, trk_error *error)
{
    TRK_TRY(draft_open(ranks, rewriter->output, &rewriter->draft, error));
    const tracks_storage storage = {.large_attributes = true};
    const trk_status status =
        tracks_access_create(ranks, rewriter->draft.file.text, &storage, &rewriter->access, error);
    rewriter->is_open = status == TRK_OK;
    return trk_error_in(rewriter->output, rewriter->is_open ? create_columns(rewriter, index, error) : status, error);
}

/* `ends` count from this rank's first row, which goes to row `start`. */
static trk_status append_offsets(events_rewriter *rewriter, uint32_t events, const uint64_t *ends, uint64_t start,
                                 trk_error *error)
{
    MPI_Comm ranks = rewriter->access.ranks;
    uint64_t *offsets = malloc(((size_t)events + 1) * sizeof *offsets);
    for (uint32_t i = 0; offsets && i < events; i++)
        offsets[i] = start + ends[i];
    trk_status status = h5_agree(ranks, offsets ? TRK_OK : trk_fail(error, "out of host memory"), error);
    if (status == TRK_OK)
        status = growing_append(&rewriter->access, &rewriter->offsets, h5_share_rows(ranks, events), offsets, error);
    free(offsets);
    return status;
}

trk_status rewriter_append_packed(events_rewriter *rewriter, uint32_t events, const uint64_t *ends,
                                  const uint32_t *words, trk_error *error)
{
    const h5_share share = h5_share_rows(rewriter->access.ranks, events > 0 ? ends[events - 1] : 0);
    trk_status status = append_offsets(rewriter, events, ends, rewriter->words.column.rows + share.before, error);
    if (status == TRK_OK)
        status = growing_append(&rewriter->access, &rewriter->words, share, words, error);
    return trk_error_in(rewriter->output, status, error);
}

trk_status rewriter_append_plain(events_rewriter *rewriter, const trk_events *events, trk_error *error)
{
    const h5_share share = h5_share_rows(rewriter->access.ranks, events->offset[events->count] - events->offset[0]);
    const uint64_t start = rewriter->columns[TRK_INPUT_module].column.rows + share.before - events->offset[0];
    trk_status status =
        rewriter->clustered ? append_offsets(rewriter, events->count, events->offset + 1, start, error) : TRK_OK;
    FOR_INPUT_COLUMNS (c, trk_packed_columns(rewriter->clustered))
        if (status == TRK_OK)
            status = growing_append(&rewriter->access, &rewriter->columns[c], share,
                                    trk_column_at(events, trk_input_columns[c].member), error);
    return trk_error_in(rewriter->output, status, error);
}

/* Closes all of them, whatever fails. */
static trk_status close_columns(events_rewriter *rewriter, trk_error *error)
{
    int failures = h5_column_close(&rewriter->words.column, error) != TRK_OK;
    failures += h5_column_close(&rewriter->offsets.column, error) != TRK_OK;
    for (int c = 0; c < TRK_INPUT_COLUMN_COUNT; c++)
        failures += h5_column_close(&rewriter->columns[c].column, error) != TRK_OK;
    return failures > 0 ? TRK_FAILED : TRK_OK;
}

trk_status rewriter_close_cells(events_rewriter *rewriter, trk_error *error)
{
    TRK_TRY(
        trk_error_in(rewriter->output, h5_agree(rewriter->access.ranks, close_columns(rewriter, error), error), error));
    rewriter->is_open = false;
    return trk_error_in(rewriter->output, tracks_access_close(&rewriter->access, error), error);
}

static trk_status copy_between(bool packs, hid_t from, hid_t to, trk_error *error)
{
    static const char *const packed_paths[] = {PACKED_GROUP, NULL};
    TRK_TRY(h5_copy_all(from, to, packs ? plain_paths : packed_paths, error));
    const char *const *sources = packs ? plain_paths : attribute_paths, *const *targets =
                                                                            packs ? attribute_paths : plain_paths;
    for (int c = 0; c < PACKED_COLUMNS; c++)
        if (h5_exists(from, sources[c]))
            TRK_TRY(h5_copy_attributes(from, sources[c], to, targets[c], error));
    return h5_write_format(to, EVENTS_FORMAT, packs ? EVENTS_PACKED_VERSION : EVENTS_FORMAT_VERSION, error);
}

static trk_status copy_around_clusters(hid_t from, hid_t to, trk_error *error)
{
    TRK_TRY(h5_copy_all(from, to, (const char *const[]){CLUSTERS_GROUP, row_offsets_path(true), NULL}, error));
    return h5_write_format(to, EVENTS_FORMAT, EVENTS_CLUSTERS_VERSION, error);
}

static trk_status sync_file(const char *path, trk_error *error)
{
    const int descriptor = open(path, O_RDWR | O_CLOEXEC);
    const trk_status status =
        descriptor >= 0 && fsync(descriptor) == 0 ? TRK_OK : trk_fail(error, "cannot write: %s", strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

trk_status rewriter_copy_rest(const events_rewriter *rewriter, trk_error *error)
{
    hid_t from;
    TRK_TRY(trk_error_in(rewriter->input, h5_open(rewriter->input, &from, error), error));
    hid_t to;
    trk_status status = h5_open_to_write(rewriter->draft.file.text, false, &to, error);
    if (status == TRK_OK)
        status = rewriter->clustered ? copy_around_clusters(from, to, error)
                                     : copy_between(rewriter->packs, from, to, error);
    if (to >= 0 && H5Fclose(to) < 0 && status == TRK_OK)
        status = h5_fail(error, "cannot finish");
    H5Fclose(from);
    if (status == TRK_OK)
        status = sync_file(rewriter->draft.file.text, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "%s, from %s", rewriter->output, rewriter->input);
    return status;
}

trk_status rewriter_publish(const events_rewriter *rewriter, trk_error *error)
{
    TRK_TRY(draft_check_target(rewriter->output, rewriter->force, error));
    return draft_publish(&rewriter->draft, error);
}

void rewriter_end(events_rewriter *rewriter)
{
    if (rewriter->is_open)
        tracks_access_abandon(&rewriter->access);
    draft_close(&rewriter->draft);
}
