#include "dist/ranks.h"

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

static bool has_launcher(void)
{
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("OMPI_COMM_WORLD_SIZE");
}

bool ranks_are_few_here(void)
{
    const long most_gpus = 8; /* of a usual node */
    const char *count = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    count = count ? count : getenv("SLURM_STEP_TASKS_PER_NODE");
    return !has_launcher() || (count && strtol(count, NULL, 10) <= most_gpus);
}

/* A lone process needs no daemon and no network, and looking for them takes most of MPI's start. */
static void prefer_lone_start(void)
{
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    /* Lone processes would all share one folder, which each deletes at its end, under the feet of one that starts. */
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
    setenv("OMPI_MCA_osc", "^ucx", 0);
    setenv("HWLOC_COMPONENTS", "-gl,-opencl,-cuda,-nvml,-pci,-linuxio", 0);
    unsetenv("SLURM_STEP_ID"); /* Open MPI 4 would abort before check_slurm_tasks can explain */
}

/* Each task would take itself for the whole job, and all would write the same file. */
static trk_status check_slurm_tasks(trk_error *error)
{
    const char *text = getenv("SLURM_STEP_NUM_TASKS");
    const long tasks = text ? strtol(text, NULL, 10) : 0;
    const int seen = ranks_count(MPI_COMM_WORLD);
    const bool under_mpirun = getenv("OMPI_COMM_WORLD_SIZE");
    if (tasks > seen && !under_mpirun)
        return trk_misuse(error, "srun started %ld tasks, but MPI sees %d; pass --mpi=pmix to srun", tasks, seen);
    return TRK_OK;
}

trk_status ranks_start(int *argc, char ***argv, trk_error *error)
{
    clock_gettime(CLOCK_MONOTONIC, &started);
    if (!has_launcher())
        prefer_lone_start();
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0); /* for the blocking calls inside HDF5 */
    /* With several aggregators, OMPIO's read-modify-write overwrites the others' bytes and reports nothing. */
    setenv("OMPI_MCA_fbtl_posix_write_datasieving", "0", 1);
    /* Of OMPIO's shared file pointers, which go unused, "sm" takes a semaphore of the whole node that a killed rank
     * leaves locked for good, and "lockedfile" overflows a buffer on a long path. */
    setenv("OMPI_MCA_sharedfp", "^sm,lockedfile", 0);
    int provided = 0;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    return check_slurm_tasks(error);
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

void *ranks_allocate(MPI_Comm ranks, size_t count, size_t size, trk_error *error)
{
    void *memory = calloc(MAX(count, 1), size);
    if (ranks_agree(ranks, memory ? TRK_OK : trk_fail(error, "out of host memory"), error) == TRK_OK)
        return memory;
    free(memory);
    return NULL;
}
