#include "tests/gpu/runge_kutta.h"

static const double STEP = 20; /* mm */

typedef struct {
    dvec position, direction;
} ray;

static ray ray_at_perigee(const trk_detector *detector, const double perigee[PARAMETERS])
{
    const toy_state s = toy_start(detector, perigee);
    return (ray){{s.position[0], s.position[1], s.position[2]},
                 {sin(s.theta) * cos(s.phi), sin(s.theta) * sin(s.phi), cos(s.theta)}};
}

static ray ray_step(ray r, double length, ray rate)
{
    return (ray){dvec_step(r.position, length, rate.position), dvec_step(r.direction, length, rate.direction)};
}

static ray lorentz(const trk_field *field, double qop, ray r)
{
    double b[3];
    trk_field_at(field, (double[]){r.position.x, r.position.y, r.position.z}, b);
    return (ray){r.direction, dvec_scale(0.299792458e-3 * qop, dvec_cross(r.direction, (dvec){b[0], b[1], b[2]}))};
}

static ray advance(const trk_field *field, double qop, ray r, double h)
{
    const ray k1 = lorentz(field, qop, r), k2 = lorentz(field, qop, ray_step(r, h / 2, k1));
    const ray k3 = lorentz(field, qop, ray_step(r, h / 2, k2)), k4 = lorentz(field, qop, ray_step(r, h, k3));
    return ray_step(ray_step(ray_step(ray_step(r, h / 6, k1), h / 3, k2), h / 3, k3), h / 6, k4);
}

static bool is_plane(const true_target *target)
{
    return dvec_norm(dvec_from_floats(target->u)) > 0;
}

/* It changes its sign at the target. */
static double distance(const true_target *target, ray r)
{
    const dvec offset = dvec_sub(r.position, dvec_from_floats(target->center));
    if (is_plane(target))
        return dvec_dot(offset, dvec_cross(dvec_from_floats(target->u), dvec_from_floats(target->v)));
    return offset.x * r.direction.x + offset.y * r.direction.y;
}

static void express(const true_target *target, ray r, double qop, double there[PARAMETERS])
{
    const dvec offset = dvec_sub(r.position, dvec_from_floats(target->center));
    const double phi = atan2(r.direction.y, r.direction.x);
    there[0] = dvec_dot(offset, is_plane(target) ? dvec_from_floats(target->u) : (dvec){-sin(phi), cos(phi), 0});
    there[1] = is_plane(target) ? dvec_dot(offset, dvec_from_floats(target->v)) : offset.z;
    there[PHI] = phi;
    there[THETA] = atan2(dvec_perp(r.direction), r.direction.z);
    there[QOP] = qop;
}

double integrate_to(const trk_detector *detector, const double perigee[PARAMETERS], const true_target *target,
                    int direction, double there[PARAMETERS])
{
    ray r = ray_at_perigee(detector, perigee);
    const bool side = distance(target, r) > 0;
    double path = 0;
    for (double h = direction * STEP; fabs(h) > 1e-10;) { /* halves a step that would pass the target */
        const ray next = advance(&detector->field, perigee[QOP], r, h);
        if (fabs(path) > 20e3)
            return NAN;
        if ((distance(target, next) > 0) != side) {
            h /= 2;
            continue;
        }
        r = next;
        path += h;
    }
    express(target, r, perigee[QOP], there);
    return path;
}

dvec integrate_over(const trk_detector *detector, const double perigee[PARAMETERS], double path, dvec *direction)
{
    const int steps = (int)(fabs(path) / STEP) + 1;
    ray r = ray_at_perigee(detector, perigee);
    for (int i = 0; i < steps; i++)
        r = advance(&detector->field, perigee[QOP], r, path / steps);
    *direction = r.direction;
    return r.position;
}
