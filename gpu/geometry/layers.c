/* gpu/geometry/layers.c: derives each layer's shape, place, extent and typical errors from its modules. */
#include "gpu/geometry/build.h"
#include "gpu/geometry/cylinders.h"

#include <stdlib.h>

static const float REACH_SIGMAS = 3.5f;   /* of a hit's error: more costs every search time */
static const float REACH_CELLS = 0.55f;   /* at least: half a cell, with a margin */
static const float SUPPORT_DISTANCE = 25; /* mm within which material counts as a layer's own */

typedef struct {
    uint32_t modules;
    float r_max, widest_phi;
    interval across[SURFACE_SHAPES], along[SURFACE_SHAPES]; /* its extent, if it had that shape */
    interval y;                                             /* a plane's width */
    vec3 variance_sum;                                      /* of a hit along phi, r and z */
    trk_layer layer;
} layer_survey;

static interval widened(interval extent, float x)
{
    return (interval){least(extent.low, x), most(extent.high, x)};
}

static void survey_extent(layer_survey *survey, const trk_module *module, const trk_sensor *sensor)
{
    vec3 outline[OUTLINE_POINTS];
    module_outline(module, sensor, outline);
    for (int i = 0; i < OUTLINE_POINTS; i++) {
        const vec3r p = vec3r_of(outline[i]);
        survey->r_max = most(survey->r_max, p.r);
        survey->y = widened(survey->y, p.y);
        survey->widest_phi = most(survey->widest_phi, fabsf(trk_atan2(p.y, p.x)));
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++) {
            survey->across[shape] = widened(survey->across[shape], shape_across(shape, p));
            survey->along[shape] = widened(survey->along[shape], shape_along(shape, p));
        }
    }
    survey->along[SURFACE_DISC] = widened(survey->along[SURFACE_DISC], vec3_perp(nearest_to_axis(module, sensor)));
}

/* Of parallel cells with these axes, up to `half_width` from `center`. They stand for this share of their module. */
static void survey_cells(layer_survey *survey, const trk_sensor *sensor, vec3 center, const vec3 axis[2],
                         float half_width, float weight)
{
    const float r = most(vec3_perp(center), TRK_TINY_LENGTH);
    const vec3 outward = r > TRK_TINY_LENGTH ? vec3_of(center.x / r, center.y / r, 0) : vec3_of(1, 0, 0);
    const vec3 around = vec3_of(-outward.y, outward.x, 0);
    const float turn = least(half_width / r, 1); /* how far those directions turn across them */
    trk_layer *layer = &survey->layer;
    vec3 reach = {0};
    for (int k = 0; k < 2; k++) {
        const float phi = fabsf(vec3_dot(axis[k], around)), radial = fabsf(vec3_dot(axis[k], outward));
        const vec3 share = vec3_of(least(phi + turn * radial, 1), least(radial + turn * phi, 1), fabsf(axis[k].z));
        const float half_cell = REACH_CELLS * sensor->pitch[k];
        reach =
            vec3_step(reach, sensor->measures[k] ? most(REACH_SIGMAS * sensor->sigma[k], half_cell) : half_cell, share);
        const vec3 typical = vec3_of(square(phi) + square(turn * radial) / 3, square(radial), square(share.z));
        survey->variance_sum =
            vec3_step(survey->variance_sum, sensor->measures[k] ? weight * square(sensor->sigma[k]) : 0, typical);
        layer->cell_length = most(layer->cell_length, sensor->measures[k] ? sensor->pitch[k] : TRK_HUGE);
    }
    layer->reach_phi = most(layer->reach_phi, reach.x);
    layer->reach_r = most(layer->reach_r, reach.y);
    layer->reach_z = most(layer->reach_z, reach.z);
}

