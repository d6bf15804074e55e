/* tools/score/losses.h: how far through the pipeline each particle came, judged from the measurements and the seeds. */
#pragma once

#include "tools/score/match.h"

/* In the pipeline's order; docs/scoring.md gives the rules. */
#define LOSS_STAGES(X) X(clustering) X(seeding) X(ckf) X(ambiguity) X(fit) X(matching)

typedef enum {
#define X(name) LOST_IN_##name,
    LOSS_STAGES(X)
#undef X
        LOSS_STAGE_COUNT
} loss_stage;

const char *loss_stage_name(loss_stage stage);

typedef struct {
    loss_stage stage;  /* where it was lost, if no track finds it */
    uint32_t measured; /* its hits that a measurement is taken for */
    uint32_t seeds;    /* that are genuine for it */
} particle_progress;

bool losses_are_known(const trk_results *results);

/* `*progress` comes from malloc and has one entry a particle. */
trk_status losses_trace(const event_match *match, particle_progress **progress, trk_error *error);
