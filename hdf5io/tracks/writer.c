#include "hdf5io/tracks/writer.h"

#include "hdf5io/h5/buffer.h"
#include "hdf5io/h5/compressor.h"
#include "hdf5io/h5/lock.h"
#include "hdf5io/h5/spans.h"
#include "hdf5io/tracks/access.h"
#include "hdf5io/tracks/tally.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALLEST_CHUNK = 4 << 10,
    LARGEST_CHUNK = 16 << 20,
    LARGEST_COMPRESSED_CHUNK = 256 << 10, /* fits a core's cache, and a round has many for each thread */
    CHUNKS_A_DATASET = 32,                /* the last is partly empty */
    INDEX_BYTES_A_CHUNK = 512,            /* at most */
    MOST_COPYING_THREADS = 8,
};

typedef struct {
    h5_column column;
    h5_span_cursor cursor;
    h5_buffer staged; /* rows that are made here, or gathered from several batches */
} open_dataset;

struct tracks_writer {
    MPI_Comm ranks;
    int rank;
    bool has_file; /* with compression, only rank 0 has */
    tracks_access access;
    tracks_storage storage;
    tracks_layout layout;
    open_dataset open[TRACKS_MAX_DATASETS];
    h5_span_queue queue;
    h5_compressor *compressor; /* NULL without compression */
    bool has_tally;
    trk_tally tally; /* of what this rank has appended */
};

static bool writes_directly(const tracks_writer *writer)
{
    return writer->storage.method == TRACKS_BY_PWRITE && writer->access.one_node && !writer->storage.compress;
}

static uint64_t choose_chunk_rows(const tracks_storage *storage, size_t row_bytes, uint64_t expected_rows)
{
    size_t bytes = storage->chunk_bytes;
    if (bytes == 0) {
        const size_t largest = storage->compress ? LARGEST_COMPRESSED_CHUNK : LARGEST_CHUNK;
        for (bytes = SMALLEST_CHUNK; bytes < largest && bytes * CHUNKS_A_DATASET < expected_rows * row_bytes;)
            bytes *= 2;
    }
    return MAX(bytes / row_bytes, 1);
}

static trk_status create_dataset(tracks_writer *writer, int index, trk_error *error)
{
    const tracks_dataset *dataset = &writer->layout.datasets[index];
    open_dataset *open = &writer->open[index];
    const h5_storage storage = {open->cursor.chunk_rows, writer->storage.compress, .early = writes_directly(writer)};
    const hid_t file = writer->access.file;
    TRK_TRY(h5_column_create(file, dataset->path, dataset->type, dataset->width, storage, &open->column, error));
    return h5_write_text(file, dataset->path, "meaning", dataset->meaning, error);
}

static trk_status write_complete(const tracks_writer *writer, uint64_t complete, trk_error *error)
{
    return h5_write_attribute(writer->access.file, "/", "complete", H5T_NATIVE_UINT64, 1, &complete, error);
}

static uint64_t header_bytes(const tracks_header *header)
{
    size_t longest_path = 0;
    for (uint64_t i = 0; i < header->input_count; i++)
        longest_path = MAX(longest_path, strlen(header->paths[i]));
    const size_t input_bytes = longest_path + 1 + sizeof *header->inputs;
    return strlen(header->configuration) + header->module_count * sizeof *header->geometry_id +
           header->input_count * input_bytes;
}

static trk_status create_file(tracks_writer *writer, const char *path, const tracks_header *header, trk_error *error)
{
    if (writer->storage.compress && writer->rank != 0)
        return TRK_OK;
    MPI_Comm ranks = writer->storage.compress ? MPI_COMM_SELF : writer->ranks;
    TRK_TRY(tracks_access_create(ranks, path, &writer->storage, &writer->access, error));
    writer->has_file = true;
    TRK_TRY(tracks_access_reserve(&writer->access, 3 * header_bytes(header), error)); /* with padding */
    TRK_TRY(tracks_header_write(ranks, writer->access.file, header, error));
    trk_status status = write_complete(writer, 0, error);
    for (int i = 0; i < writer->layout.count && status == TRK_OK; i++)
        status = create_dataset(writer, i, error);
    return status;
}

