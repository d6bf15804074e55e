/* A chunk is deflated by the rank that has its last row. The rows of the chunk that is still filling go from rank to
 * rank, and wait on the last for the next append. */
#include "hdf5io/h5/compressor.h"

#include "hdf5io/h5/deflate.h"
#include "hdf5io/h5/lock.h"
#include "hdf5io/h5/threads.h"

#include <string.h>
#include <sys/param.h>

enum { TAG_ROWS = 1, TAG_CHUNKS };

typedef struct {
    h5_compressed target;
    size_t value_bytes, row_bytes, chunk_bytes;
    char *filling, *filled; /* a chunk each; the second awaits the flush */
} growing;

typedef struct {
    uint64_t dataset, first_row;
    size_t bytes;
} chunk_label;

typedef struct {
    chunk_label label;
    const char *values;
    h5_buffer deflated; /* kept for later chunks */
} full_chunk;

struct h5_compressor {
    MPI_Comm ranks;
    int rank, rank_count;
    full_chunk *chunks;
    uint64_t chunk_count, capacity;
    bool lost_chunk; /* for lack of memory */
    h5_deflate_tools tools[H5_MOST_THREADS];
    h5_buffer received;
    int count;
    growing datasets[];
};

static trk_status add_dataset(h5_compressor *compressor, h5_compressed target, trk_error *error)
{
    const size_t value_bytes = H5Tget_size(target.column->type), row_bytes = value_bytes * target.column->width;
    const size_t bytes = target.chunk_rows * row_bytes;
    growing *dataset = &compressor->datasets[compressor->count++];
    *dataset = (growing){target, value_bytes, row_bytes, bytes, malloc(bytes), malloc(bytes)};
    if (!dataset->filling || !dataset->filled)
        return trk_fail(error, "out of host memory for chunks of %zu bytes", bytes);
    return h5_buffer_reserve(&compressor->received, h5_deflate_bound(bytes), error);
}

trk_status h5_compressor_create(MPI_Comm ranks, const h5_compressed *datasets, int count, h5_compressor **compressor,
                                trk_error *error)
{
    h5_compressor *made = *compressor = calloc(1, sizeof *made + (size_t)count * sizeof *made->datasets);
    if (!made)
        return h5_agree(ranks, trk_fail(error, "out of host memory"), error);
    made->ranks = ranks;
    MPI_Comm_rank(ranks, &made->rank);
    MPI_Comm_size(ranks, &made->rank_count);
    trk_status status = TRK_OK;
    for (int i = 0; i < count && status == TRK_OK; i++)
        status = add_dataset(made, datasets[i], error);
    return h5_agree(ranks, status, error);
}

void h5_compressor_destroy(h5_compressor *compressor)
{
    if (!compressor)
        return;
    for (int i = 0; i < compressor->count; i++) {
        free(compressor->datasets[i].filling);
        free(compressor->datasets[i].filled);
    }
    for (uint64_t i = 0; i < compressor->capacity; i++)
        free(compressor->chunks[i].deflated.bytes);
    for (int i = 0; i < H5_MOST_THREADS; i++)
        h5_deflate_tools_free(&compressor->tools[i]);
    free(compressor->chunks);
    free(compressor->received.bytes);
    free(compressor);
}

static void queue_chunk(h5_compressor *compressor, int dataset, uint64_t first_row, const char *values)
{
    if (compressor->chunk_count == compressor->capacity) {
        const size_t more = compressor->capacity + 64;
        full_chunk *chunks = reallocarray(compressor->chunks, compressor->capacity + more, sizeof *chunks);
        compressor->lost_chunk |= !chunks;
        if (!chunks)
            return;
        memset(chunks + compressor->capacity, 0, more * sizeof *chunks);
        compressor->chunks = chunks;
        compressor->capacity += more;
    }
    full_chunk *chunk = &compressor->chunks[compressor->chunk_count++];
    chunk->label = (chunk_label){(uint64_t)dataset, first_row, 0};
    chunk->values = values;
}

static void take_rows(h5_compressor *compressor, int index, uint64_t first, uint64_t end, const char *values)
{
    growing *dataset = &compressor->datasets[index];
    const uint64_t chunk_rows = dataset->target.chunk_rows;
    for (uint64_t row = first, rows; row < end; row += rows, values += rows * dataset->row_bytes) {
        const uint64_t held = row % chunk_rows;
        rows = MIN(end - row, chunk_rows - held);
        if (rows == chunk_rows) {
            queue_chunk(compressor, index, row, values);
            continue;
        }
        char *chunk = dataset->filling;
        memcpy(chunk + held * dataset->row_bytes, values, rows * dataset->row_bytes);
        if (held + rows == chunk_rows) {
            queue_chunk(compressor, index, row - held, chunk);
            dataset->filling = dataset->filled;
            dataset->filled = chunk;
        }
    }
}

/* The rows of the filling chunk that come before `end`. */
static void pass_on(const h5_compressor *compressor, const growing *dataset, uint64_t end)
{
    MPI_Send(dataset->filling, (int)(end % dataset->target.chunk_rows * dataset->row_bytes), MPI_BYTE,
             (compressor->rank + 1) % compressor->rank_count, TAG_ROWS, compressor->ranks);
}

