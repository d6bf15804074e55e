/* dist/parts.h: the folder OUT.h5.parts, where a run keeps its work until the output is whole. A kill can ruin an open
 * HDF5 file, so only one file is ever open, under a name that nothing trusts; once it is closed and on the disk, it is
 * renamed to the next segment, or to the output. Rank 0 does the work, and all ranks get the same status. */
#pragma once

#include "dist/job.h"

#include <limits.h>

typedef struct {
    char text[PATH_MAX];
} parts_path;

typedef struct {
    uint64_t segments, events; /* that are saved */
    bool finished;             /* a run that was to be resumed had already put its output in place */
} parts_progress;

typedef struct {
    MPI_Comm ranks;
    const char *output;
    parts_path folder;
    parts_path open; /* the file to write */
    int lock;        /* rank 0's descriptor, which keeps a second run out */
    parts_progress saved;
} parts_folder;

/* Refuses an output that is one of the inputs or any events file, or that exists although `start` is JOB_FRESH. */
trk_status parts_check_output(MPI_Comm ranks, const char *output, job_start start, const char *const *inputs,
                              int input_count, trk_error *error);

/* Segments are kept only for JOB_RESUME, and must then be of the job in `header`. */
trk_status parts_open(MPI_Comm ranks, const char *output, job_start start, const tracks_header *header,
                      parts_folder *parts, trk_error *error);

parts_path parts_segment_path(const parts_folder *parts, uint64_t segment);

/* The file that was written becomes the next segment, or the output. */
trk_status parts_keep(parts_folder *parts, uint64_t events, trk_error *error);
trk_status parts_publish(parts_folder *parts, trk_error *error);

/* Removes the folder, unless it holds segments that the output still lacks. */
void parts_close(parts_folder *parts);