static trk_status lay_out(tracks_writer *writer, const char *path, const tracks_header *header,
                          const uint64_t *expected_rows, trk_error *error)
{
    tracks_layout_of(header, &writer->layout);
    writer->has_tally = !header->lacks_tally;
    h5_compressed targets[TRACKS_MAX_DATASETS];
    for (int i = 0; i < writer->layout.count; i++) {
        const tracks_dataset *dataset = &writer->layout.datasets[i];
        open_dataset *open = &writer->open[i];
        open->column = (h5_column){.type = dataset->type, .width = dataset->width};
        open->cursor.chunk_rows =
            choose_chunk_rows(&writer->storage, dataset->row_bytes, expected_rows[dataset->table]);
        targets[i] = (h5_compressed){&open->column, open->cursor.chunk_rows, &open->cursor.sum};
    }
    TRK_TRY(h5_agree(writer->ranks, create_file(writer, path, header, error), error));
    if (!writer->storage.compress)
        return TRK_OK;
    return h5_compressor_create(writer->ranks, targets, writer->layout.count, &writer->compressor, error);
}

trk_status tracks_create(MPI_Comm ranks, const char *path, const tracks_header *header, const tracks_storage *storage,
                         const uint64_t expected_rows[TRK_TABLE_COUNT], tracks_writer **writer, trk_error *error)
{
    tracks_writer *made = calloc(1, sizeof *made);
    if (h5_agree(ranks, made ? TRK_OK : trk_fail(error, "out of host memory"), error) != TRK_OK || !made) {
        free(made);
        return TRK_FAILED;
    }
    made->ranks = ranks;
    MPI_Comm_rank(ranks, &made->rank);
    made->storage = *storage;
    const trk_status status = lay_out(made, path, header, expected_rows, error);
    if (status == TRK_OK)
        *writer = made;
    else
        tracks_abandon(made);
    return status;
}

bool tracks_can_share_disk(const tracks_writer *writer)
{
    return writer->storage.compress || writer->access.can_reserve;
}

uint64_t tracks_chunk_rows(const tracks_writer *writer, int dataset)
{
    return writer->open[dataset].cursor.chunk_rows;
}

/* The rows that a table has in the file. */
static uint64_t table_rows(const tracks_writer *writer, trk_table table)
{
    int first = 0;
    while (writer->layout.datasets[first].table != table)
        first++;
    return writer->open[first].column.rows;
}

/* `offset` is where the batch's first child row goes in the file. */
static void stage_batch(const tracks_dataset *dataset, const tracks_batch *batch, uint64_t offset, void *staged)
{
    const size_t rows = batch->results.rows[dataset->table];
    uint64_t *wide = staged;
    switch (dataset->source) {
    case TRACKS_COPIED:
        memcpy(staged, tracks_layout_array(dataset, &batch->results), rows * dataset->row_bytes);
        break;
    case TRACKS_OFFSETS: {
        const uint32_t *counts = tracks_layout_array(dataset, &batch->results);
        for (size_t i = 0; i < rows; offset += counts[i++])
            wide[i] = offset;
        break;
    }
    case TRACKS_ID:
        memcpy(staged, batch->ids, rows * sizeof *batch->ids);
        break;
    case TRACKS_INPUT:
        for (size_t i = 0; i < rows; i++)
            ((uint32_t *)staged)[i] = batch->input;
        break;
    case TRACKS_ENTRY:
        for (size_t i = 0; i < rows; i++)
            wide[i] = batch->first_entry + i;
        break;
    }
}

/* One call of tracks_append. */
typedef struct {
    const tracks_batch *batches;
    int count;
    h5_share shares[TRK_TABLE_COUNT];
} appending;

static bool is_staged(const tracks_writer *writer, int index)
{
    return !writes_directly(writer) || writer->layout.datasets[index].source != TRACKS_COPIED;
}

