/* gpu/runtime/cuda/backend.c: the CUDA back end. What stream_run enqueues becomes a graph, with the timers' marks. */
#include "gpu/runtime/cuda/chores.h"
#include "gpu/runtime/cuda/scan.h"

#include <cuda_runtime_api.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum { PIECE_SLOTS = 2, MAX_MARKS = 256 };
static const double POLL_SECONDS = 0.005; /* after which waking up is a small part of a wait */

/* The timer that each of the first marks starts. */
typedef struct {
    int count, timers[MAX_MARKS];
} mark_list;

typedef struct {
    cudaError_t failure; /* the first since the last wait */
    cudaEvent_t done;
    cudaGraphExec_t graph;
    bool capturing;
    scan_board *board;
    char *pieces; /* pinned; they take turns */
    cudaEvent_t piece_sent[PIECE_SLOTS];
    size_t slot;
    cudaEvent_t marks[MAX_MARKS];
    mark_list marked, marked_by_graph; /* since the last wait, and by the end of the graph */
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

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void poll_briefly(cudaEvent_t event)
{
    const double end = seconds_now() + POLL_SECONDS;
    while (cudaEventQuery(event) == cudaErrorNotReady && seconds_now() < end)
        sched_yield();
    cudaGetLastError(); /* not being ready is no failure, and a real one comes again */
}

static void read_marks(trk_stream *stream)
{
    cuda_state *state = stream->state;
    for (int i = 0; i + 1 < state->marked.count; i++) {
        float milliseconds = 0;
        if (state->marked.timers[i] < 0)
            continue;
        note(stream, cudaEventElapsedTime(&milliseconds, state->marks[i], state->marks[i + 1]));
        stream->seconds[state->marked.timers[i]] += 1e-3 * milliseconds;
    }
    state->marked.count = 0;
}

static trk_status cuda_wait(trk_stream *stream, trk_error *error)
{
    cuda_state *state = enter(stream);
    note(stream, cudaGetLastError());
    note(stream, cudaEventRecord(state->done, stream->native));
    if (stream->alone)
        poll_briefly(state->done);
    note(stream, cudaEventSynchronize(state->done));
    read_marks(stream);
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
    note(stream, cudaMalloc((void **)&state->board, sizeof *state->board));
    note(stream, cudaMemsetAsync(state->board, 0, sizeof *state->board, stream->native));
    note(stream, cudaMallocHost((void **)&state->pieces, (size_t)PIECE_SLOTS * TRK_PIECE_BYTES));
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
    cudaFree(state->board);
    cudaFreeHost(state->pieces);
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
    return state->pieces + state->slot * TRK_PIECE_BYTES;
}

static void cuda_send_piece(trk_stream *stream, void *to, size_t bytes)
{
    cuda_state *state = stream->state;
    cuda_upload(stream, to, state->pieces + state->slot * TRK_PIECE_BYTES, bytes);
    note(stream, cudaEventRecord(state->piece_sent[state->slot], stream->native));
}

static void cuda_download(trk_stream *stream, void *to, const void *from, size_t bytes)
{
    enter(stream);
    note(stream, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream->native));
}

static void chores(trk_stream *stream, const trk_chores *held)
{
    enter(stream);
    cuda_chores(stream, held);
}

static void scan(trk_stream *stream, const trk_scan *held)
{
    cuda_scan(stream, held, enter(stream)->board);
}

static void cuda_time(trk_stream *stream, int timer)
{
    cuda_state *state = enter(stream);
    if (state->marked.count == MAX_MARKS)
        return;
    if (!state->marks[0])
        for (int i = 0; i < MAX_MARKS; i++)
            note(stream, cudaEventCreate(&state->marks[i]));
    /* A captured event is only a dependency unless it is external, and that flag is refused outside a capture. */
    note(stream, cudaEventRecordWithFlags(state->marks[state->marked.count], stream->native,
                                          state->capturing ? cudaEventRecordExternal : cudaEventRecordDefault));
    state->marked.timers[state->marked.count++] = timer;
}

static void record_graph(trk_stream *stream, stream_work *enqueue, void *context)
{
    cuda_state *state = stream->state;
    cudaGraph_t graph = NULL;
    note(stream, cudaStreamBeginCapture(stream->native, cudaStreamCaptureModeThreadLocal));
    state->capturing = true;
    enqueue(stream, context);
    state->capturing = false;
    state->marked_by_graph = state->marked;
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

static void cuda_run(trk_stream *stream, stream_work *enqueue, void *context, bool changed)
{
    cuda_state *state = enter(stream);
    if (changed || !state->graph)
        record_graph(stream, enqueue, context);
    state->marked = state->marked_by_graph;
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
    .chores = chores,
    .scan = scan,
    .time = cuda_time,
    .run = cuda_run,
    .wait = cuda_wait,
};

const trk_backend *const cuda_backend = &backend;
