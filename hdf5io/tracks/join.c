/* Datasets are copied one after the other, in turns. In a turn each rank takes a slab of whole chunks, which its
 * threads read and write, so that memory stays small. Offsets and checksums are verified on the way. */
#include "hdf5io/tracks/join.h"

#include "hdf5io/h5/checksum.h"
#include "hdf5io/h5/direct.h"
#include "hdf5io/h5/threads.h"
#include "hdf5io/h5/write.h"
#include "hdf5io/tracks/tally.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { SLAB_BYTES = 16 << 20, PIECE_BYTES = 1 << 20 };

typedef struct {
    MPI_Comm ranks;
    int rank, rank_count;
    const tracks_joining *joining;
    const output_draft *draft;
    tracks_layout layout;
    uint64_t (*starts)[TRK_TABLE_COUNT]; /* each part's first row in each joined table, and at last the totals */
    trk_tally tally;                     /* of the parts that this rank has counted */
    tracks_writer *writer;
    /* Of the dataset in hand. */
    h5_checksum (*sums)[2]; /* for each part: the stored one, and that of the rows which this rank has read */
    size_t part;
    h5_dataset source; /* that part's */
    h5_direct direct;
    int descriptor; /* -1 unless the source is read directly */
} joiner;

static trk_status blame(const joiner *join, size_t part, trk_status status, trk_error *error)
{
    if (status == TRK_OK)
        return TRK_OK;
    const trk_error cause = *error;
    return trk_fail(error, "%s: %s; %s", join->joining->parts[part].path, cause.message, join->joining->if_damaged);
}

static trk_status count_tables(hid_t file, const tracks_layout *layout, uint64_t *rows, trk_error *error)
{
    for (int i = 0; i < layout->count; i++)
        if (layout->datasets[i].source != TRACKS_OFFSETS)
            TRK_TRY(h5_count_rows(file, layout->datasets[i].path, UINT64_MAX, &rows[layout->datasets[i].table], error));
    for (const tracks_dataset *dataset = layout->datasets; dataset < layout->datasets + layout->count; dataset++) {
        if (dataset->source != TRACKS_OFFSETS)
            continue;
        h5_dataset offsets;
        TRK_TRY(h5_dataset_open(file, dataset->path, rows[dataset->table] + 1, 1, &offsets, error));
        const trk_status status = h5_check_offset_ends(&offsets, rows[dataset->child], error);
        h5_dataset_close(&offsets);
        TRK_TRY(status);
    }
    return TRK_OK;
}

static trk_status count_part(joiner *join, size_t part, trk_error *error)
{
    const char *path = join->joining->parts[part].path;
    hid_t file = H5I_INVALID_HID;
    trk_status status = h5_open(path, &file, error);
    if (status == TRK_OK) {
        status = count_tables(file, &join->layout, join->starts[part + 1], error);
        if (status == TRK_OK)
            status = tracks_tally_add(file, &join->tally, error);
        H5Fclose(file);
    }
    return blame(join, part, status, error);
}

static trk_status find_starts(joiner *join, trk_error *error)
{
    const size_t parts = join->joining->count;
    trk_status status = TRK_OK;
    for (size_t part = (size_t)join->rank; part < parts && status == TRK_OK; part += (size_t)join->rank_count)
        status = count_part(join, part, error);
    TRK_TRY(h5_agree(join->ranks, status, error));
    MPI_Allreduce(MPI_IN_PLACE, join->starts, (int)(parts + 1) * TRK_TABLE_COUNT, MPI_UINT64_T, MPI_SUM, join->ranks);
    for (size_t part = 0; part < parts; part++)
        for (int table = 0; table < TRK_TABLE_COUNT; table++)
            join->starts[part + 1][table] += join->starts[part][table];
    return TRK_OK;
}

/* Rows that point at other rows must count those of the earlier parts. */
static void shift_rows(const joiner *join, const tracks_dataset *dataset, size_t part, uint64_t rows, void *values)
{
    if (dataset->source == TRACKS_OFFSETS)
        for (uint64_t i = 0; i < rows; i++)
            ((uint64_t *)values)[i] += join->starts[part][dataset->child];
    if (dataset->source == TRACKS_INPUT)
        for (uint64_t i = 0; i < rows; i++)
            ((uint32_t *)values)[i] += join->joining->parts[part].first_input;
}