/* A fan's strips each have their own direction, so the middle one and the outermost are asked. */
static void survey_errors(layer_survey *survey, const trk_sensor *sensor)
{
    if (sensor->fan == 0)
        survey_cells(survey, sensor, sensor->center, sensor->axis, -sensor->corner[0], 1);
    for (int side = -1; side <= 1 && sensor->fan != 0; side++) {
        const float widest = fan_spread(sensor, copysignf(sensor->corner[1], sensor->fan));
        const float local[2] = {(float)side * sensor->corner[0] / widest, 0}, lean = strip_lean(sensor, local);
        const vec3 axis[2] = {vec3_step(sensor->axis[0], -lean, sensor->axis[1]), strip_direction(sensor, local)};
        survey_cells(survey, sensor, sensor_point(sensor, local), axis, 0, 1.f / 3);
    }
    trk_layer *layer = &survey->layer;
    layer->x_over_x0 += sensor->x_over_x0;
    layer->end_loss = most(layer->end_loss, sensor->end_loss);
}

static float support_material(const geometry_draft *draft, const trk_layer *layer)
{
    const float middle = 0.5f * (layer->along_min + layer->along_max);
    float sum = 0;
    for (size_t i = 0; i < draft->material_count; i++) {
        const trk_material_surface *surface = &draft->material[i];
        if (shape_of_sheet(surface) != layer->shape || middle < surface->min || middle > surface->max ||
            surface->position < layer->low - SUPPORT_DISTANCE || surface->position > layer->high + SUPPORT_DISTANCE)
            continue;
        for (uint32_t bin = 0; bin < surface->bins; bin++)
            sum += draft->material_bins[surface->first_bin + bin].x_over_x0 / (float)surface->bins;
    }
    return sum;
}

/* Around a beam, a layer has the shape in which it is thinnest. */
static surface_shape thinnest_shape(const layer_survey *survey)
{
    float thickness[SURFACE_SHAPES];
    for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
        thickness[shape] = shape == SURFACE_PLANE ? TRK_HUGE : survey->across[shape].high - survey->across[shape].low;
    return nearest_of(thickness).shape;
}

static void finish_survey(const geometry_draft *draft, layer_survey *survey)
{
    trk_layer *layer = &survey->layer;
    const float least_length = 0.01f; /* mm, so that its rows have a length */
    const surface_shape shape = layer->shape = draft->has_planes ? SURFACE_PLANE : thinnest_shape(survey);
    layer->low = survey->across[shape].low;
    layer->high = survey->across[shape].high;
    layer->position = 0.5f * (layer->low + layer->high);
    layer->along_min = survey->along[shape].low;
    layer->along_max = most(survey->along[shape].high, layer->along_min + least_length);
    layer->rows = shape_rows(shape);
    if (layer_has_strips(layer)) { /* their hits lie at their middles, and would leave shorter rows empty by turns */
        const float strip = 2 * shape_along(shape, vec3r_at(layer->reach_r, layer->reach_z));
        layer->rows = (uint32_t)clamp(rintf((layer->along_max - layer->along_min) / strip), 1, (float)layer->rows);
    }
    layer->rows_per_mm = (float)layer->rows / (layer->along_max - layer->along_min);
    const float modules = (float)survey->modules;
    layer->sigma_phi = sqrtf(survey->variance_sum.x / modules);
    layer->sigma_r = sqrtf(survey->variance_sum.y / modules);
    layer->sigma_z = sqrtf(survey->variance_sum.z / modules);
    layer->x_over_x0 = layer->x_over_x0 / modules + support_material(draft, layer);
}

static int compare_surveys(const void *left, const void *right)
{
    const layer_survey *a = left, *b = right;
    if (a->layer.shape != b->layer.shape)
        return a->layer.shape > b->layer.shape ? 1 : -1;
    if (a->layer.position != b->layer.position)
        return a->layer.position > b->layer.position ? 1 : -1;
    return a->layer.label_rank - b->layer.label_rank;
}

