/* app/main.c: starts MPI, runs one command, and turns its status into a message and the exit status. */
#include "app/commands.h"
#include "dist/launcher.h"
#include "dist/ranks.h"
#include "dist/stop.h"
#include "gpu/engine.h"

#include <hdf5.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

typedef trk_status command_function(int argc, char **argv, trk_error *error);

static trk_status command_version(int argc, char **argv, trk_error *error)
{
    (void)argc, (void)argv, (void)error;
    if (ranks_self(MPI_COMM_WORLD) == 0)
        puts("trkmpi " TRKMPI_VERSION);
    return TRK_OK;
}

static command_function *find_command(const char *word)
{
#define X(name, summary)          \
    if (strcmp(word, #name) == 0) \
        return command_##name;
    TRK_COMMANDS(X)
#undef X
    return strcmp(word, "--version") == 0 ? command_version : NULL;
}

/* HDF5's clean-up crashes on a file whose close has failed. Started before MPI, it is not tied to MPI's end either. */
static void start_hdf5_without_clean_up(void)
{
    H5dont_atexit();
    H5open();
}

int main(int argc, char **argv)
{
    command_function *named = argc > 1 ? find_command(argv[1]) : NULL;
    if (named == command_pack && asks_for_clusters(argc, argv))
        named = command_pack_clusters;
    const bool reconstructs = !named || named == command_extend || named == command_refit || named == command_follow ||
                              named == command_pack_clusters;
    if (reconstructs)
        stop_catch_signals(); /* already now, since MPI can take long to start */
    signal(SIGXFSZ, SIG_IGN); /* a write past the limit on file size fails with a message instead */
    start_hdf5_without_clean_up();
    launcher_prepare();
    if ((reconstructs || named == command_align) && launcher_has_few_ranks_here())
        trk_gpu_prepare_process();

    trk_error error = {""};
    trk_status status = ranks_start(&argc, &argv, &error);
    if (reconstructs)
        stop_catch_signals(); /* MPICH has taken SIGUSR1 for itself */
    if (status == TRK_OK)
        status = named ? named(argc - 1, argv + 1, &error) : command_reconstruct(argc, argv, &error);
    if (status == TRK_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = trk_fail(&error, "cannot write to standard output");
    if (status != TRK_OK && ranks_self(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "trkmpi: %s\n", error.message);
    ranks_finish(status, stop_was_signalled());
    return (int)status;
}
