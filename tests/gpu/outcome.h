/* tests/gpu/outcome.h: simulates events, reconstructs them on the device under test, and scores the tracks. */
#pragma once

#include "tools/score/score.h"
#include "tools/sim/options.h"

typedef struct {
    score_figures figures;
    spread pulls[PERIGEE_COUNT];
} outcome;

/* Frees the detector. */
outcome score_run(trk_detector detector, const char *preset_name, sim_options options, uint32_t events);
