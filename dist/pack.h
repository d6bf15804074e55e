/* dist/pack.h: `trkmpi pack` of cells, and `trkmpi unpack` of cells or clusters. The ranks take events in turns, a
 * bounded share each round. */
#pragma once

#include "dist/job.h"

typedef struct {
    const char *input, *output;
    bool packs; /* or unpacks */
    bool force;
    bool narrow; /* values of wider types may change as they do when they are read */
    /* For unpacking clusters, as in the main job. */
    job_device device;
    bool keep_going;
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
} pack_options;

typedef struct {
    uint64_t events, rows;
    uint64_t words; /* that were written */
    bool clustered;
    uint64_t marked_events;
} pack_report;

/* Collective; all ranks get the same status. */
trk_status pack_run(MPI_Comm ranks, const pack_options *options, pack_report *report, trk_error *error);
