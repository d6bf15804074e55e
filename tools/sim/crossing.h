/* tools/sim/crossing.h: the first module or material surface that an arc passes through. A surface is crossed if the
 * arc's ends lie on its two sides, so a particle that grazes one, in and out within a step, misses it. */
#pragma once

#include "tools/sim/arc.h"
#include "tools/sim/module_tree.h"

typedef struct {
    uint32_t module; /* TRK_NONE for a material surface */
    trk_material_bin material;
    dvec normal;
} sim_crossing;

enum { SIM_MAX_COINCIDENT = 8 };

/* There is more than one crossing only where surfaces coincide. */
typedef struct {
    double path; /* along the arc to just beyond them, or its whole length if there are none */
    int count;
    sim_crossing at[SIM_MAX_COINCIDENT];
} sim_crossings;

void sim_first_crossings(const trk_detector *detector, const sim_module_tree *tree, const sim_arc *arc,
                         sim_crossings *first);
