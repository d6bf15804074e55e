/* tools/sim/particle.h: a particle in flight. */
#pragma once

#include "tools/sim/species.h"
#include "tools/sim/vector.h"

typedef struct {
    dvec position;
    dvec direction;  /* of unit length */
    double momentum; /* 0 once it has stopped */
    double charge;
    sim_species species;
} sim_particle;
