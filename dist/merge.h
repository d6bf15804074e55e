/* dist/merge.h: makes one tracks file of several, with the bits that one run over all their inputs would give. */
#pragma once

#include "hdf5io/tracks_writer.h"

typedef struct {
    const char *const *files;
    int file_count;
    const char *output;
    bool force;
    tracks_storage storage;
} merge_options;

/* Collective; all ranks get the same status. */
trk_status merge_run(MPI_Comm ranks, const merge_options *options, uint64_t *events, trk_error *error);
