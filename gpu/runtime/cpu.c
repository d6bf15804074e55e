/* gpu/runtime/cpu.c: the CPU back end. A stream is its calling thread, so every call is done when it returns. */
#include "gpu/runtime/launch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { PAGE = 4096 };

typedef struct {
    int timer;
    struct timespec since;
} cpu_state;

static trk_status cpu_open(trk_stream *stream, trk_error *error)
{
    cpu_state *state = calloc(1, sizeof *state);
    if (!state)
        return trk_fail(error, "out of host memory");
    state->timer = -1;
    stream->state = state;
    return TRK_OK;
}

static void cpu_close(trk_stream *stream)
{
    free(stream->state);
}

static void *cpu_alloc(int gpu, size_t bytes)
{
    (void)gpu;
    const size_t rounded = (bytes / PAGE + 1) * PAGE;
    void *memory = aligned_alloc(PAGE, rounded);
    if (memory)
        madvise(memory, rounded, MADV_HUGEPAGE); /* searches jump all over an event */
    return memory;
}

static void cpu_release(int gpu, void *memory)
{
    (void)gpu;
    free(memory);
}

static void cpu_copy(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    (void)stream;
    memcpy(to, from, bytes);
}

static void *cpu_begin_piece(trk_stream *stream, void *to)
{
    (void)stream;
    return to;
}

static void cpu_send_piece(trk_stream *stream, void *to, size_t bytes)
{
    (void)stream;
    (void)to;
    (void)bytes;
}

static void cpu_chores(trk_stream *stream, const trk_chores *chores)
{
    check_limits(chores->limits, chores->limit_count, stream->halted);
    for (const trk_fill *fill = chores->fills; fill < chores->fills + chores->fill_count; fill++)
        memset(fill->memory, fill->byte, fill->bytes);
}

static void cpu_scan(trk_stream *stream, const trk_scan *scan)
{
    uint32_t *values = scan->values;
    const uint32_t end = count_now(scan->count, stream->halted);
    uint32_t sum = 0;
    for (uint32_t i = 0; i < end; i++) {
        const uint32_t value = values[i];
        values[i] = sum;
        sum += value;
    }
    values[end] = *scan->total = sum;
    check_limits(&scan->limit, scan->limit.needed != NULL, stream->halted);
}

static void cpu_time(trk_stream *stream, int timer)
{
    cpu_state *state = stream->state;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (state->timer >= 0)
        stream->seconds[state->timer] +=
            (double)(now.tv_sec - state->since.tv_sec) + 1e-9 * (double)(now.tv_nsec - state->since.tv_nsec);
    *state = (cpu_state){timer, now};
}

static void cpu_run(trk_stream *stream, stream_work *enqueue, void *context, bool changed)
{
    (void)changed;
    enqueue(stream, context);
}

static trk_status cpu_wait(trk_stream *stream, trk_error *error)
{
    (void)stream;
    (void)error;
    return TRK_OK;
}

const trk_backend cpu_backend = {
    .open = cpu_open,
    .close = cpu_close,
    .alloc = cpu_alloc,
    .release = cpu_release,
    .host_alloc = cpu_alloc,
    .host_release = free,
    .upload = cpu_copy,
    .begin_piece = cpu_begin_piece,
    .send_piece = cpu_send_piece,
    .download = cpu_copy,
    .chores = cpu_chores,
    .scan = cpu_scan,
    .time = cpu_time,
    .run = cpu_run,
    .wait = cpu_wait,
};
