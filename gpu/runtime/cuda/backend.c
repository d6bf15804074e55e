/* gpu/runtime/cuda/backend.c: the CUDA back end. Downloads pass through pinned memory of the stream's own, because
 * their targets are ordinary memory. */
#include "gpu/runtime/cuda/scan.h"

#include <cuda_runtime_api.h>
#include <nvtx3/nvToolsExt.h>
#include <stdlib.h>
#include <string.h>

enum { STAGING_BYTES = 8 << 20, PIECE_SLOTS = 2, MAX_PENDING = 32, MAX_MARKS = 256 };

typedef struct {
    void *to;
    size_t offset, bytes;
} pending_copy;

typedef struct {
    cudaError_t failure; /* the first since the last wait */
    cudaEvent_t done;
    cudaGraphExec_t graph;
    uint32_t *scan_sums;
    char *staging;
    size_t staged;
    cudaEvent_t piece_sent[PIECE_SLOTS]; /* pieces take turns in the staging memory, before any download is in it */
    size_t slot;
    pending_copy pending[MAX_PENDING];
    int pending_count;
    cudaEvent_t marks[MAX_MARKS];
    int mark_timers[MAX_MARKS], mark_count;
    bool in_range;
} cuda_state;

static void note(trk_stream *stream, cudaError_t code)
{
    cuda_state *state = stream->state;
    if (state->failure == cudaSuccess)
        state->failure = code;
}

/* Any host thread may drive a stream, and each has a current device of its own. */
static cuda_state *enter(trk_stream *stream)
{
    note(stream, cudaSetDevice(stream->gpu));
    return stream->state;
}

static void drain(trk_stream *stream)
{
    cuda_state *state = enter(stream);
    note(stream, cudaGetLastError());
    note(stream, cudaEventRecord(state->done, stream->native));
    note(stream, cudaEventSynchronize(state->done));
    for (int i = 0; i < state->pending_count && state->failure == cudaSuccess; i++)
        memcpy(state->pending[i].to, state->staging + state->pending[i].offset, state->pending[i].bytes);
    state->pending_count = 0;
    state->staged = 0;
}

static void read_marks(trk_stream *stream)
{
    cuda_state *state = stream->state;
    for (int i = 0; i + 1 < state->mark_count; i++) {
        float milliseconds = 0;
        note(stream, cudaEventElapsedTime(&milliseconds, state->marks[i], state->marks[i + 1]));
        if (state->mark_timers[i] >= 0)
            stream->seconds[state->mark_timers[i]] += 1e-3 * milliseconds;
    }
    state->mark_count = 0;
}

static trk_status cuda_wait(trk_stream *stream, trk_error *error)
{
    drain(stream);
    read_marks(stream);
    cuda_state *state = stream->state;
    const cudaError_t failure = state->failure;
    state->failure = cudaSuccess;
    return failure == cudaSuccess ? TRK_OK : trk_fail(error, "GPU %d: %s", stream->gpu, cudaGetErrorString(failure));
}

static void choose_shapes(trk_stream *stream)
{
    static const struct {
        int first, last;
        uint32_t blocks[SHAPE_COUNT];
    } table[] = {
#define X(type, first, last, ...) {first, last, {__VA_ARGS__}},
        TRK_LAUNCH_TABLE(X)
#undef X
    };
    int major = 0, minor = 0, multiprocessors = 1, row = 0;
    note(stream, cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, stream->gpu));
    note(stream, cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, stream->gpu));
    note(stream, cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, stream->gpu));
    while (10 * major + minor < table[row].first || 10 * major + minor > table[row].last)
        row++;
    for (int kind = 0; kind < SHAPE_COUNT; kind++)
        stream->max_blocks[kind] = table[row].blocks[kind] * (uint32_t)multiprocessors;
}

static trk_status cuda_open(trk_stream *stream, trk_error *error)
{
    stream->state = calloc(1, sizeof(cuda_state));
    if (!stream->state)
        return trk_fail(error, "out of host memory");
    cuda_state *state = enter(stream);
    choose_shapes(stream);
    note(stream, cudaStreamCreateWithFlags((cudaStream_t *)&stream->native, cudaStreamNonBlocking));
    /* A thread that waits must sleep: there may be more of them than cores. */
    note(stream, cudaEventCreateWithFlags(&state->done, cudaEventBlockingSync | cudaEventDisableTiming));
    for (int i = 0; i < PIECE_SLOTS; i++)
        note(stream, cudaEventCreateWithFlags(&state->piece_sent[i], cudaEventBlockingSync | cudaEventDisableTiming));
    note(stream, cudaMalloc((void **)&state->scan_sums, SCAN_BLOCKS * sizeof(uint32_t)));
    note(stream, cudaMallocHost((void **)&state->staging, STAGING_BYTES));
    return cuda_wait(stream, error);
}

static void cuda_close(trk_stream *stream)
{
    cuda_state *state = enter(stream);
    for (int i = 0; i < MAX_MARKS && state->marks[i]; i++)
        cudaEventDestroy(state->marks[i]);
    for (int i = 0; i < PIECE_SLOTS && state->piece_sent[i]; i++)
        cudaEventDestroy(state->piece_sent[i]);
    if (state->graph)
        cudaGraphExecDestroy(state->graph);
    if (state->done)
        cudaEventDestroy(state->done);
    if (stream->native)
        cudaStreamDestroy(stream->native);
    cudaFree(state->scan_sums);
    cudaFreeHost(state->staging);
    free(state);
}

