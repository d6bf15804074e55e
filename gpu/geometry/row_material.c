/* gpu/geometry/row_material.c: the material that seeding reckons with between a hit and the next. Services at a
 * barrel's end may scatter ten times as much as the layer does, so lines from the beam measure it for each row. */
#include "gpu/geometry/build.h"
#include "gpu/geometry/navigation.h"
#include "gpu/kalman/material.h"

enum { BEAM_PLACES = 3, ROW_PLACES = 3 }; /* lines from the spot and a sigma to each side, to each third of a row */

/* The radial distance to the next layer on a line; 0 if there is none. */
static float step_to_next_layer(const trk_geometry *g, uint32_t from, vec3r at, float slope)
{
    for (layer_cursor cursor = cursor_leaving(g, from, at, slope, 1);;) {
        float paths[SURFACE_SHAPES];
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
            paths[shape] = cursor_has(g, &cursor, shape)
                               ? path_across(shape, cursor_position(g, &cursor, shape) - shape_across(shape, at), slope)
                               : TRK_HUGE;
        const nearest_surface next = nearest_of(paths);
        if (!(next.path < g->r_max))
            return 0;
        const trk_layer *layer = &g->layers[cursor_take(&cursor, next.shape)];
        const float along = fmaf(along_per_path(next.shape, slope), next.path, shape_along(next.shape, at));
        if (next.path > 0 && layer_depth(layer, along) > 0)
            return next.path;
    }
}

/* What moves the next hit as much as the sheets on the way do, if it lay at the step's start. */
static float material_on_line(const trk_geometry *g, uint32_t index, float along, float z0)
{
    const trk_layer *layer = &g->layers[index];
    const vec3r p = layer_point(layer, along, 1, 0);
    const float r = most(p.r, LEAST_RADIUS), z = p.z;
    const float slope = (z - z0) / r, step = step_to_next_layer(g, index, vec3r_at(r, z), slope);
    if (step == 0)
        return 0;
    const trk_helix from = {{r, 0, z}, 1, 0, slope, 0, 0},
                    to = {{r + step, 0, fmaf(slope, step, z)}, 1, 0, slope, 0, 0};
    crossed_material crossed = {{0}, {0}};
    cross_sheets(g, step_end_of(g, &from), step_end_of(g, &to), slope, 1, 1, MEAN_OVER_PHI, &crossed);
    return crossed.scattering[2] * most(across_per_path(layer->shape, fabsf(slope)), FLATTEST_INCIDENCE) /
           norm2(1, slope);
}

trk_status draft_row_material(geometry_draft *draft, trk_error *error)
{
    const trk_geometry *g = &draft->geometry;
    if (!DRAFT_ARRAY(draft, row_material, g->row_count))
        return draft_out_of_memory(error);
    for (uint32_t index = 0; index < draft->layers_count; index++) {
        const trk_layer *layer = &g->layers[index];
        for (uint32_t row = 0; row < layer->rows; row++) {
            float sum = 0;
            for (int line = 0; line < BEAM_PLACES * ROW_PLACES; line++) {
                const int across = line / BEAM_PLACES, side = line % BEAM_PLACES - 1;
                const float place = (float)row + ((float)across + 0.5f) / ROW_PLACES;
                sum += material_on_line(g, index, layer->along_min + place / layer->rows_per_mm,
                                        fmaf((float)side, g->source.length, g->source.z));
            }
            draft->row_material[layer->first_row + row] = most(layer->x_over_x0, sum / (BEAM_PLACES * ROW_PLACES));
        }
    }
    return TRK_OK;
}
