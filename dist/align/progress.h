/* dist/align/progress.h: an alignment from round to round, on the rank that solves: what is free, how wide the next
 * windows are, when it has converged, and what is recorded. */
#pragma once

#include "dist/align/solver.h"

/* What all ranks must know of the next round. */
typedef struct {
    float window, divergence;
    bool frees_modules, is_done;
} round_plan;

/* Zeroed, it is empty. */
typedef struct {
    trk_alignment_config config;
    align_unknowns unknowns;
    round_plan next;
    bool has_settled_freedom; /* no module goes on changing between too few hits and enough */
    double *prior;            /* of what is free in this round */
    double *step, *constants; /* a vector, and room for the modules' whole constants */
} align_progress;

/* The caller frees it, also after a failure. */
trk_status progress_start(const trk_detector *detector, const align_freedom *freedom,
                          const trk_alignment_config *config, align_progress *progress, trk_error *error);
void progress_free(align_progress *progress);

/* Solves a round's equations, appends it to the record, and plans the next. The last round changes no constant, so
 * that its residuals are those of the result, and it completes the record. */
trk_status progress_advance(align_progress *progress, const normal_equations *equations, uint64_t events,
                            trk_alignment *record, trk_error *error);
