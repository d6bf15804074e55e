/* tools/score/perigee.h: true particles and fitted tracks in the same terms. */
#pragma once

#include "model/planes.h"
#include "model/truth.h"

#include <stddef.h>

enum { PERIGEE_D0, PERIGEE_Z0, PERIGEE_PHI, PERIGEE_THETA, PERIGEE_QOP, PERIGEE_COUNT };

extern const char *const PERIGEE_NAMES[PERIGEE_COUNT], *const PERIGEE_UNITS[PERIGEE_COUNT];

/* Carries the particle through the field, without material, to its closest approach to the line along z through the
 * beam spot. With ACTS's signs, that point is (beam x - d0 sin phi, beam y + d0 cos phi, z0). */
void perigee_of_particle(const trk_detector *detector, const trk_particle *particle, double perigee[PERIGEE_COUNT]);

/* On a reference plane, tracks are compared by their slopes du/dw and dv/dw, which unlike phi are defined along z. */
extern const char *const PLANE_NAMES[PERIGEE_COUNT], *const PLANE_UNITS[PERIGEE_COUNT];

/* Carries it likewise to the plane; NaN if it does not get there. */
void line_of_particle(const trk_field *field, const trk_reference *plane, const trk_particle *particle,
                      double line[PERIGEE_COUNT]);

/* Turns phi and theta into the slopes, in a track's parameters and in the variances of those. */
void line_of_track(const trk_reference *plane, const float *covariance, double parameters[PERIGEE_COUNT],
                   double variances[PERIGEE_COUNT]);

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

/* In a forward view, what stands in the places of pT and eta is the momentum, and the angle to the stack's axis. */
kinematics forward_of_particle(const trk_plane_stack *stack, const trk_particle *particle);
kinematics forward_of_track(const trk_plane_stack *stack, const float parameters[PERIGEE_COUNT]);

/* The vertex's distance from the line along that axis through the beam's position. */
double forward_radius(const trk_plane_stack *stack, const trk_detector *detector, const trk_particle *particle);

/* The vertex's distance from the beam line, which may be tilted. */
double production_radius(const trk_detector *detector, const trk_particle *particle);
