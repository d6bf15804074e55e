/* app/main.c: starts MPI, runs one command, and turns its status into a message and the exit status. */
#include "app/commands.h"
#include "dist/ranks.h"

#include <stdio.h>
#include <string.h>

static trk_status dispatch(int argc, char **argv, trk_error *error)
{
    const char *first = argc > 1 ? argv[1] : "";
#define X(name, summary)           \
    if (strcmp(first, #name) == 0) \
        return command_##name(argc - 1, argv + 1, error);
    TRK_COMMANDS(X)
#undef X
    if (strcmp(first, "--version") != 0)
        return command_reconstruct(argc, argv, error);
    if (ranks_self(MPI_COMM_WORLD) == 0)
        puts("trkmpi " TRKMPI_VERSION);
    return TRK_OK;
}

int main(int argc, char **argv)
{
    trk_error error = {""};
    trk_status status = ranks_start(&argc, &argv, &error);
    if (status == TRK_OK)
        status = dispatch(argc, argv, &error);
    if (status == TRK_OK && (fflush(stdout) != 0 || ferror(stdout)))
        status = trk_fail(&error, "cannot write to standard output");
    if (status != TRK_OK && ranks_self(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "trkmpi: %s\n", error.message);
    MPI_Finalize();
    return (int)status;
}
