/* dist/align/solver.h: solves the normal equations, with the prior, by conjugate gradients. The preconditioner has each
 * module's block and the layers' whole matrix, so layers alone are solved at once. Every sum has a fixed order. */
#pragma once

#include "dist/align/equations.h"
#include "dist/align/unknowns.h"

typedef struct {
    const normal_equations *equations;
    const align_unknowns *unknowns;
    const double *prior; /* a vector: that of the unknowns, and 0 for those that stay in this round */
} align_problem;

/* Fills a vector with the change that leads to the least chi-square. It takes back to 0 what stays. `*size` gets its
 * rms in units of the errors: that of the layers' part, or of the whole if that is more. */
trk_status solver_find_step(const align_problem *problem, double *step, double *size, trk_error *error);

/* Fills a vector with the variances of the unknowns, and gives those of the modules' whole constants. */
trk_status solver_find_variances(const align_problem *problem, double *of_unknowns, double *of_modules,
                                 trk_error *error);