static void survey_layers(geometry_draft *draft, layer_survey *surveys)
{
    const trk_detector *detector = draft->detector;
    uint32_t labels[TRK_MAX_LAYERS];
    const uint32_t count = trk_detector_layers(detector, labels);
    for (uint32_t i = 0; i < count; i++) {
        surveys[i].layer.label_rank = (uint16_t)i;
        surveys[i].y = (interval){TRK_HUGE, -TRK_HUGE};
        for (surface_shape shape = 0; shape < SURFACE_SHAPES; shape++)
            surveys[i].across[shape] = surveys[i].along[shape] = (interval){TRK_HUGE, -TRK_HUGE};
    }
    for (uint32_t m = 0; m < detector->module_count; m++) {
        const uint32_t *label = bsearch(&detector->modules[m].layer, labels, count, sizeof *labels, trk_compare_words);
        layer_survey *survey = &surveys[label - labels];
        draft->sensors[m].layer = survey->layer.label_rank;
        survey->modules++;
        survey->layer.has_gas |= is_gas(&draft->clouds[m]);
        survey_extent(survey, &detector->modules[m], &draft->sensors[m]);
        survey_errors(survey, &draft->sensors[m]);
    }
    for (uint32_t i = 0; i < count; i++) {
        finish_survey(draft, &surveys[i]);
        count_surface(&draft->geometry.layer_counts, surveys[i].layer.shape);
    }
    qsort(surveys, count, sizeof *surveys, compare_surveys);
    uint16_t layer_of_rank[TRK_MAX_LAYERS];
    for (uint32_t i = 0; i < count; i++)
        layer_of_rank[surveys[i].layer.label_rank] = (uint16_t)i;
    for (uint32_t m = 0; m < detector->module_count; m++)
        draft->sensors[m].layer = layer_of_rank[draft->sensors[m].layer];
}

static bool store_layers(geometry_draft *draft, const layer_survey *surveys)
{
    trk_geometry *g = &draft->geometry;
    if (!DRAFT_ARRAY(draft, layers, g->layer_counts.count))
        return false;
    g->first_radius = TRK_HUGE;
    float widest_phi = 0;
    for (uint32_t i = 0; i < g->layer_counts.count; i++) {
        trk_layer *layer = &draft->layers[i];
        *layer = surveys[i].layer;
        layer->first_row = g->row_count;
        g->row_count += layer->rows;
        g->has_strips |= layer_has_strips(layer);
        g->r_max = most(g->r_max, surveys[i].r_max);
        widest_phi = most(widest_phi, surveys[i].widest_phi);
    }
    const float zoomed_range = 1.45f,
                limit = 1.5f; /* so that the widest window holds all bins, wherever its middle is */
    const bool zooms = has_planes(g) && widest_phi < zoomed_range;
    g->phi_zoom = zooms ? zoomed_range / most(widest_phi, 1e-9f) : 1;
    g->phi_limit = zooms ? limit : TRK_HUGE;
    for (uint32_t i = 0; i < cylinder_count(g); i++)
        g->first_radius = least(g->first_radius, draft->layers[i].high);
    return true;
}

static bool measure_rows(geometry_draft *draft, const layer_survey *surveys)
{
    if (!DRAFT_ARRAY(draft, row_areas, draft->geometry.row_count))
        return false;
    for (size_t i = 0; i < draft->layers_count; i++) {
        const trk_layer *layer = &draft->layers[i];
        for (uint32_t row = 0; row < layer->rows; row++) {
            const float middle = layer->along_min + ((float)row + 0.5f) / layer->rows_per_mm;
            const float around = layer->shape == SURFACE_PLANE ? surveys[i].y.high - surveys[i].y.low
                                                               : 2 * TRK_PI * layer_point(layer, middle, 1, 0).r;
            draft->row_areas[layer->first_row + row] = around / layer->rows_per_mm;
        }
    }
    return true;
}

trk_status draft_layers(geometry_draft *draft, trk_error *error)
{
    layer_survey *surveys = draft_alloc(TRK_MAX_LAYERS * sizeof *surveys);
    if (!surveys)
        return draft_out_of_memory(error);
    survey_layers(draft, surveys);
    const bool stored = store_layers(draft, surveys) && measure_rows(draft, surveys);
    free(surveys);
    return stored ? TRK_OK : draft_out_of_memory(error);
}
