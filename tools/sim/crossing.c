#include "tools/sim/crossing.h"

#include "tools/sim/hit.h"

#include <stdbool.h>

static const double path_tolerance = 1e-8; /* mm, of a root */
static const double overshoot = 1e-6;      /* mm past a surface, so that the next step does not meet it again */

/* A plane, or if `radius` is not 0, a cylinder around the z axis. */
typedef struct {
    dvec point, normal;
    double radius;
} surface;

static double height_above(const surface *wall, dvec point)
{
    return wall->radius != 0 ? dvec_perp(point) - wall->radius : dvec_dot(dvec_sub(point, wall->point), wall->normal);
}

static dvec normal_at(const surface *wall, dvec point)
{
    return wall->radius != 0 ? dvec_unit((dvec){point.x, point.y, 0}) : wall->normal;
}

/* The path at which the arc crosses, or infinity: Newton's method, with bisection where that leaves the bracket. */
static double path_to(const surface *wall, const sim_arc *arc)
{
    const double at_start = height_above(wall, arc->start), at_end = height_above(wall, arc->end);
    if ((at_start < 0) == (at_end < 0))
        return INFINITY;
    double before = 0, beyond = arc->length;
    double path = arc->length * at_start / (at_start - at_end);
    for (int iteration = 0; iteration < 64; iteration++) {
        const dvec point = sim_arc_point(arc, path);
        const double height = height_above(wall, point);
        const double correction = height / dvec_dot(normal_at(wall, point), sim_arc_tangent(arc, path));
        if (fabs(correction) < path_tolerance)
            break;
        if ((height < 0) == (at_start < 0))
            before = path;
        else
            beyond = path;
        path -= correction;
        if (!(path > before && path < beyond))
            path = (before + beyond) / 2;
    }
    return path;
}

/* `path` is no more than first->path. */
static void keep(sim_crossings *first, double path, sim_crossing crossing)
{
    if (first->count == 0 || path < first->path - 2 * overshoot) {
        first->count = 0;
        first->path = path + overshoot;
    }
    if (first->count < SIM_MAX_COINCIDENT)
        first->at[first->count++] = crossing;
}

static bool is_on_module(const trk_module *module, dvec point)
{
    const double u = sim_module_coordinate(module, 0, point), v = sim_module_coordinate(module, 1, point);
    return trk_module_contains(module, (trk_place){{u, v}});
}

static void try_module(const trk_detector *detector, uint32_t row, const sim_arc *arc, sim_crossings *first)
{
    const trk_module *module = &detector->modules[row];
    const surface plane = {.point = dvec_from_floats(module->center), .normal = sim_module_axis(module, 2)};
    const double path = path_to(&plane, arc);
    if (path <= first->path && is_on_module(module, sim_arc_point(arc, path)))
        keep(first, path, (sim_crossing){row, {module->x_over_x0, module->areal_density}, plane.normal});
}

static void try_sheet(const trk_detector *detector, const trk_material_surface *sheet, const sim_arc *arc,
                      sim_crossings *first)
{
    const bool is_cylinder = sheet->shape == TRK_CYLINDER;
    const surface wall = is_cylinder ? (surface){.radius = sheet->position}
                                     : (surface){.point = {0, 0, sheet->position}, .normal = {0, 0, 1}};
    const double path = path_to(&wall, arc);
    if (path > first->path)
        return;
    const dvec point = sim_arc_point(arc, path);
    const uint32_t sectors = sheet->phi_bins > 1 ? sheet->phi_bins : 1, rows = sheet->bins / sectors;
    const double row = ((is_cylinder ? point.z : dvec_perp(point)) - sheet->min) / (sheet->max - sheet->min) * rows;
    if (row >= 0 && row < rows) {
        const uint32_t sector =
            sectors > 1 ? (uint32_t)((atan2(point.y, point.x) / (2 * M_PI) + 0.5) * sectors) % sectors : 0;
        const trk_material_bin material = detector->material_bins[sheet->first_bin + (uint32_t)row * sectors + sector];
        keep(first, path, (sim_crossing){TRK_NONE, material, normal_at(&wall, point)});
    }
}

void sim_first_crossings(const trk_detector *detector, const sim_module_tree *tree, const sim_arc *arc,
                         sim_crossings *first)
{
    first->path = arc->length;
    first->count = 0;

    const double start[] = {[TRK_CYLINDER] = dvec_perp(arc->start), [TRK_DISC] = arc->start.z};
    const double end[] = {[TRK_CYLINDER] = dvec_perp(arc->end), [TRK_DISC] = arc->end.z};
    for (uint32_t i = 0; i < detector->material_count; i++) {
        const trk_material_surface *sheet = &detector->material[i];
        if ((start[sheet->shape] < sheet->position) != (end[sheet->shape] < sheet->position))
            try_sheet(detector, sheet, arc, first);
    }

    sim_tree_search search = sim_tree_search_line(arc->start, sim_arc_point(arc, first->path), sim_arc_bulge(arc));
    for (uint32_t row = sim_tree_next(tree, &search); row != TRK_NONE; row = sim_tree_next(tree, &search))
        try_module(detector, row, arc, first);
}
