#include "tools/score/perigee.h"

#include <math.h>

const char *const PERIGEE_NAMES[PERIGEE_COUNT] = {"d0", "z0", "phi", "theta", "qop"};
const char *const PERIGEE_UNITS[PERIGEE_COUNT] = {"mm", "mm", "rad", "rad", "1/GeV"};
const char *const PLANE_NAMES[PERIGEE_COUNT] = {"u", "v", "slope_u", "slope_v", "qop"};
const char *const PLANE_UNITS[PERIGEE_COUNT] = {"mm", "mm", "1", "1", "1/GeV"};

static const double BENDING = 0.299792458e-3;           /* GeV / (T mm) */
static const double MAX_STEP = 10, CLOSE_ENOUGH = 1e-9; /* mm */
enum { MAX_STEPS = 1000, MAX_STEPS_TO_PLANE = 100000 };

typedef struct {
    double position[3], direction[3];
} ray;

static ray slope(const trk_field *field, double qop, const ray *at)
{
    double b[3];
    trk_field_at(field, at->position, b);
    ray rate;
    for (int i = 0; i < 3; i++) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        rate.position[i] = at->direction[i];
        rate.direction[i] = BENDING * qop * (at->direction[j] * b[k] - at->direction[k] * b[j]);
    }
    return rate;
}

static ray moved(ray from, const ray *rate, double step)
{
    for (int i = 0; i < 3; i++) {
        from.position[i] += step * rate->position[i];
        from.direction[i] += step * rate->direction[i];
    }
    return from;
}

static ray runge_kutta_step(const trk_field *field, double qop, const ray *start, double step)
{
    static const double ahead[] = {0.5, 0.5, 1, 0}, weight[] = {1.0 / 6, 1.0 / 3, 1.0 / 3, 1.0 / 6};
    ray end = *start, probe = *start;
    for (int k = 0; k < 4; k++) {
        const ray rate = slope(field, qop, &probe);
        end = moved(end, &rate, weight[k] * step);
        probe = moved(*start, &rate, ahead[k] * step);
    }
    return end;
}

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static ray start_of(const trk_particle *particle, double *qop)
{
    const double *x = particle->vertex, *p = particle->momentum, momentum = sqrt(dot(p, p));
    *qop = particle->charge / momentum;
    return (ray){{x[0], x[1], x[2]}, {p[0] / momentum, p[1] / momentum, p[2] / momentum}};
}

void perigee_of_particle(const trk_detector *detector, const trk_particle *particle, double perigee[PERIGEE_COUNT])
{
    const float *beam = detector->beam.position;
    double qop;
    ray at = start_of(particle, &qop);
    const double *x = at.position, *t = at.direction;

    /* Each step aims at the tangent's closest approach. Where the track bends away from the line, as one that is nearly
     * along it does in a dipole, that would overshoot, so Newton's term for the bending shortens it. */
    for (int n = 0; n < MAX_STEPS; n++) {
        const ray rate = slope(&detector->field, qop, &at);
        const double dx = x[0] - beam[0], dy = x[1] - beam[1];
        const double bending = fmax(dx * rate.direction[0] + dy * rate.direction[1], 0);
        const double step = -(dx * t[0] + dy * t[1]) / (t[0] * t[0] + t[1] * t[1] + bending);
        if (!(fabs(step) > CLOSE_ENOUGH))
            break;
        at = runge_kutta_step(&detector->field, qop, &at, fmax(-MAX_STEP, fmin(step, MAX_STEP)));
    }
    const double phi = atan2(t[1], t[0]);
    perigee[PERIGEE_D0] = (x[1] - beam[1]) * cos(phi) - (x[0] - beam[0]) * sin(phi);
    perigee[PERIGEE_Z0] = x[2];
    perigee[PERIGEE_PHI] = phi;
    perigee[PERIGEE_THETA] = atan2(hypot(t[0], t[1]), t[2]);
    perigee[PERIGEE_QOP] = qop;
}

/* A vector's components along the plane's u, v and w. */
static void resolve(const trk_reference *plane, const double vector[3], double local[3])
{
    for (size_t i = 0; i < 3; i++) {
        const float *axis = &plane->axes[3 * i];
        local[i] = vector[0] * axis[0] + vector[1] * axis[1] + vector[2] * axis[2];
    }
}

