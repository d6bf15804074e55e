#include "tools/score/perigee.h"

#include <math.h>

const char *const PERIGEE_NAMES[PERIGEE_COUNT] = {"d0", "z0", "phi", "theta", "qop"};
const char *const PERIGEE_UNITS[PERIGEE_COUNT] = {"mm", "mm", "rad", "rad", "1/GeV"};

static const double BENDING = 0.299792458e-3;           /* GeV / (T mm) */
static const double MAX_STEP = 10, CLOSE_ENOUGH = 1e-9; /* mm */
enum { MAX_STEPS = 1000 };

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

void perigee_of_particle(const trk_detector *detector, const trk_particle *particle, double perigee[PERIGEE_COUNT])
{
    const float *beam = detector->beam.position;
    const double *p = particle->momentum;
    const double momentum = hypot(hypot(p[0], p[1]), p[2]), qop = particle->charge / momentum;
    ray at = {{particle->vertex[0], particle->vertex[1], particle->vertex[2]},
              {p[0] / momentum, p[1] / momentum, p[2] / momentum}};
    const double *x = at.position, *t = at.direction;

    /* Each step aims at the tangent's closest approach. */
    for (int n = 0; n < MAX_STEPS; n++) {
        const double step = -((x[0] - beam[0]) * t[0] + (x[1] - beam[1]) * t[1]) / (t[0] * t[0] + t[1] * t[1]);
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

double production_radius(const trk_detector *detector, const trk_particle *particle)
{
    const float *beam = detector->beam.position, *slope = detector->beam.slope;
    const double *vertex = particle->vertex, along = vertex[2] - beam[2];
    return hypot(vertex[0] - beam[0] - slope[0] * along, vertex[1] - beam[1] - slope[1] * along);
}
