/* dist/ranks.h: what every command needs of MPI. MPI's blocking calls spin; these sleep while they wait, so that ranks
 * can share cores with each other and with their own threads. */
#pragma once

#include "model/error.h"

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts MPI, after launcher_prepare. On failure MPI is still running, and must be finalised. */
trk_status ranks_start(int *argc, char ***argv, trk_error *error);

/* Ends MPI so that the launcher exits with this status. It may not return. */
void ranks_finish(trk_status status, bool signalled);

/* Since ranks_start was called. Any thread may ask. */
double ranks_seconds(void);

int ranks_self(MPI_Comm ranks);
int ranks_count(MPI_Comm ranks);

void ranks_wait(MPI_Request *request);

/* Collective. Gives every rank the status and the message of the lowest rank that has not succeeded, or TRK_OK. */
trk_status ranks_agree(MPI_Comm ranks, trk_status status, trk_error *error);

/* Collective, for any number of bytes. */
void ranks_broadcast(MPI_Comm ranks, int root, void *data, size_t bytes);

/* Collective. `all` gets each rank's `bytes`, in the order of the ranks. */
void ranks_gather_all(MPI_Comm ranks, const void *mine, int bytes, void *all);

/* Collective. Each rank has filled its own part of `data` and left the rest zero; afterwards all have all of it. */
void ranks_combine(MPI_Comm ranks, void *data, size_t bytes);

/* Collective. Afterwards each of the words is its sum over all ranks. */
void ranks_add_up(MPI_Comm ranks, uint64_t *words, size_t count);

/* Between two ranks, which both know the number of bytes. */
void ranks_send(MPI_Comm ranks, int to, const void *data, size_t bytes);
void ranks_receive(MPI_Comm ranks, int from, void *data, size_t bytes);

/* Collective. Zeroed memory on every rank, or NULL and a message on every rank. */
void *ranks_allocate(MPI_Comm ranks, size_t count, size_t size, trk_error *error);
