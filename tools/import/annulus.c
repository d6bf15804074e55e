#include "tools/import/annulus.h"

#include "model/fan.h"

#include <math.h>

#define TOLERANCE 1e-3 /* mm */

/* Seen from the focus, with the middle strip along v. */
typedef struct {
    double focus[3], u[3], v[3];
    double half_angle;
    double arcs_center[2], inner, outer;
} sector;

static sector sector_of(const trk_module *module)
{
    const float *arcs = module->annulus;
    sector s = {.half_angle = trk_fan_half_angle(module),
                .arcs_center = {arcs[TRK_ANNULUS_U], (double)arcs[TRK_ANNULUS_V] + module->fan_radius},
                .inner = arcs[TRK_ANNULUS_INNER],
                .outer = arcs[TRK_ANNULUS_OUTER]};
    for (int i = 0; i < 3; i++) {
        s.u[i] = module->rotation[i];
        s.v[i] = module->rotation[3 + i];
        s.focus[i] = module->center[i] - module->fan_radius * s.v[i];
    }
    return s;
}

/* New components along axes of which v has turned towards u. */
static void turn(double *u, double *v, double angle)
{
    const double old_u = *u;
    *u = cos(angle) * old_u - sin(angle) * *v;
    *v = cos(angle) * *v + sin(angle) * old_u;
}

static void turn_axes(sector *s, double angle)
{
    for (int i = 0; i < 3; i++)
        turn(&s->u[i], &s->v[i], angle);
}

static void turn_middle(sector *s, double angle)
{
    turn_axes(s, angle);
    turn(&s->arcs_center[0], &s->arcs_center[1], angle);
}

/* From the focus along the strip at this angle, to the arc with this radius. */
static double strip_end(const sector *s, double angle, double radius)
{
    double aside = s->arcs_center[0], along = s->arcs_center[1];
    turn(&aside, &along, angle);
    return along + sqrt(radius * radius - aside * aside);
}

/* The module's centre lies `radius` from the focus, and its trapezoid encloses the arcs. */
static trk_status shape_module(const sector *s, double radius, trk_module *module, trk_error *error)
{
    if (!(s->half_angle > 0 && s->half_angle <= TRK_MAX_FAN_ANGLE))
        return trk_fail(error, "the annulus spans %g radians, but must span more than 0 and at most %d",
                        2 * s->half_angle, 2 * TRK_MAX_FAN_ANGLE);
    if (!(hypot(s->arcs_center[0], s->arcs_center[1]) < s->inner && s->inner < s->outer))
        return trk_fail(error, "the annulus has the radii %g and %g, but they must rise, and enclose the strips' focus",
                        s->inner, s->outer);
    const double nearest = fmin(strip_end(s, -s->half_angle, s->inner), strip_end(s, s->half_angle, s->inner));
    const double half_v = fmax(radius - nearest * cos(s->half_angle), s->arcs_center[1] + s->outer - radius);
    for (int i = 0; i < 3; i++) {
        module->center[i] = (float)(s->focus[i] + radius * s->v[i]);
        module->rotation[i] = (float)s->u[i];
        module->rotation[3 + i] = (float)s->v[i];
    }
    module->half_u[0] = (float)((radius - half_v) * tan(s->half_angle));
    module->half_u[1] = (float)((radius + half_v) * tan(s->half_angle));
    module->half_v = (float)half_v;
    module->fan_radius = (float)radius;
    module->annulus[TRK_ANNULUS_U] = (float)s->arcs_center[0];
    module->annulus[TRK_ANNULUS_V] = (float)(s->arcs_center[1] - radius);
    module->annulus[TRK_ANNULUS_INNER] = (float)s->inner;
    module->annulus[TRK_ANNULUS_OUTER] = (float)s->outer;
    return TRK_OK;
}

trk_status annulus_set_outline(trk_module *module, module_notes *notes, const double bounds[ANNULUS_BOUNDS],
                               trk_error *error)
{
    sector s = {.half_angle = (bounds[ANNULUS_MAX_PHI] - bounds[ANNULUS_MIN_PHI]) / 2,
                .arcs_center = {bounds[ANNULUS_ORIGIN_Y], bounds[ANNULUS_ORIGIN_X]},
                .inner = bounds[ANNULUS_MIN_R],
                .outer = bounds[ANNULUS_MAX_R]};
    for (int i = 0; i < 3; i++) {
        s.focus[i] = module->center[i];
        s.v[i] = module->rotation[i];
        s.u[i] = module->rotation[3 + i];
        module->rotation[6 + i] *= -1;
    }
    const double middle = bounds[ANNULUS_MIN_PHI] + s.half_angle;
    turn_axes(&s, bounds[ANNULUS_AVERAGE_PHI]);
    turn_middle(&s, middle);
    notes->is_polar = true;
    notes->middle_phi = bounds[ANNULUS_AVERAGE_PHI] + middle;
    return shape_module(&s, (strip_end(&s, 0, s.inner) + strip_end(&s, 0, s.outer)) / 2, module, error);
}

trk_status annulus_follow_grid(trk_module *module, module_notes *notes, int axis, const double range[2],
                               trk_error *error)
{
    sector s = sector_of(module);
    const double middle = (range[0] + range[1]) / 2, half = (range[1] - range[0]) / 2;
    if (axis == 0) {
        turn_middle(&s, isnan(notes->middle_phi) ? 0 : middle - notes->middle_phi);
        notes->middle_phi = middle;
        s.half_angle = half;
        return shape_module(&s, module->fan_radius, module, error);
    }
    /* ACTS takes the radii for the grid's, though they have another centre. */
    const bool is_as_long = fabs(s.outer - s.inner - 2 * half) < TOLERANCE;
    const double between = is_as_long ? (s.inner + s.outer) / 2 : hypot(s.arcs_center[0], middle - s.arcs_center[1]);
    s.inner = between - half;
    s.outer = between + half;
    return shape_module(&s, middle, module, error);
}
