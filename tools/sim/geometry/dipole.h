/* tools/sim/geometry/dipole.h: the field of a dipole magnet along y, for a beam along z, as a map. */
#pragma once

#include "model/detector.h"

typedef struct {
    double strength;       /* tesla: By integrates along the axis to this times the length */
    double center, length; /* along z */
    double gap;            /* between the poles; the field fades over about as much */
} sim_dipole;

/* Gives the detector, which has its modules and no map yet, a map that covers them and the magnet. */
trk_status sim_map_dipole(sim_dipole dipole, trk_detector *detector, trk_error *error);
