/* gpu/propagation/propagation.c: takes a request through a stream, in pieces that fit its share of the pool. It is no
 * step of the pipeline, and launches outside the stream's graph, which stays valid. */
#include "gpu/engine_state.h"
#include "gpu/propagation/propagate.h"

#include <sys/param.h>

static const size_t LARGEST_PIECE = 1 << 18; /* tracks: several for each lane of a GPU */

static trk_geometry with_widest_field(trk_geometry g)
{
    if (g.wide_field.points[0] > 0) {
        g.field = g.wide_field;
        g.field_map = g.wide_field_map;
    }
    return g;
}

static void *send(trk_stream *stream, const void *from, size_t bytes)
{
    void *to = arena_take(stream, bytes);
    stream_upload(stream, to, from, bytes);
    return to;
}

static void enqueue_piece(trk_stream *stream, const trk_geometry *geometry, const trk_propagation *host, size_t first,
                          size_t count)
{
    arena_restore(stream, 0);
    stream->halted = ARENA_ZEROS(stream, uint32_t, 1);
    propagate_args args = {with_widest_field(*geometry), {.count = count, .direction = host->direction}};
#define X(name, type, width) \
    if (host->name)          \
        args.tracks.name = send(stream, host->name + first * (width), count * (width) * sizeof(type));
    TRK_PROPAGATION_INPUTS(X)
#undef X
#define X(name, type, width) \
    if (host->name)          \
        args.tracks.name = ARENA_NEW(stream, type, count * (width));
    TRK_PROPAGATION_OUTPUTS(X)
#undef X
    launch_propagate(stream, exactly((uint32_t)count), &args);
#define X(name, type, width) \
    if (host->name)          \
        stream_download(stream, host->name + first * (width), args.tracks.name, count * (width) * sizeof(type));
    TRK_PROPAGATION_OUTPUTS(X)
#undef X
}

static size_t measure_piece(const trk_engine *engine, const trk_propagation *request, size_t count)
{
    trk_stream dry = {.arena.base = engine->memory, .dry = true};
    enqueue_piece(&dry, &engine->geometry, request, 0, count);
    return dry.arena.peak;
}

trk_status trk_engine_propagate(trk_engine *engine, int stream, const trk_propagation *request, trk_error *error)
{
    if (engine->batch_cells == 0)
        return trk_misuse(error, "the engine has no detector tables");
    size_t piece = MIN(request->count, LARGEST_PIECE);
    while (piece > 1 && measure_piece(engine, request, piece) > engine->pool.share)
        piece = (piece + 1) / 2;
    const size_t bytes = measure_piece(engine, request, piece);
    if (bytes > engine->pool.size)
        return trk_fail(error, "a track needs a pool of %zu bytes, but it has %zu", bytes, engine->pool.size);
    trk_stream *queue = &engine->runners[stream].stream;
    for (size_t first = 0; first < request->count; first += piece) {
        queue->arena.base = engine->memory + pool_borrow(&engine->pool, stream, bytes, &queue->alone);
        queue->arena.size = bytes;
        enqueue_piece(queue, &engine->geometry, request, first, MIN(piece, request->count - first));
        const trk_status status = stream_wait(queue, error);
        pool_return(&engine->pool, stream);
        TRK_TRY(status);
    }
    return TRK_OK;
}
