#include "tools/sim/arc.h"

static const double gev_per_tesla_mm = 0.299792458e-3;
static const double max_turn = 0.08; /* radians: the cubic then stays within 0.2 um of a helix */

static dvec field_at(const trk_field *field, dvec position)
{
    double b[3];
    trk_field_at(field, (const double[3]){position.x, position.y, position.z}, b);
    return (dvec){b[0], b[1], b[2]};
}

/* Nystrom's form of the fourth-order method for x'' = (q / p) x' cross B, then Hermite's cubic between the ends. */
sim_arc sim_arc_ahead(const trk_field *field, const sim_particle *particle, double max_length)
{
    const double rigidity = gev_per_tesla_mm * particle->charge / particle->momentum;
    const dvec x = particle->position, t = particle->direction;
    const dvec at_start = dvec_scale(rigidity, field_at(field, x));
    const double turn_rate = dvec_norm(at_start);
    const double h = turn_rate * max_length > max_turn ? max_turn / turn_rate : max_length;

    const dvec k1 = dvec_cross(t, at_start);
    const dvec midway = dvec_scale(rigidity, field_at(field, dvec_step(x, h / 2, dvec_step(t, h / 4, k1))));
    const dvec k2 = dvec_cross(dvec_step(t, h / 2, k1), midway);
    const dvec k3 = dvec_cross(dvec_step(t, h / 2, k2), midway);
    const dvec at_end = dvec_scale(rigidity, field_at(field, dvec_step(x, h, dvec_step(t, h / 2, k3))));
    const dvec k4 = dvec_cross(dvec_step(t, h, k3), at_end);

    const dvec k23 = dvec_step(k2, 1, k3);
    const dvec offset = dvec_scale(1.0 / 6, dvec_step(k1, 1, k23));                 /* from a line, over h^2 */
    const dvec turn = dvec_scale(1.0 / 6, dvec_step(dvec_step(k1, 2, k23), 1, k4)); /* of the tangent, over h */
    sim_arc arc = {
        .start = x,
        .linear = t,
        .quadratic = dvec_sub(dvec_scale(3, offset), turn),
        .cubic = dvec_scale(1 / h, dvec_step(turn, -2, offset)),
        .length = h,
        .turn_rate = turn_rate,
    };
    arc.end = sim_arc_point(&arc, h);
    return arc;
}
