/* gpu/runtime/stream.h: a queue of work on one device, with its arena. Calls return at once and report nothing;
 * the first failure comes back from stream_wait. While `dry` is set, only the arena moves: that measures a batch.
 * Fills, limits and scans are held back until something needs them done, so that neighbours share one launch. */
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

typedef struct {
    void *memory;
    size_t bytes;
    int byte;
} trk_fill;

/* Halts the stream if a count on the device exceeds the room there is. */
typedef struct {
    const uint32_t *needed; /* NULL for no limit */
    uint32_t capacity;
    uint32_t *most_needed; /* on the device: rises to that count */
} trk_limit;

typedef struct {
    uint32_t *values; /* NULL for no scan */
    trk_count count;
    uint32_t *total;
    trk_limit limit; /* on the total */
} trk_scan;

/* What one launch does, in any order. Fills happen on a halted stream too. */
enum { TRK_MAX_FILLS = 12, TRK_MAX_LIMITS = 2 };
typedef struct {
    int fill_count, limit_count;
    trk_fill fills[TRK_MAX_FILLS];
    trk_limit limits[TRK_MAX_LIMITS];
} trk_chores;

typedef struct trk_stream trk_stream;
typedef void stream_work(trk_stream *stream, void *context);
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
    void (*chores)(trk_stream *stream, const trk_chores *chores);
    void (*scan)(trk_stream *stream, const trk_scan *scan);
    void (*time)(trk_stream *stream, int timer);
    void (*run)(trk_stream *stream, stream_work *enqueue, void *context, bool changed);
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
    bool is_lean;       /* it launches the lean builds of kernels that have one */
    bool alone;         /* nothing else runs on the device, so a short wait may keep its core */
    trk_scan held_scan; /* comes before the chores */
    trk_chores held_chores;
    int timer;
    uint32_t launches;                /* since the last stream_run began to enqueue */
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

/* The memory starts at a multiple of 16 bytes, and may be set up to the next one after its end. */
void stream_fill(trk_stream *stream, void *memory, int byte, size_t bytes);

void stream_limit(trk_stream *stream, trk_limit limit);

/* Launches what has been held back. */
void stream_flush(trk_stream *stream);

/* Runs what `enqueue` launches. Unless `changed`, that is the same as last time, and a record of it may be replayed.
 * The calls to stream_time since the last wait must then be the same too. */
void stream_run(trk_stream *stream, stream_work *enqueue, void *context, bool changed);

void stream_upload(trk_stream *stream, void *to, const void *from, size_t bytes);
void stream_download(trk_stream *stream, void *to, const void *from, size_t bytes);

/* Turns counts into offsets in place, and writes their sum after the last, so `values` has room for one more.
 * Returns where on the device that sum also stands. */
uint32_t *stream_scan(trk_stream *stream, uint32_t *values, trk_count count);

/* If the stream is timed, what follows counts towards seconds[timer]. A negative timer ends the last, and must come
 * before a wait. */
void stream_time(trk_stream *stream, int timer);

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
