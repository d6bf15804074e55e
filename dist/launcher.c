#include "dist/launcher.h"

#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

static bool is_under_mpirun(void)
{
    return getenv("OMPI_COMM_WORLD_SIZE") || getenv("MPI_LOCALNRANKS"); /* Open MPI's, or MPICH's */
}

static bool has_launcher(void)
{
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || is_under_mpirun();
}

static bool parent_is_slurm(void)
{
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/comm", (int)getppid());
    FILE *file = fopen(path, "r");
    const bool is_slurm = file && fgets(name, sizeof name, file) && strcmp(name, "slurmstepd\n") == 0;
    if (file)
        fclose(file);
    return is_slurm;
}

static bool has_terminal(void)
{
    const int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);
    return terminal >= 0 && close(terminal) == 0;
}

/* The shell of `srun --pty` is one task of a step, and hands that task's variables to whatever is typed into it. So
 * does a second srun from there, but its tasks have no terminal. */
static bool is_typed_in_srun_shell(void)
{
    return getenv("SLURM_PTY_PORT") && number_in("SLURM_PROCID") == 0 && !is_under_mpirun() && !parent_is_slurm() &&
           (has_terminal() || !has_launcher());
}

bool launcher_may_bind(void)
{
    return is_under_mpirun() || getenv("SLURM_STEP_NUM_TASKS");
}

bool launcher_loses_status_after_signal(void)
{
    return getenv("HYDI_CONTROL_FD"); /* MPICH's mpiexec */
}

bool launcher_has_few_ranks_here(void)
{
    static const char *const counts[] = {"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE"};
    const long most_gpus = 8; /* of a usual node */
    if (!has_launcher())
        return true;
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        if (getenv(counts[i]))
            return number_in(counts[i]) <= most_gpus;
    return false;
}

/* MPI would wait for the step's other tasks. */
static void leave_step(void)
{
    unsetenv("SLURM_STEP_NUM_TASKS");
    for (char **entry = environ; *entry;) {
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const bool of_step = strncmp(name, "PMIX_", 5) == 0 || strncmp(name, "PMI_", 4) == 0;
        entry = of_step && getenv(name) && unsetenv(name) == 0 ? environ : entry + 1;
    }
}

#ifdef OPEN_MPI
/* A lone process needs no daemon and no network, and looking for them takes most of MPI's start. */
static void prefer_lone_start(void)
{
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    /* Lone processes would all share one folder, which each deletes at its end, under the feet of one that starts. */
    setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
    setenv("OMPI_MCA_pml", "ob1", 0);
    setenv("OMPI_MCA_btl", "self", 0);
    setenv("HWLOC_COMPONENTS", "-gl,-opencl,-cuda,-nvml,-pci,-linuxio", 0);
    unsetenv("SLURM_STEP_ID"); /* Open MPI 4 would abort before launcher_check_tasks can explain */
}

/* Only several ranks write through MPI. */
static void steer_writing(void)
{
    /* A rank that spins in one of HDF5's blocking calls takes a core from the threads that compute. */
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
    /* With several aggregators, OMPIO's read-modify-write overwrites the others' bytes and reports nothing. */
    setenv("OMPI_MCA_fbtl_posix_write_datasieving", "0", 1);
    /* Of OMPIO's shared file pointers, which go unused, "sm" takes a semaphore of the whole node that a killed rank
     * leaves locked for good, and "lockedfile" overflows a buffer on a long path. */
    setenv("OMPI_MCA_sharedfp", "^sm,lockedfile", 0);
}
#endif

void launcher_prepare(void)
{
    if (is_typed_in_srun_shell())
        leave_step();
#ifdef OPEN_MPI
    if (has_launcher())
        steer_writing();
    else
        prefer_lone_start();
#endif
}

/* Each task would take itself for the whole job, and all would write the same file. */
trk_status launcher_check_tasks(int ranks, trk_error *error)
{
    const long tasks = number_in("SLURM_STEP_NUM_TASKS");
    if (tasks > ranks && !is_under_mpirun())
        return trk_misuse(error,
                          "srun started %ld tasks, but MPI sees %d; pass --mpi=pmix to srun, or the --mpi that "
                          "suits this MPI",
                          tasks, ranks);
    return TRK_OK;
}
