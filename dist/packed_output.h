/* dist/packed_output.h: the output of `trkmpi pack --clusters`. The job saves its words in segments, as any job does
 * its tracks. Meanwhile the truth is copied into a second draft, which gets the words once their number is known. The
 * first three calls are collective, and give all ranks the same status. */
#pragma once

#include "dist/inputs.h"
#include "dist/parts.h"
#include "hdf5io/h5/transfer.h"

#include <pthread.h>

/* Zeroed, it counts as closed. */
typedef struct {
    const job_inputs *inputs;
    draft_path file;
    h5_transfer_job truth;
    pthread_t thread; /* that copies the truth */
    bool is_copying;
    trk_status copied;
    trk_error error;
} packed_output;

/* Writes all that comes from the inputs but the truth's columns, and refuses inputs of which something would be
 * lost. */
trk_status packed_output_open(packed_output *output, const job_options *options, const job_inputs *inputs,
                              output_draft *draft, int threads, trk_error *error);

/* Begins to copy those columns beside the run, unless it has begun. Without this call, completing copies them. */
trk_status packed_output_start(packed_output *output, MPI_Comm ranks, trk_error *error);

/* Adds the words of the saved segments, and makes the file the draft's own. */
trk_status packed_output_complete(packed_output *output, parts_folder *parts, const draft_path *segments,
                                  trk_error *error);

void packed_output_close(packed_output *output);

/* For one rank. Refuses an input whose clusters cannot be packed without losing more than their rounding. */
trk_status packed_output_check_input(const events_index *index, const trk_detector *detector, trk_error *error);
