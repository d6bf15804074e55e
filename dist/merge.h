/* dist/merge.h: makes one tracks file of several, with the bits that one run over all their inputs would give. */
#pragma once

#include "hdf5io/tracks/writer.h"

typedef struct {
    const char *const *files;
    int file_count;
    const char *output;
    bool force;
    bool partial; /* a job may lack its first or last parts */
    tracks_storage storage;
} merge_options;

typedef struct {
    uint64_t events;
    uint64_t input_events; /* more, if a job was for only some of its inputs' events */
} merge_report;

/* Collective; all ranks get the same status. */
trk_status merge_run(MPI_Comm ranks, const merge_options *options, merge_report *report, trk_error *error);
