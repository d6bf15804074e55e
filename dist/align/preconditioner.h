/* dist/align/preconditioner.h: an approximate inverse of an alignment's matrix, as the sum of three exact ones: for
 * each module alone, for all layers together, and for each layer as it moves against its own modules. That last motion
 * changes no residual, so only the prior holds it, and the iteration would be slow to find it. */
#pragma once

#include "dist/align/solver.h"

/* Zeroed, it is empty. */
typedef struct {
    matrix6 *of_modules, *against_modules;
    double *of_layers;
} preconditioner;

/* False if memory runs out. The caller frees it in any case. */
bool preconditioner_make(const align_problem *problem, preconditioner *inverse);
void preconditioner_free(preconditioner *inverse);

/* Both take so many vectors. The first gives the layers' solution with the modules held. */
void preconditioner_solve_layers(const align_problem *problem, const preconditioner *inverse, int width,
                                 const double *in, double *out);
void preconditioner_apply(const align_problem *problem, const preconditioner *inverse, int width, const double *in,
                          double *out);
