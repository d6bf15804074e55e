#include "model/fan.h"

#include <math.h>

static bool is_annulus(const trk_module *module)
{
    return module->annulus[TRK_ANNULUS_OUTER] != 0 || module->annulus[TRK_ANNULUS_INNER] != 0;
}

double trk_fan_half_angle(const trk_module *module)
{
    const double radius = module->fan_radius;
    return atan(
        fmax(module->half_u[0] / fabs(radius - module->half_v), module->half_u[1] / fabs(radius + module->half_v)));
}

trk_place trk_grid_of_local(const trk_module *module, trk_place local)
{
    const double radius = module->fan_radius;
    if (radius == 0)
        return local;
    const double aside = local.at[0] / radius, outward = 1 + local.at[1] / radius;
    return (trk_place){{radius * atan2(aside, outward), radius * (hypot(aside, outward) - 1)}};
}

trk_place trk_local_of_grid(const trk_module *module, trk_place grid)
{
    const double radius = module->fan_radius;
    if (radius == 0)
        return grid;
    const double angle = grid.at[0] / radius, from_focus = radius + grid.at[1];
    return (trk_place){{from_focus * sin(angle), from_focus * cos(angle) - radius}};
}

trk_place trk_grid_step(const trk_module *module, trk_place local, trk_place step)
{
    const double radius = module->fan_radius;
    if (radius == 0)
        return step;
    const double aside = local.at[0] / radius, outward = 1 + local.at[1] / radius, scale = hypot(aside, outward);
    return (trk_place){{(outward * step.at[0] - aside * step.at[1]) / (scale * scale),
                        (aside * step.at[0] + outward * step.at[1]) / scale}};
}

double trk_grid_corner(const trk_module *module, int axis)
{
    return module->fan_radius == 0 ? -trk_module_half_size(module, axis)
                                   : -0.5 * trk_module_channels(module, axis) * module->pitch[axis];
}

trk_place trk_measured_local(const trk_module *module, trk_place grid)
{
    const double radius = module->fan_radius;
    if (radius != 0 && trk_module_channels(module, 1) == 1)
        return (trk_place){{radius * tan(grid.at[0] / radius), 0}};
    for (int axis = 0; axis < 2; axis++)
        grid.at[axis] = trk_module_channels(module, axis) > 1 ? grid.at[axis] : 0;
    return trk_local_of_grid(module, grid);
}

bool trk_module_contains(const trk_module *module, trk_place local)
{
    const double u = local.at[0], v = local.at[1], rise = (v + module->half_v) / (2 * module->half_v);
    if (!(fabs(v) <= module->half_v && fabs(u) <= module->half_u[0] + (module->half_u[1] - module->half_u[0]) * rise))
        return false;
    if (!is_annulus(module))
        return true;
    const double r = hypot(u - module->annulus[TRK_ANNULUS_U], v - module->annulus[TRK_ANNULUS_V]);
    return r >= module->annulus[TRK_ANNULUS_INNER] && r <= module->annulus[TRK_ANNULUS_OUTER];
}

double trk_fan_size(const trk_module *module, int axis)
{
    const double length = is_annulus(module) ? module->annulus[TRK_ANNULUS_OUTER] - module->annulus[TRK_ANNULUS_INNER]
                                             : 2 * module->half_v;
    return axis == 0 ? 2 * fabsf(module->fan_radius) * trk_fan_half_angle(module) : length;
}

trk_status trk_fan_check(const trk_module *module, trk_error *error)
{
    const float *arcs = module->annulus;
    if (is_annulus(module) && !(arcs[TRK_ANNULUS_INNER] >= 0 && arcs[TRK_ANNULUS_INNER] < arcs[TRK_ANNULUS_OUTER]))
        return trk_fail(error, "annulus has the radii %g and %g, but they must rise", arcs[TRK_ANNULUS_INNER],
                        arcs[TRK_ANNULUS_OUTER]);
    if (!trk_module_contains(module, (trk_place){{0, 0}}))
        return trk_fail(error, "annulus does not cover the module's centre; give the u and v of its own centre, and "
                               "then its two radii");
    if (module->fan_radius == 0)
        return TRK_OK;
    if (fabsf(module->fan_radius) <= module->half_v)
        return trk_fail(error, "fan_radius is %g, so the strips would meet within the half length of %g",
                        module->fan_radius, module->half_v);
    if (trk_fan_half_angle(module) > TRK_MAX_FAN_ANGLE)
        return trk_fail(error, "with a fan_radius of %g, strips lie %.3g radians from the v axis, but the limit is %d",
                        module->fan_radius, trk_fan_half_angle(module), TRK_MAX_FAN_ANGLE);
    if (trk_module_channels(module, 0) == 1)
        return trk_fail(error, "it has a fan_radius but one cell along u; a fan's strips must run along v");
    if (module->cloud_width[0] + module->cloud_width[1] > 0)
        return trk_fail(error, "it has a fan_radius and a cloud_width, but the cells of a gas must be parallel");
    return TRK_OK;
}
