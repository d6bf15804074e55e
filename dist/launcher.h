/* dist/launcher.h: what started this process, and the settings that MPI needs before it starts. docs/cluster.md lists
 * every variable that is set here. */
#pragma once

#include "model/error.h"

#include <stdbool.h>

/* Before MPI starts. */
void launcher_prepare(void);

/* Once it has, with the ranks that it sees. Fails if srun started more tasks than that. */
trk_status launcher_check_tasks(int ranks, trk_error *error);

/* Whether, once it has passed a signal on, it may report 0 whatever the ranks return. It does heed an abort. */
bool launcher_loses_status_after_signal(void);

/* Whether mpirun or srun chose this process's cores. */
bool launcher_may_bind(void);

/* Whether each rank of this node may have a GPU of its own. It needs no MPI. */
bool launcher_has_few_ranks_here(void);
