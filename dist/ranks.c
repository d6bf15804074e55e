#include "dist/ranks.h"

#include "dist/launcher.h"
#include "hdf5io/h5/write.h"

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>

enum {
    TESTS_BEFORE_SLEEP = 16, /* MPI moves a collective on by one step a test */
    SHORTEST_NAP_NS = 20 * 1000,
    LONGEST_NAP_NS = 1000 * 1000,
    LARGEST_MESSAGE = 1 << 30,
};

static struct timespec started;

double ranks_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)(now.tv_sec - started.tv_sec) + 1e-9 * (double)(now.tv_nsec - started.tv_nsec);
}

trk_status ranks_start(int *argc, char ***argv, trk_error *error)
{
    clock_gettime(CLOCK_MONOTONIC, &started);
    int provided = 0;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    return launcher_check_tasks(ranks_count(MPI_COMM_WORLD), error);
}

void ranks_finish(trk_status status, bool signalled)
{
    if (signalled && status != TRK_OK && launcher_loses_status_after_signal() && ranks_self(MPI_COMM_WORLD) == 0)
        h5_abort(MPI_COMM_WORLD, status);
    MPI_Finalize();
}

int ranks_self(MPI_Comm ranks)
{
    int rank = 0;
    MPI_Comm_rank(ranks, &rank);
    return rank;
}

int ranks_count(MPI_Comm ranks)
{
    int count = 0;
    MPI_Comm_size(ranks, &count);
    return count;
}

static bool finishes_at_once(MPI_Request *request)
{
    int done = 0;
    for (int i = 0; i < TESTS_BEFORE_SLEEP && !done; i++)
        MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
    return done;
}

void ranks_wait(MPI_Request *request)
{
    struct timespec nap = {.tv_nsec = SHORTEST_NAP_NS};
    while (!finishes_at_once(request)) {
        nanosleep(&nap, NULL);
        nap.tv_nsec = MIN(2 * nap.tv_nsec, LONGEST_NAP_NS);
    }
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

trk_status ranks_agree(MPI_Comm ranks, trk_status status, trk_error *error)
{
    int first_failed = status == TRK_OK ? INT_MAX : ranks_self(ranks);
    MPI_Request request;
    MPI_Iallreduce(MPI_IN_PLACE, &first_failed, 1, MPI_INT, MPI_MIN, ranks, &request);
    ranks_wait(&request);
    if (first_failed == INT_MAX)
        return status;
    ranks_broadcast(ranks, first_failed, &status, sizeof status);
    ranks_broadcast(ranks, first_failed, error, sizeof *error);
    return status;
}

void ranks_broadcast(MPI_Comm ranks, int root, void *data, size_t bytes)
{
    for (size_t sent = 0; sent < bytes; sent += LARGEST_MESSAGE) {
        const int piece = (int)MIN(bytes - sent, LARGEST_MESSAGE);
        MPI_Request request;
        MPI_Ibcast((char *)data + sent, piece, MPI_BYTE, root, ranks, &request);
        ranks_wait(&request);
    }
}

void ranks_gather_all(MPI_Comm ranks, const void *mine, int bytes, void *all)
{
    MPI_Request request;
    MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, ranks, &request);
    ranks_wait(&request);
}

void ranks_combine(MPI_Comm ranks, void *data, size_t bytes)
{
    for (size_t sent = 0; sent < bytes; sent += LARGEST_MESSAGE) {
        const int piece = (int)MIN(bytes - sent, LARGEST_MESSAGE);
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, (char *)data + sent, piece, MPI_BYTE, MPI_BOR, ranks, &request);
        ranks_wait(&request);
    }
}

void ranks_add_up(MPI_Comm ranks, uint64_t *words, size_t count)
{
    for (size_t sent = 0; sent < count; sent += LARGEST_MESSAGE / sizeof *words) {
        const int piece = (int)MIN(count - sent, LARGEST_MESSAGE / sizeof *words);
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, words + sent, piece, MPI_UINT64_T, MPI_SUM, ranks, &request);
        ranks_wait(&request);
    }
}

void ranks_send(MPI_Comm ranks, int to, const void *data, size_t bytes)
{
    for (size_t sent = 0; sent < bytes; sent += LARGEST_MESSAGE) {
        const int piece = (int)MIN(bytes - sent, LARGEST_MESSAGE);
        MPI_Request request;
        MPI_Isend((const char *)data + sent, piece, MPI_BYTE, to, 0, ranks, &request);
        ranks_wait(&request);
    }
}

void ranks_receive(MPI_Comm ranks, int from, void *data, size_t bytes)
{
    for (size_t sent = 0; sent < bytes; sent += LARGEST_MESSAGE) {
        const int piece = (int)MIN(bytes - sent, LARGEST_MESSAGE);
        MPI_Request request;
        MPI_Irecv((char *)data + sent, piece, MPI_BYTE, from, 0, ranks, &request);
        ranks_wait(&request);
    }
}

void *ranks_allocate(MPI_Comm ranks, size_t count, size_t size, trk_error *error)
{
    void *memory = calloc(MAX(count, 1), size);
    if (ranks_agree(ranks, memory ? TRK_OK : trk_fail(error, "out of host memory"), error) == TRK_OK)
        return memory;
    free(memory);
    return NULL;
}
