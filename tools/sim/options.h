/* tools/sim/options.h: what the simulated events hold. Pile-up, `particles` and the jet add up. */
#pragma once

#include "tools/sim/species.h"

#include <stdbool.h>
#include <stdint.h>

enum { SIM_MAX_GUN_PTS = 64 };

/* Each particle draws one of the values, or from a range one between the two that is flat in its logarithm. */
typedef struct {
    double values[SIM_MAX_GUN_PTS]; /* GeV */
    int count;
    bool is_range;
} sim_pt_choice;

typedef struct {
    uint64_t seed;
    double pileup;      /* mean number of collisions */
    uint32_t particles; /* from the gun if there is one, or else from one more collision */
    sim_species gun;    /* SIM_NO_SPECIES for none */
    sim_pt_choice gun_pt;
    int charge; /* of the gun's particles; 0 for both */
    /* If it has values, particles fly along the planes' axis instead of at a pT and an eta: from the gun as a beam, and
     * from a collision as a fixed target's spray. */
    sim_pt_choice momentum;
    double divergence[2];    /* rms of a beam's two slopes, and the most that those of a spray reach */
    bool reversed;           /* a beam flies against the axis */
    uint32_t jet;            /* particles in one narrow cone */
    double eta_min, eta_max; /* of all particles, and of the jet's axis */
    double noise;            /* factor on the usual number of noise hits */
    double turns;            /* of its helix, after which a particle is dropped; 0 for the detector's usual number */
    bool smear;              /* ready measurements with Gaussian errors, instead of cells */
} sim_options;

/* Events that are empty until a source is set: seed 1, |eta| < 4, no noise. */
sim_options sim_options_default(void);
