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
    *stream = (trk_stream){.backend = gpu < 0 ? &cpu_backend : cuda_backend, .gpu = gpu};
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
    if (!stream->dry && bytes > 0)
        stream->backend->fill(stream, memory, byte, bytes);
    return memory;
}

size_t arena_save(const trk_stream *stream)
{
    return stream->arena.used;
}

void arena_restore(trk_stream *stream, size_t mark)
{
    stream->arena.used = mark;
}

void stream_upload(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    if (!stream->dry && bytes > 0)
        stream->backend->upload(stream, to, from, bytes);
}

void stream_download(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    if (!stream->dry && bytes > 0)
        stream->backend->download(stream, to, from, bytes);
}

uint32_t *stream_scan(trk_stream *stream, uint32_t *values, trk_count count)
{
    uint32_t *total = ARENA_NEW(stream, uint32_t, 1);
    if (!stream->dry)
        stream->backend->scan(stream, values, count, total);
    return total;
}

void stream_time(trk_stream *stream, int timer, const char *name)
{
    if (!stream->dry)
        stream->backend->time(stream, timer, name);
}

trk_status stream_wait(trk_stream *stream, trk_error *error)
{
    return stream->backend->wait(stream, error);
}
