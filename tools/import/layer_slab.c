#include "tools/import/layer_slab.h"

#include <math.h>

/* Corners count around the outline. */
static void module_corner(const trk_module *module, int corner, double point[3])
{
    const int top = corner % 4 >= 2, right = corner % 4 == 1 || corner % 4 == 2;
    const double u = right ? module->half_u[top] : -module->half_u[top], v = top ? module->half_v : -module->half_v;
    for (int i = 0; i < 3; i++)
        point[i] = module->center[i] + u * module->rotation[i] + v * module->rotation[3 + i];
}

static double distance_from_axis(const double from[3], const double to[3])
{
    const double dx = to[0] - from[0], dy = to[1] - from[1], length2 = dx * dx + dy * dy;
    const double along = length2 > 0 ? fmin(fmax(-(from[0] * dx + from[1] * dy) / length2, 0), 1) : 0;
    return hypot(from[0] + along * dx, from[1] + along * dy);
}

static void enclose(envelope *around, const trk_module *module)
{
    for (int corner = 0; corner < 4; corner++) {
        double point[3], next[3];
        module_corner(module, corner, point);
        module_corner(module, corner + 1, next);
        around->r_min = fmin(around->r_min, distance_from_axis(point, next));
        around->r_max = fmax(around->r_max, hypot(point[0], point[1]));
        around->z_min = fmin(around->z_min, point[2]);
        around->z_max = fmax(around->z_max, point[2]);
    }
}

envelope layer_envelope(const trk_module *modules, uint32_t count, uint32_t layer)
{
    envelope around = {INFINITY, -INFINITY, INFINITY, -INFINITY};
    for (uint32_t i = 0; i < count; i++)
        if (modules[i].layer == layer)
            enclose(&around, &modules[i]);
    return around;
}

trk_material_surface layer_slab(const trk_detector *detector, uint32_t layer, bool outside, double gap)
{
    const envelope around = layer_envelope(detector->modules, detector->module_count, layer);
    if (around.z_max - around.z_min > around.r_max - around.r_min)
        return (trk_material_surface){.shape = TRK_CYLINDER,
                                      .position = (float)(outside ? around.r_max + gap : around.r_min - gap),
                                      .min = (float)around.z_min,
                                      .max = (float)around.z_max};
    const bool above = outside == (around.z_min + around.z_max > 0);
    return (trk_material_surface){.shape = TRK_DISC,
                                  .position = (float)(above ? around.z_max + gap : around.z_min - gap),
                                  .min = (float)around.r_min,
                                  .max = (float)around.r_max};
}
