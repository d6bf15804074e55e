/* tools/sim/particle.h: a particle in flight. */
#pragma once

#include "tools/sim/species.h"
#include "tools/sim/vector.h"

#include <stdint.h>

typedef struct {
    dvec position;
    dvec direction;  /* of unit length */
    double momentum; /* 0 once it has stopped */
    double charge;
    sim_species species;
    uint32_t collision; /* that it descends from */
} sim_particle;