static trk_status stage_dataset(tracks_writer *writer, int index, const appending *round, trk_error *error)
{
    const tracks_dataset *dataset = &writer->layout.datasets[index];
    open_dataset *open = &writer->open[index];
    const size_t bytes = round->shares[dataset->table].mine * dataset->row_bytes;
    TRK_TRY(h5_buffer_reserve(&open->staged, bytes, error));
    uint64_t offset = table_rows(writer, dataset->child) + round->shares[dataset->child].before;
    size_t used = 0;
    for (const tracks_batch *batch = round->batches; used < bytes; batch++) {
        if (batch->results.rows[dataset->table] > 0)
            stage_batch(dataset, batch, offset, open->staged.bytes + used);
        used += batch->results.rows[dataset->table] * dataset->row_bytes;
        offset += batch->results.rows[dataset->child];
    }
    return TRK_OK;
}

/* The other ranks may be waiting inside the call that failed, where no agreement reaches them. */
static trk_status abort_unless_alone(const tracks_writer *writer, trk_status status, const trk_error *error)
{
    if (status != TRK_OK && writer->access.rank_count > 1) {
        fprintf(stderr, "trkmpi: %s: %s\n", writer->access.path, error->message);
        h5_abort(writer->access.ranks, TRK_FAILED);
    }
    return status;
}

/* The most that the file grows by when a dataset gains rows. */
static uint64_t growth_bound(const tracks_writer *writer, int index, uint64_t rows)
{
    const uint64_t chunk_rows = tracks_chunk_rows(writer, index), had = writer->open[index].column.rows;
    const uint64_t bytes = chunk_rows * writer->layout.datasets[index].row_bytes, alignment = writer->storage.alignment;
    const uint64_t new_chunks = howmany(had + rows, chunk_rows) - howmany(had, chunk_rows);
    return new_chunks * (bytes + (bytes > alignment / 2 ? alignment : 0) + INDEX_BYTES_A_CHUNK);
}

static trk_status queue_rows(tracks_writer *writer, int index, uint64_t rows, const void *values, trk_error *error)
{
    open_dataset *open = &writer->open[index];
    const trk_status status = h5_spans_append(&writer->queue, &open->column, &open->cursor, rows, values, error);
    return abort_unless_alone(writer, status, error);
}

static trk_status queue_dataset(tracks_writer *writer, int index, const appending *round, trk_error *error)
{
    const tracks_dataset *dataset = &writer->layout.datasets[index];
    const h5_share share = round->shares[dataset->table];
    TRK_TRY(queue_rows(writer, index, share.before, NULL, error));
    if (is_staged(writer, index)) {
        TRK_TRY(queue_rows(writer, index, share.mine, writer->open[index].staged.bytes, error));
    } else {
        for (int i = 0; i < round->count; i++) {
            const trk_results *results = &round->batches[i].results;
            TRK_TRY(
                queue_rows(writer, index, results->rows[dataset->table], tracks_layout_array(dataset, results), error));
        }
    }
    return queue_rows(writer, index, share.total - share.before - share.mine, NULL, error);
}

/* Copying is bound by memory and the file's lock, so it leaves half the cores to the workers. */
static trk_status flush_queue(tracks_writer *writer, trk_error *error)
{
    const int threads = MIN(MAX(writer->storage.threads / 2, 1), MOST_COPYING_THREADS);
    return h5_spans_flush(&writer->queue, writer->access.descriptor, threads, writer->access.in_memory, error);
}

static trk_status append_directly(tracks_writer *writer, const appending *round, trk_error *error)
{
    uint64_t growth = 0;
    for (int i = 0; i < writer->layout.count; i++)
        growth += growth_bound(writer, i, round->shares[writer->layout.datasets[i].table].total);
    trk_status status = tracks_access_reserve(&writer->access, growth, error);
    h5_lock();
    for (int i = 0; i < writer->layout.count && status == TRK_OK; i++)
        status = queue_dataset(writer, i, round, error);
    h5_unlock();
    return status == TRK_OK ? flush_queue(writer, error) : status;
}

