/* dist/align/equations.h: the ranks' sums as one sparse symmetric matrix over the modules' constants. */
#pragma once

#include "dist/align/dense.h"
#include "model/error.h"

#include <mpi.h>

typedef struct {
    uint32_t row, column;
    matrix6 values;
} pair_block;

/* Zeroed, it is empty. */
typedef struct {
    uint32_t module_count;
    trk_module_sums *modules;
    pair_block *blocks;               /* the lower triangle, by row and then column */
    size_t *row_start, *column_start; /* one more than the modules */
    size_t *by_column;                /* places in `blocks`, by column and then row */
    int threads;                      /* no result depends on their number */
} normal_equations;

/* Collective; all ranks get the same status. Takes over each rank's sums, and gives rank 0 the equations, whose
 * `module_count` and `threads` the caller has set. The caller frees them, also after a failure. */
trk_status equations_gather(MPI_Comm ranks, trk_alignment_sums sums, normal_equations *equations, trk_error *error);
void equations_free(normal_equations *equations);

/* Zeros if no track has crossed the module. */
const pair_block *equations_own_block(const normal_equations *equations, uint32_t module);

/* For 1 or TRK_ALIGN_SAMPLES vectors at once, as [module][constant][vector]. */
void equations_multiply(const normal_equations *equations, int width, const double *in, double *out);

static inline double from_steps(int64_t sum)
{
    return (double)sum / TRK_ALIGN_STEPS;
}
