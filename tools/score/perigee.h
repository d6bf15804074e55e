/* tools/score/perigee.h: true particles and fitted tracks in the same terms. */
#pragma once

#include "model/detector.h"
#include "model/truth.h"

#include <stddef.h>

enum { PERIGEE_D0, PERIGEE_Z0, PERIGEE_PHI, PERIGEE_THETA, PERIGEE_QOP, PERIGEE_COUNT };

extern const char *const PERIGEE_NAMES[PERIGEE_COUNT], *const PERIGEE_UNITS[PERIGEE_COUNT];

/* Carries the particle through the field, without material, to its closest approach to the line along z through the
 * beam spot. With ACTS's signs, that point is (beam x - d0 sin phi, beam y + d0 cos phi, z0). */
void perigee_of_particle(const trk_detector *detector, const trk_particle *particle, double perigee[PERIGEE_COUNT]);

enum { COVARIANCE_COUNT = PERIGEE_COUNT * (PERIGEE_COUNT + 1) / 2 };

/* Where an element stands in a lower triangle that is stored row by row. */
static inline size_t covariance_index(int row, int column)
{
    return row >= column ? row * (row + 1) / 2 + column : column * (column + 1) / 2 + row;
}

typedef struct {
    double pt, eta, phi;
} kinematics;

kinematics kinematics_of_particle(const trk_particle *particle);
kinematics kinematics_of_track(const float parameters[PERIGEE_COUNT]); /* for unit charge */

/* The vertex's distance from the beam line, which may be tilted. */
double production_radius(const trk_detector *detector, const trk_particle *particle);