static trk_status write_share(tracks_writer *writer, int index, h5_share share, const void *values, trk_error *error)
{
    if (share.total == 0)
        return TRK_OK;
    h5_column *column = &writer->open[index].column;
    const size_t row_bytes = writer->layout.datasets[index].row_bytes;
    h5_checksum_add(&writer->open[index].cursor.sum, row_bytes / column->width,
                    (column->rows + share.before) * row_bytes, values, share.mine * row_bytes);
    TRK_TRY(tracks_access_reserve(&writer->access, growth_bound(writer, index, share.total), error));
    return abort_unless_alone(writer, h5_column_append(column, share, values, error), error);
}

/* The lock is given up between datasets, for threads that read through HDF5. */
static trk_status append_through_hdf5(tracks_writer *writer, const appending *round, trk_error *error)
{
    trk_status status = TRK_OK;
    for (int i = 0; i < writer->layout.count && status == TRK_OK; i++) {
        h5_lock();
        status = write_share(writer, i, round->shares[writer->layout.datasets[i].table], writer->open[i].staged.bytes,
                             error);
        h5_unlock();
    }
    return status;
}

static trk_status append_deflated(tracks_writer *writer, const appending *round, trk_error *error)
{
    for (int i = 0; i < writer->layout.count; i++)
        h5_compressor_append(writer->compressor, i, round->shares[writer->layout.datasets[i].table],
                             writer->open[i].staged.bytes);
    return h5_compressor_flush(writer->compressor, writer->storage.threads, error);
}

/* As h5_share_rows, for all the tables in the same two calls. */
static void share_tables(MPI_Comm ranks, appending *round)
{
    uint64_t mine[TRK_TABLE_COUNT] = {0}, through_mine[TRK_TABLE_COUNT], largest[2][TRK_TABLE_COUNT];
    for (int i = 0; i < round->count; i++)
        for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
            mine[table] += round->batches[i].results.rows[table];
    MPI_Scan(mine, through_mine, TRK_TABLE_COUNT, MPI_UINT64_T, MPI_SUM, ranks);
    memcpy(largest[0], through_mine, sizeof through_mine);
    memcpy(largest[1], mine, sizeof mine);
    MPI_Allreduce(MPI_IN_PLACE, largest, 2 * TRK_TABLE_COUNT, MPI_UINT64_T, MPI_MAX, ranks);
    for (trk_table table = 0; table < TRK_TABLE_COUNT; table++)
        round->shares[table] = (h5_share){.mine = mine[table],
                                          .before = through_mine[table] - mine[table],
                                          .total = largest[0][table],
                                          .most = largest[1][table]};
}

trk_status tracks_append(tracks_writer *writer, const tracks_batch *batches, int count, trk_error *error)
{
    appending round = {.batches = batches, .count = count};
    share_tables(writer->ranks, &round);
    for (int i = 0; i < count; i++)
        if (batches[i].results.tally)
            trk_tally_add(&writer->tally, batches[i].results.tally);
    trk_status status = TRK_OK;
    for (int i = 0; i < writer->layout.count && status == TRK_OK; i++)
        if (is_staged(writer, i))
            status = stage_dataset(writer, i, &round, error);
    TRK_TRY(h5_agree(writer->ranks, status, error));
    if (writer->compressor)
        return append_deflated(writer, &round, error);
    return writes_directly(writer) ? append_directly(writer, &round, error)
                                   : append_through_hdf5(writer, &round, error);
}

trk_status tracks_append_rows(tracks_writer *writer, int dataset, uint64_t rows, const void *values, trk_error *error)
{
    const h5_share share = h5_share_rows(writer->ranks, rows);
    if (writer->compressor) {
        h5_compressor_append(writer->compressor, dataset, share, values);
        return h5_compressor_flush(writer->compressor, writer->storage.threads, error);
    }
    if (!writes_directly(writer))
        return write_share(writer, dataset, share, values, error);
    TRK_TRY(tracks_access_reserve(&writer->access, growth_bound(writer, dataset, share.total), error));
    TRK_TRY(queue_rows(writer, dataset, share.before, NULL, error));
    TRK_TRY(queue_rows(writer, dataset, share.mine, values, error));
    TRK_TRY(queue_rows(writer, dataset, share.total - share.before - share.mine, NULL, error));
    return h5_agree(writer->ranks, flush_queue(writer, error), error);
}

