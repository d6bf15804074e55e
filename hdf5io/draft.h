/* hdf5io/draft.h: an output until it is whole. It is written in the folder OUT.h5.parts, whose lock keeps a second
 * writer out, and takes its name last. No name there is used for two files: for up to a minute, an NFS client would
 * open the earlier one. Rank 0 does the work on the folder. */
#pragma once

#include "model/error.h"

#include <limits.h>
#include <mpi.h>
#include <stdbool.h>

typedef struct {
    char text[PATH_MAX];
} draft_path;

typedef struct {
    MPI_Comm ranks;
    const char *output;
    draft_path folder;
    draft_path file; /* the one to write */
    int lock;        /* rank 0's descriptor */
} output_draft;

/* Refuses a name that no HDF5 file should have, and anything but a regular file in its place. */
trk_status draft_check_name(const char *output, trk_error *error);
trk_status draft_refuse_existing(const char *output, trk_error *error);

/* Both of these, the second unless `force`. */
trk_status draft_check_target(const char *output, bool force, trk_error *error);

/* Collective; all ranks get the same status. Removes the file that a killed writer left. */
trk_status draft_open(MPI_Comm ranks, const char *output, output_draft *draft, trk_error *error);

/* Collective. Chooses the name of another file to write. */
void draft_renew(output_draft *draft);

/* Removes the file, if it is still there, and the folder, if that leaves it empty. */
void draft_close(output_draft *draft);

/* The rest is for rank 0. */
draft_path draft_inside(const output_draft *draft, const char *name);

/* Removes the files whose names have this prefix and do not sort before `first`. */
void draft_remove(const output_draft *draft, const char *prefix, const char *first);

/* Gives the file that was written another name in the folder, or that of the output. Either outlasts a crash. */
trk_status draft_keep(const output_draft *draft, const char *name, trk_error *error);
trk_status draft_publish(const output_draft *draft, trk_error *error);
