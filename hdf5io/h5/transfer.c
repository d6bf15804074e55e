#include "hdf5io/h5/transfer.h"

#include "hdf5io/h5/direct.h"
#include "hdf5io/h5/lock.h"
#include "hdf5io/h5/memory_file.h"
#include "hdf5io/h5/spans.h"
#include "hdf5io/h5/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { BLOCK_BYTES = H5_HUGE_PAGE, BLOCKS_A_TURN = 8 }; /* a thread's share of the output, and a rank's */

trk_status h5_transfer_add(h5_transfer_list *list, h5_transfer transfer, trk_error *error)
{
    if (transfer.rows * transfer.row_bytes == 0)
        return TRK_OK;
    if ((list->count & (list->count - 1)) == 0) {
        h5_transfer *items = realloc(list->items, (2 * list->count + 1) * sizeof *items);
        if (!items)
            return trk_fail(error, "out of host memory");
        list->items = items;
    }
    list->items[list->count++] = transfer;
    return TRK_OK;
}

trk_status h5_transfer_make_room(hid_t file, const char *path, hid_t type, int dimensions, const hsize_t *shape,
                                 uint64_t *address, trk_error *error)
{
    const hid_t space = H5Screate_simple(dimensions, shape, NULL), properties = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_alloc_time(properties, H5D_ALLOC_TIME_EARLY);
    H5Pset_fill_time(properties, H5D_FILL_TIME_NEVER);
    h5_column column = {.type = type};
    TRK_TRY(h5_column_create_as(file, path, space, properties, &column, error));
    *address = H5Dget_offset(column.id);
    return h5_column_close(&column, error);
}

typedef struct {
    h5_transfer_job *job;
    int output;
    bool in_memory;
    h5_buffer buffers[H5_MOST_THREADS];
    atomic_bool stopped;
    /* Of the transfer in hand. */
    const h5_transfer *transfer;
    h5_dataset source;
    hid_t type;
    h5_direct direct;
    int descriptor; /* -1 unless the source is read directly */
} mover;

static const char *source_path(const mover *m)
{
    return m->job->sources[m->transfer->file];
}

static trk_status open_source(mover *m, trk_error *error)
{
    hid_t file;
    TRK_TRY(h5_open(source_path(m), &file, error));
    trk_status status = h5_dataset_open(file, m->transfer->dataset, H5_ANY_ROWS, 0, &m->source, error);
    if (status == TRK_OK) {
        m->type = h5_native_type(&m->source);
        if (m->source.width * H5Tget_size(m->type) != m->transfer->row_bytes ||
            m->source.rows < m->transfer->first + m->transfer->rows)
            status = trk_fail(error, "%s has changed since the run began", m->transfer->dataset);
    }
    if (status == TRK_OK && h5_direct_locate(file, &m->source, m->type, &m->direct))
        m->descriptor = open(source_path(m), O_RDONLY | O_CLOEXEC);
    H5Fclose(file); /* the dataset keeps it open */
    return status;
}

static void close_source(mover *m)
{
    if (m->descriptor >= 0)
        close(m->descriptor);
    if (m->type > 0)
        H5Tclose(m->type);
    m->descriptor = -1;
    m->type = 0;
    h5_direct_free(&m->direct);
    h5_dataset_close(&m->source);
}

static trk_status read_rows(const mover *m, uint64_t first, uint64_t rows, void *values, trk_error *error)
{
    if (m->descriptor >= 0)
        return trk_error_in(m->source.path, h5_direct_read(&m->direct, m->descriptor, first, rows, values, error),
                            error);
    h5_lock();
    const trk_status status = h5_dataset_read(&m->source, m->type, first, rows, values, error);
    h5_unlock();
    return status;
}

static bool is_own_block(const h5_transfer_job *job, uint64_t block)
{
    return block / BLOCKS_A_TURN % (uint64_t)job->rank_count == (uint64_t)job->rank;
}

/* A row that two blocks share is read for both, and counts in the checksum with the one in which it starts. */
static trk_status move_block(void *context, size_t task, int thread, trk_error *error)
{
    mover *m = context;
    const h5_transfer *t = m->transfer;
    const uint64_t block = t->address / BLOCK_BYTES + task;
    if (!is_own_block(m->job, block))
        return TRK_OK;
    if (m->job->cancelled || m->job->should_stop()) {
        m->stopped = true;
        return trk_fail(error, "stopped while putting the output together");
    }
    const uint64_t from = MAX(block * BLOCK_BYTES, t->address) - t->address;
    const uint64_t to = MIN((block + 1) * BLOCK_BYTES - t->address, t->rows * t->row_bytes);
    const uint64_t first = from / t->row_bytes, end = howmany(to, t->row_bytes), own = howmany(from, t->row_bytes);
    h5_buffer *buffer = &m->buffers[thread];
    TRK_TRY(h5_buffer_reserve(buffer, (end - first) * t->row_bytes, error));
    TRK_TRY(trk_error_in(source_path(m), read_rows(m, t->first + first, end - first, buffer->bytes, error), error));
    if (m->job->sums)
        h5_checksum_add(&m->job->sums[t - m->job->list.items], t->row_bytes / m->source.width,
                        (t->first + own) * t->row_bytes, buffer->bytes + (own - first) * t->row_bytes,
                        (end - own) * t->row_bytes);
    const char *data = buffer->bytes + from % t->row_bytes;
    if (m->in_memory && to - from == BLOCK_BYTES && h5_write_huge_page(m->output, block * BLOCK_BYTES, data))
        return TRK_OK;
    return trk_error_in(m->job->name, h5_write_bytes(m->output, t->address + from, to - from, data, error), error);
}

static trk_status move_rows(mover *m, trk_error *error)
{
    const h5_transfer *t = m->transfer;
    const uint64_t first = t->address / BLOCK_BYTES, end = howmany(t->address + t->rows * t->row_bytes, BLOCK_BYTES);
    bool has_own = false;
    for (uint64_t block = first; block < end && !has_own; block++)
        has_own = is_own_block(m->job, block);
    if (!has_own)
        return TRK_OK;
    h5_lock();
    trk_status status = trk_error_in(source_path(m), open_source(m, error), error);
    h5_unlock();
    if (status == TRK_OK)
        status = h5_run_tasks(move_block, m, end - first, m->descriptor >= 0 ? m->job->threads : 1, error);
    if (status == TRK_OK)
        status = h5_sources_check_unchanged(&m->source.sources, t->first, t->first + t->rows, error);
    h5_lock();
    close_source(m);
    h5_unlock();
    return m->stopped ? TRK_STOPPED : status;
}

trk_status h5_transfer_run(h5_transfer_job *job, trk_error *error)
{
    mover m = {.job = job, .output = open(job->path, O_RDWR | O_CLOEXEC), .descriptor = -1};
    if (m.output < 0)
        return trk_fail(error, "%s: cannot open: %s", job->name, strerror(errno));
    m.in_memory = h5_is_in_memory(m.output);
    trk_status status = TRK_OK;
    for (size_t i = 0; i < job->list.count && status == TRK_OK; i++) {
        m.transfer = &job->list.items[i];
        status = move_rows(&m, error);
    }
    if (status == TRK_OK && fsync(m.output) != 0)
        status = trk_fail(error, "%s: cannot write: %s", job->name, strerror(errno));
    close(m.output);
    for (int thread = 0; thread < H5_MOST_THREADS; thread++)
        free(m.buffers[thread].bytes);
    return status;
}