trk_tally *tracks_own_tally(tracks_writer *writer)
{
    return &writer->tally;
}

static trk_status append_last_rows(tracks_writer *writer, trk_error *error)
{
    for (int i = 0; i < writer->layout.count; i++) {
        if (writer->layout.datasets[i].source != TRACKS_OFFSETS)
            continue;
        const uint64_t end = table_rows(writer, writer->layout.datasets[i].child);
        TRK_TRY(tracks_append_rows(writer, i, writer->rank == 0, &end, error));
    }
    if (!writer->compressor)
        return TRK_OK;
    for (int i = 0; i < writer->layout.count; i++)
        h5_compressor_end(writer->compressor, i);
    return h5_compressor_flush(writer->compressor, writer->storage.threads, error);
}

static trk_status finish_dataset(tracks_writer *writer, open_dataset *open, trk_error *error)
{
    if (writes_directly(writer))
        TRK_TRY(h5_column_resize(&open->column, open->column.rows, error));
    TRK_TRY(h5_column_close(&open->column, error));
    return h5_checksum_write(writer->access.file, open->column.path, open->cursor.sum, error);
}

static trk_status write_run(hid_t file, const tracks_run *run, trk_error *error)
{
    TRK_TRY(h5_write_attribute(file, "/run", "seconds", H5T_NATIVE_DOUBLE, 1, &run->seconds, error));
    TRK_TRY(h5_write_attribute(file, "/run", "ranks", H5T_NATIVE_UINT64, 1, &run->ranks, error));
    TRK_TRY(h5_write_text(file, "/run", "host", run->host, error));
    return h5_write_text(file, "/run", "device", run->device, error);
}

static trk_status finish_file(tracks_writer *writer, bool complete, const tracks_run *run, trk_error *error)
{
    for (int i = 0; i < writer->layout.count; i++)
        TRK_TRY(abort_unless_alone(writer, finish_dataset(writer, &writer->open[i], error), error));
    if (writer->has_tally) {
        TRK_TRY(tracks_access_reserve(&writer->access, 3 * sizeof writer->tally, error)); /* with padding */
        TRK_TRY(tracks_tally_write(writer->access.ranks, writer->access.file, &writer->tally, error));
    }
    TRK_TRY(h5_agree(writer->access.ranks, write_run(writer->access.file, run, error), error));
    return h5_agree(writer->access.ranks, write_complete(writer, complete, error), error);
}

static trk_status finish_contents(tracks_writer *writer, bool complete, const tracks_run *run, trk_error *error)
{
    TRK_TRY(append_last_rows(writer, error));
    for (int i = 0; i < writer->layout.count; i++)
        MPI_Allreduce(MPI_IN_PLACE, &writer->open[i].cursor.sum, 2, MPI_UINT64_T, MPI_SUM, writer->ranks);
    tracks_tally_sum(writer->ranks, &writer->tally);
    return h5_agree(writer->ranks, writer->has_file ? finish_file(writer, complete, run, error) : TRK_OK, error);
}

static void free_writer(tracks_writer *writer)
{
    for (int i = 0; i < writer->layout.count; i++)
        free(writer->open[i].staged.bytes);
    free(writer->queue.spans);
    h5_compressor_destroy(writer->compressor);
    free(writer);
}

trk_status tracks_finish(tracks_writer *writer, bool complete, const tracks_run *run, trk_error *error)
{
    writer->storage.threads = 1; /* the caller may hold h5_lock */
    trk_status status = finish_contents(writer, complete, run, error);
    if (status != TRK_OK) {
        tracks_abandon(writer);
        return status;
    }
    status = h5_agree(writer->ranks, writer->has_file ? tracks_access_close(&writer->access, error) : TRK_OK, error);
    free_writer(writer);
    return status;
}

void tracks_abandon(tracks_writer *writer)
{
    if (writer->has_file)
        tracks_access_abandon(&writer->access);
    free_writer(writer);
}
