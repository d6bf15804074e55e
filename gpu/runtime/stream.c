#include "gpu/runtime/stream.h"

/* Buffers share one allocation, so AddressSanitizer is told where each ends. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#define ASAN_UNPOISON_MEMORY_REGION(memory, bytes) ((void)(memory), (void)(bytes))
#endif

enum { ALIGNMENT = 256 };

trk_status stream_open(trk_stream *stream, int gpu, trk_error *error)
{
    *stream = (trk_stream){.backend = gpu < 0 ? &cpu_backend : cuda_backend, .gpu = gpu, .timer = -1};
    if (!stream->backend)
        return trk_fail(error, "this build has no CUDA back end; build it with nvcc on the PATH");
    return stream->backend->open(stream, error);
}

void stream_close(trk_stream *stream)
{
    if (stream->state)
        stream->backend->close(stream);
    stream->state = NULL;
}

void *arena_take(trk_stream *stream, size_t bytes)
{
    trk_arena *arena = &stream->arena;
    const size_t start = arena->used, padded = (bytes / ALIGNMENT + 1) * ALIGNMENT;
    arena->used += padded;
    if (arena->used > arena->peak)
        arena->peak = arena->used;
    if (stream->dry)
        return arena->base; /* never read or written */
    if (stream->gpu < 0) {
        ASAN_POISON_MEMORY_REGION(arena->base + start, padded);
        ASAN_UNPOISON_MEMORY_REGION(arena->base + start, bytes);
    }
    return arena->base + start;
}

void *arena_take_filled(trk_stream *stream, size_t bytes, int byte)
{
    void *memory = arena_take(stream, bytes);
    stream_fill(stream, memory, byte, bytes);
    return memory;
}

size_t arena_save(const trk_stream *stream)
{
    return stream->arena.used;
}

void arena_restore(trk_stream *stream, size_t mark)
{
    stream_flush(stream); /* what is held back may use memory that is about to be handed out again */
    stream->arena.used = mark;
}

void stream_flush(trk_stream *stream)
{
    trk_chores *chores = &stream->held_chores;
    if (stream->held_scan.values) {
        stream->backend->scan(stream, &stream->held_scan);
        stream->held_scan.values = NULL;
        stream->launches++;
    }
    if (chores->fill_count > 0 || chores->limit_count > 0) {
        stream->backend->chores(stream, chores);
        chores->fill_count = chores->limit_count = 0;
        stream->launches++;
    }
}

void stream_fill(trk_stream *stream, void *memory, int byte, size_t bytes)
{
    trk_chores *chores = &stream->held_chores;
    if (stream->dry || bytes == 0)
        return;
    if (chores->fill_count == TRK_MAX_FILLS)
        stream_flush(stream);
    chores->fills[chores->fill_count++] = (trk_fill){memory, bytes, byte};
}

void stream_limit(trk_stream *stream, trk_limit limit)
{
    trk_chores *chores = &stream->held_chores;
    trk_scan *scan = &stream->held_scan;
    if (stream->dry)
        return;
    if (scan->values && scan->total == limit.needed && !scan->limit.needed) {
        scan->limit = limit;
        return;
    }
    if (chores->limit_count == TRK_MAX_LIMITS || chores->fill_count > 0) /* a fill may set that count */
        stream_flush(stream);
    chores->limits[chores->limit_count++] = limit;
}

uint32_t *stream_scan(trk_stream *stream, uint32_t *values, trk_count count)
{
    uint32_t *total = ARENA_NEW(stream, uint32_t, 1);
    stream_flush(stream);
    if (!stream->dry)
        stream->held_scan = (trk_scan){.values = values, .count = count, .total = total};
    return total;
}

void stream_upload(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    stream_flush(stream);
    if (!stream->dry && bytes > 0)
        stream->backend->upload(stream, to, from, bytes);
}

void stream_download(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    stream_flush(stream);
    if (!stream->dry && bytes > 0)
        stream->backend->download(stream, to, from, bytes);
}

typedef struct {
    stream_work *enqueue;
    void *context;
} work_to_run;

static void enqueue_all(trk_stream *stream, void *context)
{
    const work_to_run *work = context;
    stream->launches = 0;
    work->enqueue(stream, work->context);
    stream_flush(stream);
}

void stream_run(trk_stream *stream, stream_work *enqueue, void *context, bool changed)
{
    stream_flush(stream);
    stream->backend->run(stream, enqueue_all, &(work_to_run){enqueue, context}, changed);
}

void stream_time(trk_stream *stream, int timer)
{
    if (stream->timed && timer != stream->timer)
        stream->backend->time(stream, timer);
    stream->timer = timer;
}

trk_status stream_wait(trk_stream *stream, trk_error *error)
{
    stream_flush(stream);
    return stream->backend->wait(stream, error);
}
