/* dist/pack.h: `trkmpi pack` and `trkmpi unpack`. The ranks take events in turns, a bounded share each round. */
#pragma once

#include "model/error.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *input, *output;
    bool packs; /* or unpacks */
    bool force;
    bool narrow; /* values of wider types may change as they do when they are read */
} pack_options;

typedef struct {
    uint64_t events, cells;
    uint64_t words; /* that were written */
} pack_report;

/* Collective; all ranks get the same status. */
trk_status pack_run(MPI_Comm ranks, const pack_options *options, pack_report *report, trk_error *error);
