/* dist/align/align.h: `trkmpi align`. In each round all ranks find the tracks of their events and sum the normal
 * equations, and rank 0 solves them and moves the modules. */
#pragma once

#include "dist/align/unknowns.h"
#include "dist/job.h"

/* Collective; all ranks get the same status. Rank 0 gets the record, whose arrays the caller frees in any case. */
trk_status align_run(MPI_Comm ranks, const job_options *options, const align_freedom *freedom, trk_alignment *record,
                     trk_error *error);