void line_of_particle(const trk_field *field, const trk_reference *plane, const trk_particle *particle,
                      double line[PERIGEE_COUNT])
{
    double qop, place[3], heading[3], step = INFINITY;
    ray at = start_of(particle, &qop);
    const double *x = at.position;
    for (int n = 0; n < MAX_STEPS_TO_PLANE; n++) {
        resolve(plane, (double[]){x[0] - plane->origin[0], x[1] - plane->origin[1], x[2] - plane->origin[2]}, place);
        resolve(plane, at.direction, heading);
        const double previous = step;
        step = -place[2] / heading[2];
        const bool has_turned_round = n > 0 && step * previous < 0 && fabs(step) > MAX_STEP;
        if (!(fabs(step) > CLOSE_ENOUGH) || has_turned_round)
            break;
        at = runge_kutta_step(field, qop, &at, fmax(-MAX_STEP, fmin(step, MAX_STEP)));
    }
    for (int i = 0; i < 2; i++) {
        line[i] = fabs(step) <= CLOSE_ENOUGH ? place[i] : NAN;
        line[2 + i] = heading[i] / heading[2];
    }
    line[PERIGEE_QOP] = qop;
}

void line_of_track(const trk_reference *plane, const float *covariance, double parameters[PERIGEE_COUNT],
                   double variances[PERIGEE_COUNT])
{
    const double cos_phi = cos(parameters[PERIGEE_PHI]), sin_phi = sin(parameters[PERIGEE_PHI]);
    const double cos_theta = cos(parameters[PERIGEE_THETA]), sin_theta = sin(parameters[PERIGEE_THETA]);
    double heading[3], by_phi[3], by_theta[3];
    resolve(plane, (double[]){sin_theta * cos_phi, sin_theta * sin_phi, cos_theta}, heading);
    resolve(plane, (double[]){-sin_theta * sin_phi, sin_theta * cos_phi, 0}, by_phi);
    resolve(plane, (double[]){cos_theta * cos_phi, cos_theta * sin_phi, -sin_theta}, by_theta);
    for (int i = 0; i < 2; i++) {
        const double gradient = parameters[2 + i] = heading[i] / heading[2];
        const double a = (by_phi[i] - gradient * by_phi[2]) / heading[2];
        const double b = (by_theta[i] - gradient * by_theta[2]) / heading[2];
        variances[2 + i] = a * a * covariance[covariance_index(PERIGEE_PHI, PERIGEE_PHI)] +
                           2 * a * b * covariance[covariance_index(PERIGEE_THETA, PERIGEE_PHI)] +
                           b * b * covariance[covariance_index(PERIGEE_THETA, PERIGEE_THETA)];
    }
}

kinematics kinematics_of_particle(const trk_particle *particle)
{
    const double *p = particle->momentum;
    const double pt = hypot(p[0], p[1]);
    return (kinematics){pt, asinh(p[2] / pt), atan2(p[1], p[0])};
}

kinematics kinematics_of_track(const float parameters[PERIGEE_COUNT])
{
    const double theta = parameters[PERIGEE_THETA], qop = parameters[PERIGEE_QOP];
    return (kinematics){sin(theta) / fabs(qop), -log(tan(theta / 2)), parameters[PERIGEE_PHI]};
}

static kinematics forward_of(const trk_plane_stack *stack, double momentum, const double heading[3])
{
    const double u = dot(heading, stack->axes[0]), v = dot(heading, stack->axes[1]);
    return (kinematics){momentum, atan2(hypot(u, v), fabs(dot(heading, stack->axes[2]))), atan2(v, u)};
}

kinematics forward_of_particle(const trk_plane_stack *stack, const trk_particle *particle)
{
    return forward_of(stack, sqrt(dot(particle->momentum, particle->momentum)), particle->momentum);
}

kinematics forward_of_track(const trk_plane_stack *stack, const float parameters[PERIGEE_COUNT])
{
    const double phi = parameters[PERIGEE_PHI], theta = parameters[PERIGEE_THETA], qop = parameters[PERIGEE_QOP];
    return forward_of(stack, 1 / fabs(qop), (double[]){sin(theta) * cos(phi), sin(theta) * sin(phi), cos(theta)});
}

double forward_radius(const trk_plane_stack *stack, const trk_detector *detector, const trk_particle *particle)
{
    const float *beam = detector->beam.position;
    const double *x = particle->vertex, from_beam[] = {x[0] - beam[0], x[1] - beam[1], x[2] - beam[2]};
    return hypot(dot(from_beam, stack->axes[0]), dot(from_beam, stack->axes[1]));
}

double production_radius(const trk_detector *detector, const trk_particle *particle)
{
    const float *beam = detector->beam.position, *slope = detector->beam.slope;
    const double *vertex = particle->vertex, along = vertex[2] - beam[2];
    return hypot(vertex[0] - beam[0] - slope[0] * along, vertex[1] - beam[1] - slope[1] * along);
}
