/* gpu/runtime/stream.h: a queue of work on one device, with its arena. Calls return at once and report nothing;
 * the first failure comes back from stream_wait. While `dry` is set, only the arena moves: that measures a batch. */
#pragma once

#include "gpu/runtime/shapes.h"
#include "model/error.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *base;
    size_t size, used, peak;
} trk_arena;

/* How many items a launch covers: a number that only the device knows, and the room there is for them. */
typedef struct {
    const uint32_t *value; /* on the device; NULL if there are exactly `capacity` */
    uint32_t capacity;
} trk_count;

typedef struct trk_stream trk_stream;
enum { TRK_MAX_TIMERS = 32, TRK_PIECE_BYTES = 1 << 20 };

/* What CUDA and the CPU each provide. */
typedef struct {
    trk_status (*open)(trk_stream *stream, trk_error *error);
    void (*close)(trk_stream *stream);
    void *(*alloc)(int gpu, size_t bytes);
    void (*release)(int gpu, void *memory);
    void *(*host_alloc)(int gpu, size_t bytes);
    void (*host_release)(void *memory);
    void (*upload)(trk_stream *stream, void *to, const void *from, size_t bytes);
    /* An upload of at most TRK_PIECE_BYTES, which the caller writes where `begin_piece` says, and then sends. */
    void *(*begin_piece)(trk_stream *stream, void *to);
    void (*send_piece)(trk_stream *stream, void *to, size_t bytes);
    void (*download)(trk_stream *stream, void *to, const void *from, size_t bytes); /* there after stream_wait */
    void (*fill)(trk_stream *stream, void *memory, int byte, size_t bytes);
    void (*scan)(trk_stream *stream, uint32_t *values, trk_count count, uint32_t *total);
    void (*time)(trk_stream *stream, int timer, const char *name);
    /* Runs what `enqueue` launches. Unless `changed`, that is the same as last time, and a record of it may be
     * replayed. */
    void (*run)(trk_stream *stream, void (*enqueue)(trk_stream *, void *), void *context, bool changed);
    trk_status (*wait)(trk_stream *stream, trk_error *error);
} trk_backend;

extern const trk_backend cpu_backend;
extern const trk_backend *const cuda_backend; /* NULL in a build without CUDA */

struct trk_stream {
    const trk_backend *backend;
    int gpu;      /* negative on the CPU */
    void *native; /* the CUDA stream */
    void *state;  /* the back end's own */
    trk_arena arena;
    bool dry, timed;
    uint32_t *halted;                 /* on the device: once it is not 0, every launch covers nothing */
    uint32_t max_blocks[SHAPE_COUNT]; /* from the launch table */
    double seconds[TRK_MAX_TIMERS];
};

/* The arena is the caller's to set. */
trk_status stream_open(trk_stream *stream, int gpu, trk_error *error);
void stream_close(trk_stream *stream);

/* Uninitialised, and valid until arena_restore passes it. */
void *arena_take(trk_stream *stream, size_t bytes);
#define ARENA_NEW(stream, type, count) ((type *)arena_take(stream, sizeof(type) * (size_t)(count)))

/* The same, with every byte set. */
void *arena_take_filled(trk_stream *stream, size_t bytes, int byte);
#define ARENA_ONES(stream, type, count) ((type *)arena_take_filled(stream, sizeof(type) * (size_t)(count), 0xff))
#define ARENA_ZEROS(stream, type, count) ((type *)arena_take_filled(stream, sizeof(type) * (size_t)(count), 0))

size_t arena_save(const trk_stream *stream);
void arena_restore(trk_stream *stream, size_t mark);

void stream_upload(trk_stream *stream, void *to, const void *from, size_t bytes);
void stream_download(trk_stream *stream, void *to, const void *from, size_t bytes);

/* Turns counts into offsets in place, and writes their sum after the last, so `values` has room for one more.
 * Returns where on the device that sum also stands. */
uint32_t *stream_scan(trk_stream *stream, uint32_t *values, trk_count count);

/* What follows counts towards seconds[timer], and has this name in a profiler. A negative timer ends the last. */
void stream_time(trk_stream *stream, int timer, const char *name);

trk_status stream_wait(trk_stream *stream, trk_error *error);

static inline trk_count exactly(uint32_t count)
{
    const trk_count all = {NULL, count};
    return all;
}

static inline trk_count counted(const uint32_t *value, uint32_t capacity)
{
    const trk_count some = {value, capacity};
    return some;
}
