/* tools/sim/arc.h: one Runge-Kutta step through the field, kept as a cubic so that surfaces can be met anywhere along
 * it. */
#pragma once

#include "model/field.h"
#include "tools/sim/particle.h"

typedef struct {
    dvec start, end;
    dvec linear, quadratic, cubic; /* the point at path s is start + linear s + quadratic s^2 + cubic s^3 */
    double length;
    double turn_rate; /* of the helix's phase, per mm */
} sim_arc;

/* The particle's next stretch: `max_length`, or less where it bends much. */
sim_arc sim_arc_ahead(const trk_field *field, const sim_particle *particle, double max_length);

static inline dvec sim_arc_point(const sim_arc *arc, double s)
{
    return dvec_step(arc->start, s, dvec_step(arc->linear, s, dvec_step(arc->quadratic, s, arc->cubic)));
}

/* Very nearly of unit length. */
static inline dvec sim_arc_tangent(const sim_arc *arc, double s)
{
    return dvec_step(arc->linear, 2 * s, dvec_step(arc->quadratic, 1.5 * s, arc->cubic));
}

/* No point of the arc is further than this from the line between its ends. */
static inline double sim_arc_bulge(const sim_arc *arc)
{
    return arc->length * arc->length / 4 * (dvec_norm(arc->quadratic) + 2 * arc->length * dvec_norm(arc->cubic));
}
