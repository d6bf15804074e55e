#include "hdf5io/h5/spans.h"

#include "hdf5io/h5/memory_file.h"
#include "hdf5io/h5/threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    LONGEST_SPAN = 1 << 20, /* short enough to share out evenly */
    BYTES_PER_THREAD = 4 << 20,
    MOST_WRITERS = 4, /* more would only spin on the file's lock */
};

static trk_status queue_bytes(h5_span_queue *queue, h5_span whole, trk_error *error)
{
    for (size_t done = 0; done < whole.bytes; done += LONGEST_SPAN) {
        if (queue->count == queue->capacity) {
            const size_t capacity = 2 * queue->capacity + 256;
            h5_span *spans = realloc(queue->spans, capacity * sizeof *spans);
            if (!spans)
                return trk_fail(error, "out of host memory");
            queue->spans = spans;
            queue->capacity = capacity;
        }
        queue->spans[queue->count++] = (h5_span){whole.address + done, MIN(whole.bytes - done, LONGEST_SPAN),
                                                 whole.data + done,    whole.sum,
                                                 whole.offset + done,  whole.size};
    }
    return TRK_OK;
}

static trk_status start_chunk(const h5_column *column, h5_span_cursor *cursor, trk_error *error)
{
    TRK_TRY(h5_column_resize(column, column->rows + 1, error));
    const hsize_t corner[] = {column->rows, 0};
    unsigned filters = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    if (H5Dget_chunk_info_by_coord(column->id, corner, &filters, &address, &bytes) < 0 || address == HADDR_UNDEF)
        return h5_fail(error, "cannot find a chunk of %s", column->path);
    cursor->address = address;
    return TRK_OK;
}

trk_status h5_spans_append(h5_span_queue *queue, h5_column *column, h5_span_cursor *cursor, uint64_t rows,
                           const void *values, trk_error *error)
{
    const size_t size = H5Tget_size(column->type), row_bytes = column->width * size;
    for (uint64_t done = 0; done < rows;) {
        const uint64_t used = column->rows % cursor->chunk_rows;
        if (used == 0)
            TRK_TRY(start_chunk(column, cursor, error));
        const uint64_t piece = MIN(rows - done, cursor->chunk_rows - used);
        if (values)
            TRK_TRY(queue_bytes(queue,
                                (h5_span){cursor->address, piece * row_bytes, (const char *)values + done * row_bytes,
                                          &cursor->sum, column->rows * row_bytes, size},
                                error));
        cursor->address += piece * row_bytes;
        column->rows += piece;
        done += piece;
    }
    return TRK_OK;
}

typedef struct {
    const h5_span_queue *queue;
    int descriptor, threads;
} copy_job;

/* Takes the huge page that begins in a span, if one does. */
static trk_status take_memory(void *context, size_t task, int thread, trk_error *error)
{
    (void)thread, (void)error;
    const copy_job *job = context;
    const h5_span span = job->queue->spans[task];
    const uint64_t start = roundup(span.address, H5_HUGE_PAGE);
    if (start < span.address + span.bytes)
        h5_take_huge_page(job->descriptor, start, job->threads);
    return TRK_OK;
}

trk_status h5_write_bytes(int descriptor, uint64_t address, size_t bytes, const char *data, trk_error *error)
{
    for (size_t done = 0; done < bytes;) {
        const ssize_t written = pwrite(descriptor, data + done, bytes - done, (off_t)(address + done));
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return trk_fail(error, "cannot write: %s", strerror(written == 0 ? EIO : errno));
    }
    return TRK_OK;
}

/* The checksum goes first: it brings the span into the cache, which shortens pwrite's hold on the file's lock. */
static trk_status write_span(void *context, size_t task, int thread, trk_error *error)
{
    (void)thread;
    const copy_job *job = context;
    const h5_span span = job->queue->spans[task];
    h5_checksum_add(span.sum, span.size, span.offset, span.data, span.bytes);
    return h5_write_bytes(job->descriptor, span.address, span.bytes, span.data, error);
}

trk_status h5_spans_flush(h5_span_queue *queue, int descriptor, int threads, bool in_memory, trk_error *error)
{
    size_t bytes = 0;
    for (size_t i = 0; i < queue->count; i++)
        bytes += queue->spans[i].bytes;
    copy_job job = {queue, descriptor, (int)MIN((size_t)threads, 1 + bytes / BYTES_PER_THREAD)};
    if (in_memory && bytes >= BYTES_PER_THREAD)
        TRK_TRY(h5_run_tasks(take_memory, &job, queue->count, job.threads, error));
    const trk_status status = h5_run_tasks(write_span, &job, queue->count, MIN(job.threads, MOST_WRITERS), error);
    queue->count = 0;
    return status;
}
