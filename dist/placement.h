/* dist/placement.h: gives each rank its device, its threads and its share of memory, and says where that is wasteful.
 */
#pragma once

#include "dist/inputs.h"

/* Collective; all ranks get the same status. */
trk_status placement_find(MPI_Comm ranks, const job_options *options, size_t event_cells, rank_placement *placement,
                          trk_error *error);

/* The same for a job, whose engine it also makes. That has no tables yet, and the caller destroys it in any case. */
trk_status placement_start_engine(MPI_Comm ranks, const job_options *options, const job_inputs *inputs,
                                  uint32_t aligned_modules, rank_placement *placement, trk_engine **engine,
                                  trk_error *error);

/* Collective. This rank's share of its node's cores, for work that needs no device. */
int placement_cores(MPI_Comm ranks);