static void *cuda_alloc(int gpu, size_t bytes)
{
    void *memory = NULL;
    if (cudaSetDevice(gpu) != cudaSuccess || cudaMalloc(&memory, bytes) != cudaSuccess)
        cudaGetLastError(); /* the caller reports it; it must not surface in a later wait */
    return memory;
}

static void cuda_release(int gpu, void *memory)
{
    cudaSetDevice(gpu);
    cudaFree(memory);
}

static void *cuda_host_alloc(int gpu, size_t bytes)
{
    void *memory = NULL;
    if (cudaSetDevice(gpu) != cudaSuccess || cudaMallocHost(&memory, bytes + 1) != cudaSuccess)
        cudaGetLastError();
    return memory;
}

static void cuda_host_release(void *memory)
{
    cudaFreeHost(memory);
}

static void cuda_upload(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    enter(stream);
    note(stream, cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream->native));
}

static void *cuda_begin_piece(trk_stream *stream, void *to)
{
    (void)to;
    cuda_state *state = enter(stream);
    state->slot = (state->slot + 1) % PIECE_SLOTS;
    note(stream, cudaEventSynchronize(state->piece_sent[state->slot]));
    return state->staging + state->slot * TRK_PIECE_BYTES;
}

static void cuda_send_piece(trk_stream *stream, void *to, size_t bytes)
{
    cuda_state *state = stream->state;
    cuda_upload(stream, to, state->staging + state->slot * TRK_PIECE_BYTES, bytes);
    note(stream, cudaEventRecord(state->piece_sent[state->slot], stream->native));
}

static void cuda_download(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    cuda_state *state = enter(stream);
    for (size_t done = 0; done < bytes;) {
        if (state->staged == STAGING_BYTES || state->pending_count == MAX_PENDING)
            drain(stream);
        const size_t room = STAGING_BYTES - state->staged, piece = bytes - done < room ? bytes - done : room;
        note(stream, cudaMemcpyAsync(state->staging + state->staged, (const char *)from + done, piece,
                                     cudaMemcpyDeviceToHost, stream->native));
        state->pending[state->pending_count++] = (pending_copy){(char *)to + done, state->staged, piece};
        state->staged += piece;
        done += piece;
    }
}

static void cuda_fill(trk_stream *stream, void *memory, int byte, size_t bytes)
{
    enter(stream);
    note(stream, cudaMemsetAsync(memory, byte, bytes, stream->native));
}

static void scan(trk_stream *stream, uint32_t *values, trk_count count, uint32_t *total)
{
    cuda_scan(stream, values, count, enter(stream)->scan_sums, total);
}

static void cuda_time(trk_stream *stream, int timer, const char *name)
{
    cuda_state *state = enter(stream);
    if (state->in_range)
        nvtxRangePop();
    state->in_range = timer >= 0;
    if (state->in_range)
        nvtxRangePushA(name);
    if (!stream->timed || state->mark_count == MAX_MARKS)
        return;
    cudaEvent_t *mark = &state->marks[state->mark_count];
    if (!*mark)
        note(stream, cudaEventCreate(mark));
    note(stream, cudaEventRecord(*mark, stream->native));
    state->mark_timers[state->mark_count++] = timer;
}

static void record_graph(trk_stream *stream, void (*enqueue)(trk_stream *, void *), void *context)
{
    cuda_state *state = stream->state;
    cudaGraph_t graph = NULL;
    note(stream, cudaStreamBeginCapture(stream->native, cudaStreamCaptureModeThreadLocal));
    enqueue(stream, context);
    note(stream, cudaGetLastError());
    note(stream, cudaStreamEndCapture(stream->native, &graph));
    /* Batches mostly differ in sizes alone, and updating a graph is far cheaper than making one. */
    cudaGraphExecUpdateResultInfo outcome;
    if (state->graph && (!graph || cudaGraphExecUpdate(state->graph, graph, &outcome) != cudaSuccess)) {
        cudaGetLastError();
        cudaGraphExecDestroy(state->graph);
        state->graph = NULL;
    }
    if (!graph)
        return;
    if (!state->graph)
        note(stream, cudaGraphInstantiateWithFlags(&state->graph, graph, 0));
    cudaGraphDestroy(graph);
}

static void cuda_run(trk_stream *stream, void (*enqueue)(trk_stream *, void *), void *context, bool changed)
{
    cuda_state *state = enter(stream);
    if (stream->timed) { /* a graph would hide the stages from the timers and from profilers' ranges */
        enqueue(stream, context);
        return;
    }
    if (changed || !state->graph)
        record_graph(stream, enqueue, context);
    if (state->graph)
        note(stream, cudaGraphLaunch(state->graph, stream->native));
}

static const trk_backend backend = {
    .open = cuda_open,
    .close = cuda_close,
    .alloc = cuda_alloc,
    .release = cuda_release,
    .host_alloc = cuda_host_alloc,
    .host_release = cuda_host_release,
    .upload = cuda_upload,
    .begin_piece = cuda_begin_piece,
    .send_piece = cuda_send_piece,
    .download = cuda_download,
    .fill = cuda_fill,
    .scan = scan,
    .time = cuda_time,
    .run = cuda_run,
    .wait = cuda_wait,
};

const trk_backend *const cuda_backend = &backend;
