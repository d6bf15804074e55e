/* gpu/geometry/coverage.c: maps where each layer has live modules, as seen from the beam line at z = 0. A place that a
 * dead module covers is not live, even where a live one overlaps it. */
#include "gpu/geometry/build.h"
#include "model/fan.h"

static const float PHI_STEP = 2 * TRK_PI / COVERAGE_PHI;

static bool ray_crosses(const trk_module *module, const trk_sensor *sensor, vec3 ray)
{
    const float scale = vec3_dot(sensor->center, sensor->normal) / vec3_dot(ray, sensor->normal);
    const vec3 local = vec3_step(vec3_sub(on_beam_line(0), sensor->center), scale, ray);
    return scale > 0 && trk_module_contains(
                            module, (trk_place){{vec3_dot(local, sensor->axis[0]), vec3_dot(local, sensor->axis[1])}});
}

typedef struct {
    int first_column, last_column; /* not wrapped */
    uint32_t first_point, last_point;
} footprint;

static footprint footprint_of(const trk_module *module, const trk_sensor *sensor, const trk_layer *layer, float step,
                              float zoom)
{
    vec3 outline[OUTLINE_POINTS];
    module_outline(module, sensor, outline);
    const float phi = trk_atan2(sensor->center.y, sensor->center.x);
    float left = 0, right = 0, low = TRK_HUGE, high = -TRK_HUGE;
    for (int i = 0; i < OUTLINE_POINTS; i++) {
        const vec3r p = vec3r_of(outline[i]);
        const float turn = wrap_angle(trk_atan2(p.y, p.x) - phi);
        const float along = layer->position * (shape_along(layer->shape, p) / shape_across(layer->shape, p));
        left = least(turn, left);
        right = most(turn, right);
        low = least(along, low);
        high = most(along, high);
    }
    if (layer->shape == SURFACE_DISC) {
        const float nearest = vec3_perp(nearest_to_axis(module, sensor));
        low = least(low, nearest);
        left = nearest < LEAST_RADIUS ? -TRK_PI : left; /* it lies across the axis */
        right = nearest < LEAST_RADIUS ? TRK_PI - PHI_STEP / 2 : right;
    }
    return (footprint){(int)ceilf((zoom * (phi + left) + TRK_PI) / PHI_STEP),
                       (int)floorf((zoom * (phi + right) + TRK_PI) / PHI_STEP),
                       bin_of((low - layer->along_min) / step, COVERAGE_ALONG),
                       bin_of((high - layer->along_min) / step, COVERAGE_ALONG)};
}

static void paint_module(geometry_draft *draft, uint32_t index)
{
    const trk_module *module = &draft->detector->modules[index];
    const trk_sensor *sensor = &draft->sensors[index];
    trk_layer *layer = &draft->layers[sensor->layer];
    const float step = (layer->along_max - layer->along_min) / (COVERAGE_ALONG - 1);
    const float zoom = draft->geometry.phi_zoom;
    const footprint box = footprint_of(module, sensor, layer, step, zoom);
    for (int unwrapped = box.first_column; unwrapped <= box.last_column; unwrapped++) {
        const int column = (unwrapped + COVERAGE_PHI) % COVERAGE_PHI;
        const float phi = ((float)column * PHI_STEP - TRK_PI) / zoom;
        const float x = 1 - phi * phi * cos_remainder(phi), y = phi * sin_ratio(phi);
        uint64_t crossed = 0;
        for (uint32_t point = box.first_point; point <= box.last_point; point++) {
            const vec3r p = layer_point(layer, layer->along_min + (float)point * step, x, y);
            crossed |= (uint64_t)ray_crosses(module, sensor, vec3_of(p.x, p.y, p.z)) << point;
        }
        coverage_column *map = &draft->coverage[(size_t)sensor->layer * COVERAGE_PHI + (size_t)column];
        *(module->dead ? &map->dead : &map->live) |= crossed;
        layer->modules.x_over_x0 += (float)__builtin_popcountll(crossed) * sensor->x_over_x0;
        layer->modules.areal_density += (float)__builtin_popcountll(crossed) * sensor->density;
    }
}

/* A sector counts if a few of its columns lack live modules, and so do its neighbours, into which a track may bend.
 * Both ends of a step along the layer must lack them, so that the gaps between modules do not count. */
static uint32_t find_dead_sectors(const coverage_column *map, int point, bool with_neighbours)
{
    enum { COLUMNS = COVERAGE_PHI / SECTORS, FEW = 3 }; /* with fewer, cracks between modules would count */
    uint32_t sectors = 0;
    for (int sector = 0; sector < SECTORS; sector++) {
        int lacking = 0;
        for (const coverage_column *column = map + sector * COLUMNS; column < map + (sector + 1) * COLUMNS; column++)
            lacking += (column->live >> point & 3) == 0 || (column->dead >> point & 3) != 0;
        sectors |= (uint32_t)(lacking >= FEW) << sector;
    }
    const uint32_t neighbours = sectors << 1 | sectors >> 1 | sectors << (SECTORS - 1) | sectors >> (SECTORS - 1);
    return with_neighbours ? sectors | neighbours : sectors;
}

static void finish_layer(geometry_draft *draft, size_t index)
{
    trk_layer *layer = &draft->layers[index];
    coverage_column *map = draft->coverage + index * COVERAGE_PHI;
    int covered = 0;
    for (int column = 0; column < COVERAGE_PHI; column++) {
        covered += __builtin_popcountll(map[column].live | map[column].dead);
        map[column].live &= ~map[column].dead;
    }
    layer->modules.x_over_x0 /= most((float)covered, 1);
    layer->modules.areal_density /= most((float)covered, 1);
    for (int point = 0; point + 1 < COVERAGE_ALONG; point++) {
        /* A small plane may span only two sectors, both next to its edges. */
        const uint32_t sectors = find_dead_sectors(map, point, layer->shape != SURFACE_PLANE);
        draft->dead_sectors[index * COVERAGE_ALONG + (size_t)point] = sectors;
        layer->has_dead_sector |= sectors != 0;
    }
}

trk_status draft_coverage(geometry_draft *draft, trk_error *error)
{
    if (!DRAFT_ARRAY(draft, dead_sectors, draft->layers_count * COVERAGE_ALONG) ||
        !DRAFT_ARRAY(draft, coverage, draft->layers_count * COVERAGE_PHI))
        return draft_out_of_memory(error);
    for (uint32_t m = 0; m < draft->detector->module_count; m++)
        paint_module(draft, m);
    for (size_t layer = 0; layer < draft->layers_count; layer++)
        finish_layer(draft, layer);
    return TRK_OK;
}