void h5_compressor_append(h5_compressor *compressor, int index, h5_share share, const void *values)
{
    growing *dataset = &compressor->datasets[index];
    const uint64_t had = dataset->target.column->rows, first = had + share.before;
    const int last = compressor->rank_count - 1;
    if (share.total == 0)
        return;
    if (last > 0 && compressor->rank == last)
        pass_on(compressor, dataset, had);
    if (last > 0)
        MPI_Recv(dataset->filling, (int)dataset->chunk_bytes, MPI_BYTE,
                 compressor->rank > 0 ? compressor->rank - 1 : last, TAG_ROWS, compressor->ranks, MPI_STATUS_IGNORE);
    take_rows(compressor, index, first, first + share.mine, values);
    if (compressor->rank < last)
        pass_on(compressor, dataset, first + share.mine);
    dataset->target.column->rows += share.total;
}

void h5_compressor_end(h5_compressor *compressor, int index)
{
    const growing *dataset = &compressor->datasets[index];
    const uint64_t rows = dataset->target.column->rows, held = rows % dataset->target.chunk_rows;
    if (held == 0 || compressor->rank != compressor->rank_count - 1)
        return;
    /* Zeros add nothing to the checksum. */
    memset(dataset->filling + held * dataset->row_bytes, 0, dataset->chunk_bytes - held * dataset->row_bytes);
    queue_chunk(compressor, index, rows - held, dataset->filling);
}

static trk_status write_chunk(const h5_compressor *compressor, chunk_label label, const char *deflated,
                              trk_error *error)
{
    const h5_column *column = compressor->datasets[label.dataset].target.column;
    const hsize_t corner[] = {label.first_row, 0};
    h5_lock();
    const bool done = H5Dwrite_chunk(column->id, H5P_DEFAULT, 0, corner, label.bytes, deflated) >= 0;
    const trk_status status = done ? TRK_OK : h5_fail(error, "cannot write %s", column->path);
    h5_unlock();
    return status;
}

static trk_status deflate_chunk(void *context, size_t task, int thread, trk_error *error)
{
    h5_compressor *compressor = context;
    full_chunk *chunk = &compressor->chunks[task];
    const growing *dataset = &compressor->datasets[chunk->label.dataset];
    const size_t size = dataset->value_bytes;
    h5_checksum_add(dataset->target.sum, size, chunk->label.first_row * dataset->row_bytes, chunk->values,
                    dataset->chunk_bytes);
    TRK_TRY(h5_deflate(&compressor->tools[thread], chunk->values, size, dataset->chunk_bytes / size, &chunk->deflated,
                       &chunk->label.bytes, error));
    return compressor->rank == 0 ? write_chunk(compressor, chunk->label, chunk->deflated.bytes, error) : TRK_OK;
}

static void send_chunks(const h5_compressor *compressor)
{
    MPI_Send(&compressor->chunk_count, 1, MPI_UINT64_T, 0, TAG_CHUNKS, compressor->ranks);
    for (const full_chunk *chunk = compressor->chunks; chunk < compressor->chunks + compressor->chunk_count; chunk++) {
        MPI_Send(&chunk->label, sizeof chunk->label, MPI_BYTE, 0, TAG_CHUNKS, compressor->ranks);
        MPI_Send(chunk->deflated.bytes, (int)chunk->label.bytes, MPI_BYTE, 0, TAG_CHUNKS, compressor->ranks);
    }
}

/* After a failure it still takes every message, so that no rank is left waiting. */
static trk_status write_the_others_chunks(const h5_compressor *compressor, trk_error *error)
{
    trk_status status = TRK_OK;
    for (int rank = 1; rank < compressor->rank_count; rank++) {
        uint64_t count = 0;
        MPI_Recv(&count, 1, MPI_UINT64_T, rank, TAG_CHUNKS, compressor->ranks, MPI_STATUS_IGNORE);
        for (uint64_t i = 0; i < count; i++) {
            chunk_label label;
            MPI_Recv(&label, sizeof label, MPI_BYTE, rank, TAG_CHUNKS, compressor->ranks, MPI_STATUS_IGNORE);
            MPI_Recv(compressor->received.bytes, (int)label.bytes, MPI_BYTE, rank, TAG_CHUNKS, compressor->ranks,
                     MPI_STATUS_IGNORE);
            if (status == TRK_OK)
                status = write_chunk(compressor, label, compressor->received.bytes, error);
        }
    }
    return status;
}

static trk_status extend_datasets(const h5_compressor *compressor, trk_error *error)
{
    trk_status status = TRK_OK;
    h5_lock();
    for (int i = 0; i < compressor->count && status == TRK_OK; i++) {
        const h5_column *column = compressor->datasets[i].target.column;
        status = h5_column_resize(column, column->rows, error);
    }
    h5_unlock();
    return status;
}

trk_status h5_compressor_flush(h5_compressor *compressor, int threads, trk_error *error)
{
    trk_status status = compressor->lost_chunk ? trk_fail(error, "out of host memory") : TRK_OK;
    if (status == TRK_OK && compressor->rank == 0)
        status = extend_datasets(compressor, error);
    if (status == TRK_OK)
        status = h5_run_tasks(deflate_chunk, compressor, compressor->chunk_count, threads, error);
    TRK_TRY(h5_agree(compressor->ranks, status, error));
    if (compressor->rank == 0)
        status = write_the_others_chunks(compressor, error);
    else
        send_chunks(compressor);
    compressor->chunk_count = 0;
    return h5_agree(compressor->ranks, status, error);
}
