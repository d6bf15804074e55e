/* dist/parts.h: the segments in which a run keeps its work until the output is whole. A kill can ruin an open HDF5
 * file, so only the draft's file is ever open; once it is closed and on the disk, it becomes the next segment, or the
 * output. Rank 0 does the work, and all ranks get the same status. */
#pragma once

#include "dist/job.h"
#include "hdf5io/draft.h"

#define PARTS_DAMAGE_ADVICE "delete that segment, and --resume does its events and the later ones again"

typedef struct {
    uint64_t segments, events; /* that are saved */
    bool finished;             /* a run that was to be resumed had already put its output in place */
} parts_progress;

typedef struct {
    output_draft draft;
    parts_progress saved;
    uint64_t next_number; /* of a segment; on rank 0, like the next */
    bool may_replace, packs;
} parts_folder;

/* Refuses an output that is one of these inputs, any of which may be NULL. */
trk_status parts_check_inputs(MPI_Comm ranks, const char *output, const char *const *inputs, int count,
                              trk_error *error);

/* Refuses to replace an HDF5 file other than a tracks file or, for a job that `packs`, one of packed clusters. Refuses
 * any file if `start` is JOB_FRESH. */
trk_status parts_check_output(MPI_Comm ranks, const char *output, job_start start, bool packs, trk_error *error);

/* Tells this job from others, wherever its inputs lie. */
uint32_t parts_job_checksum(const tracks_header *header);

/* Segments are kept only for JOB_RESUME, and must then be of the job in `header`. */
trk_status parts_open(MPI_Comm ranks, const char *output, job_start start, const tracks_header *header,
                      parts_folder *parts, trk_error *error);

/* Fills one path for each saved segment. */
trk_status parts_list(const parts_folder *parts, draft_path *paths, trk_error *error);

/* The file that was written becomes the next segment, or the output. */
trk_status parts_keep(parts_folder *parts, uint64_t events, trk_error *error);
trk_status parts_publish(parts_folder *parts, trk_error *error);

/* Removes the folder, unless it holds segments that the output still lacks. */
void parts_close(parts_folder *parts);