static void close_source(joiner *join)
{
    if (join->descriptor >= 0)
        close(join->descriptor);
    join->descriptor = -1;
    h5_direct_free(&join->direct);
    h5_dataset_close(&join->source);
}

static trk_status open_source(joiner *join, const tracks_dataset *dataset, size_t part, uint64_t rows, trk_error *error)
{
    if (join->source.id > 0 && join->part == part)
        return TRK_OK;
    close_source(join);
    join->part = part;
    hid_t file = H5I_INVALID_HID;
    TRK_TRY(h5_open(join->joining->parts[part].path, &file, error));
    const trk_status status = h5_dataset_open(file, dataset->path, rows + (dataset->source == TRACKS_OFFSETS),
                                              dataset->width, &join->source, error);
    if (status == TRK_OK && h5_direct_locate(file, &join->source, dataset->type, &join->direct))
        join->descriptor = open(join->joining->parts[part].path, O_RDONLY | O_CLOEXEC);
    H5Fclose(file); /* the dataset keeps it open */
    return status;
}

typedef struct {
    const joiner *join;
    uint64_t first, rows, piece_rows;
    char *values;
} slab_reading;

static trk_status read_piece(void *context, size_t piece, int thread, trk_error *error)
{
    (void)thread;
    const slab_reading *slab = context;
    const h5_direct *direct = &slab->join->direct;
    const uint64_t done = piece * slab->piece_rows;
    return h5_direct_read(direct, slab->join->descriptor, slab->first + done, MIN(slab->rows - done, slab->piece_rows),
                          slab->values + done * direct->row_bytes, error);
}

static trk_status read_rows(const joiner *join, const tracks_dataset *dataset, uint64_t first, uint64_t rows,
                            void *values, trk_error *error)
{
    if (join->descriptor < 0)
        return h5_dataset_read(&join->source, dataset->type, first, rows, values, error);
    slab_reading slab = {join, first, rows, PIECE_BYTES / dataset->row_bytes, values};
    trk_status status =
        h5_run_tasks(read_piece, &slab, howmany(rows, slab.piece_rows), join->joining->storage.threads, error);
    if (status == TRK_OK)
        status = h5_sources_check_unchanged(&join->source.sources, first, first + rows, error);
    if (status != TRK_OK)
        trk_error_prefix(error, "cannot read %s", dataset->path);
    return status;
}

/* `first` counts in the part. Of offsets, it reads one row more. */
static trk_status read_part(joiner *join, const tracks_dataset *dataset, size_t part, uint64_t first, uint64_t rows,
                            void *values, trk_error *error)
{
    const uint64_t length = join->starts[part + 1][dataset->table] - join->starts[part][dataset->table];
    const bool are_offsets = dataset->source == TRACKS_OFFSETS;
    TRK_TRY(open_source(join, dataset, part, length, error));
    TRK_TRY(read_rows(join, dataset, first, rows + are_offsets, values, error));
    if (are_offsets)
        TRK_TRY(h5_check_offsets(dataset->path, values, rows, H5_ANY_ROWS, error));
    h5_checksum stored;
    if (h5_checksum_read(&join->source, &stored)) {
        if (first == 0)
            join->sums[part][0] = stored;
        h5_checksum_add(&join->sums[part][1], dataset->row_bytes / dataset->width, first * dataset->row_bytes, values,
                        (rows + (are_offsets && first + rows == length)) * dataset->row_bytes);
    }
    shift_rows(join, dataset, part, rows, values);
    return TRK_OK;
}

static trk_status verify_parts(const joiner *join, const tracks_dataset *dataset, trk_error *error)
{
    const size_t parts = join->joining->count;
    MPI_Allreduce(MPI_IN_PLACE, join->sums, (int)(parts * sizeof *join->sums / sizeof(uint64_t)), MPI_UINT64_T, MPI_SUM,
                  join->ranks);
    for (size_t part = 0; part < parts; part++)
        TRK_TRY(blame(join, part, h5_checksum_compare(dataset->path, join->sums[part][0], join->sums[part][1], error),
                      error));
    return TRK_OK;
}

