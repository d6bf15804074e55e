/* tests/gpu/runge_kutta.h: a particle in a field without material, integrated in double and in plain x, y and z. */
#pragma once

#include "tests/gpu/toy.h"

/* As a row of the library's planes. Without axes, it is the line along z through the centre. */
typedef struct {
    float center[3], u[3], v[3];
} true_target;

/* From a perigee, with the flight (+1) or against it (-1), to the first crossing or closest approach. Gives ACTS's
 * parameters there, and returns the signed path; NaN if that is beyond 20 m. */
double integrate_to(const trk_detector *detector, const double perigee[PARAMETERS], const true_target *target,
                    int direction, double there[PARAMETERS]);

/* Where it is after this path. */
dvec integrate_over(const trk_detector *detector, const double perigee[PARAMETERS], double path, dvec *direction);
