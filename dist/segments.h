/* dist/segments.h: a job's output while it grows: rounds go into the open segment, and segments into the output. All
 * calls are collective, and give all ranks the same status. */
#pragma once

#include "dist/packed_output.h"

typedef struct {
    parts_folder parts;
    const job_inputs *inputs;
    tracks_storage storage;
    rank_placement first_rank;
    tracks_writer *writer; /* NULL between segments */
    uint64_t events;       /* in the open segment */
    double opened_seconds;
    double join_seconds;
    packed_output *packed; /* NULL unless the job packs clusters */
} job_output;

/* `expected_cost` is that of the events that the segment may come to hold. */
trk_status segments_begin(job_output *output, uint64_t expected_events, uint64_t expected_cost, trk_error *error);

/* `events` counts those of all ranks. */
trk_status segments_append(job_output *output, const tracks_batch *batches, int count, uint64_t events,
                           trk_error *error);

/* Saves the open segment. */
trk_status segments_checkpoint(job_output *output, trk_error *error);

/* Once every event is written, puts the output in place. A lone segment of tracks is only renamed. */
trk_status segments_publish(job_output *output, trk_error *error);

/* Drops the open segment, if there is one, and leaves the saved ones. */
void segments_close(job_output *output);
