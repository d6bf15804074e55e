#include "hdf5io/h5/spans.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE /* before glibc 2.35; a kernel without it refuses, and fallocate stands in */
#define MADV_POPULATE_WRITE 23
#endif

enum {
    LONGEST_SPAN = 1 << 20, /* short enough to share out evenly */
    BYTES_PER_THREAD = 4 << 20,
    MAX_THREADS = 64,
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

static trk_status set_length(const h5_column *column, uint64_t rows, trk_error *error)
{
    const hsize_t shape[] = {rows, column->width};
    return H5Dset_extent(column->id, shape) < 0 ? h5_fail(error, "cannot extend %s", column->path) : TRK_OK;
}

static trk_status start_chunk(const h5_column *column, h5_span_cursor *cursor, trk_error *error)
{
    TRK_TRY(set_length(column, column->rows + 1, error));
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

trk_status h5_spans_finish(const h5_column *column, trk_error *error)
{
    return set_length(column, column->rows, error);
}

typedef struct {
    const h5_span_queue *queue;
    int descriptor;
    uint64_t start, end; /* of the part of the file that the spans lie in; the start is that of a page */
    size_t bytes;
    char *map; /* of that part, or NULL */
    atomic_size_t next;
    atomic_int failure; /* an errno */
} copy_job;

static uint64_t page_start(uint64_t address)
{
    return address - address % (uint64_t)sysconf(_SC_PAGESIZE);
}

static int write_span(int descriptor, h5_span span)
{
    for (size_t done = 0; done < span.bytes;) {
        const ssize_t written = pwrite(descriptor, span.data + done, span.bytes - done, (off_t)(span.address + done));
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return written == 0 ? EIO : errno;
    }
    return 0;
}

/* The pages are secured first: on a full disk, touching them would raise SIGBUS. */
static bool copy_span_to_map(const copy_job *job, h5_span span)
{
    char *pages = job->map + (page_start(span.address) - job->start);
    char *target = job->map + (span.address - job->start);
    const size_t length = (size_t)(target - pages) + span.bytes;
    if (madvise(pages, length, MADV_POPULATE_WRITE) != 0 &&
        fallocate(job->descriptor, 0, (off_t)span.address, (off_t)span.bytes) != 0)
        return false;
    memcpy(target, span.data, span.bytes);
    madvise(pages, length, MADV_DONTNEED); /* the file keeps the data, and munmap has less to do alone */
    return true;
}

static void *copy_spans(void *argument)
{
    copy_job *job = argument;
    for (size_t i; (i = job->next++) < job->queue->count && job->failure == 0;) {
        const h5_span span = job->queue->spans[i];
        const int failure = job->map && copy_span_to_map(job, span) ? 0 : write_span(job->descriptor, span);
        h5_checksum_add(span.sum, span.size, span.offset, span.data, span.bytes);
        if (failure != 0)
            job->failure = failure;
    }
    return NULL;
}

static void measure_spans(copy_job *job)
{
    job->start = UINT64_MAX;
    for (size_t i = 0; i < job->queue->count; i++) {
        const h5_span span = job->queue->spans[i];
        job->start = MIN(job->start, page_start(span.address));
        job->end = MAX(job->end, span.address + span.bytes);
        job->bytes += span.bytes;
    }
}

/* NULL leaves the work to pwrite, which also tells why a file cannot grow. */
static char *map_spans(const copy_job *job)
{
    if (fallocate(job->descriptor, 0, (off_t)job->end - 1, 1) != 0)
        return NULL;
    void *map = mmap(NULL, job->end - job->start, PROT_WRITE, MAP_SHARED, job->descriptor, (off_t)job->start);
    return map == MAP_FAILED ? NULL : map;
}

trk_status h5_spans_flush(h5_span_queue *queue, int descriptor, int threads, bool mapped, trk_error *error)
{
    copy_job job = {.queue = queue, .descriptor = descriptor};
    measure_spans(&job);
    job.map = mapped && job.bytes > 0 ? map_spans(&job) : NULL;

    const size_t wanted = MIN((size_t)MIN(threads, MAX_THREADS), 1 + job.bytes / BYTES_PER_THREAD);
    pthread_t others[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted && pthread_create(&others[started], NULL, copy_spans, &job) == 0)
        started++;
    copy_spans(&job);
    for (size_t i = 0; i < started; i++)
        pthread_join(others[i], NULL);

    if (job.map)
        munmap(job.map, job.end - job.start);
    queue->count = 0;
    return job.failure == 0 ? TRK_OK : trk_fail(error, "cannot write: %s", strerror(job.failure));
}