static trk_status read_slab(joiner *join, const tracks_dataset *dataset, uint64_t first, uint64_t end, char *slab,
                            trk_error *error)
{
    if (join->joining->should_stop && join->joining->should_stop()) {
        trk_error_set(error, "stopped while putting the output together");
        return TRK_STOPPED;
    }
    for (size_t part = 0; part < join->joining->count; part++) {
        const uint64_t from = MAX(first, join->starts[part][dataset->table]);
        const uint64_t to = MIN(end, join->starts[part + 1][dataset->table]);
        if (from >= to)
            continue;
        const trk_status status = read_part(join, dataset, part, from - join->starts[part][dataset->table], to - from,
                                            slab + (from - first) * dataset->row_bytes, error);
        TRK_TRY(blame(join, part, status, error));
    }
    return TRK_OK;
}

static trk_status copy_in_turns(joiner *join, int index, uint64_t slab_rows, char *slab, trk_error *error)
{
    const tracks_dataset *dataset = &join->layout.datasets[index];
    const uint64_t total = join->starts[join->joining->count][dataset->table];
    TRK_TRY(h5_agree(join->ranks, slab ? TRK_OK : trk_fail(error, "out of host memory"), error));
    for (uint64_t turn = 0; slab && turn < total; turn += slab_rows * (uint64_t)join->rank_count) {
        const uint64_t first = MIN(turn + slab_rows * (uint64_t)join->rank, total);
        const uint64_t end = MIN(first + slab_rows, total);
        TRK_TRY(h5_agree(join->ranks, read_slab(join, dataset, first, end, slab, error), error));
        TRK_TRY(trk_error_in(join->draft->output, tracks_append_rows(join->writer, index, end - first, slab, error),
                             error));
    }
    return verify_parts(join, dataset, error);
}

static trk_status copy_dataset(joiner *join, int index, trk_error *error)
{
    const tracks_dataset *dataset = &join->layout.datasets[index];
    const uint64_t chunk_rows = tracks_chunk_rows(join->writer, index);
    const uint64_t even_share = join->starts[join->joining->count][dataset->table] / (uint64_t)join->rank_count;
    const uint64_t slab_rows = roundup(MAX(MIN(even_share, SLAB_BYTES / dataset->row_bytes), 1), chunk_rows);
    char *slab = malloc((slab_rows + 1) * dataset->row_bytes);
    memset(join->sums, 0, join->joining->count * sizeof *join->sums);
    const trk_status status = copy_in_turns(join, index, slab_rows, slab, error);
    close_source(join);
    free(slab);
    return status;
}

static trk_status copy_parts(joiner *join, trk_error *error)
{
    const tracks_joining *joining = join->joining;
    trk_status status = tracks_create(join->ranks, join->draft->file.text, joining->header, &joining->storage,
                                      join->starts[joining->count], &join->writer, error);
    TRK_TRY(trk_error_in(join->draft->output, status, error));
    trk_tally_add(tracks_own_tally(join->writer), &join->tally);
    for (int i = 0; i < join->layout.count && status == TRK_OK; i++)
        status = copy_dataset(join, i, error);
    if (status != TRK_OK) {
        tracks_abandon(join->writer);
        return status;
    }
    return trk_error_in(join->draft->output, tracks_finish(join->writer, true, &joining->run, error), error);
}

trk_status tracks_join(const tracks_joining *joining, const output_draft *draft, trk_error *error)
{
    MPI_Comm ranks = draft->ranks;
    joiner join = {.ranks = ranks, .joining = joining, .draft = draft, .descriptor = -1};
    MPI_Comm_rank(ranks, &join.rank);
    MPI_Comm_size(ranks, &join.rank_count);
    tracks_layout_of(joining->header, &join.layout);
    join.starts = calloc(joining->count + 1, sizeof *join.starts);
    join.sums = calloc(joining->count + 1, sizeof *join.sums);
    const bool allocated = join.starts && join.sums;
    trk_status status = h5_agree(ranks, allocated ? TRK_OK : trk_fail(error, "out of host memory"), error);
    if (allocated && status == TRK_OK)
        status = find_starts(&join, error);
    if (allocated && status == TRK_OK)
        status = copy_parts(&join, error);
    free(join.starts);
    free(join.sums);
    return status;
}
