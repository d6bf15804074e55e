#include "model/planes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    double center[3], normal[3]; /* sums over its modules, until they are all in */
    uint32_t modules;
} flat_layer;

static double dot(const double a[3], const double b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static void add_scaled(double sum[3], double scale, const double term[3])
{
    for (int k = 0; k < 3; k++)
        sum[k] += scale * term[k];
}

/* A normal may point either way. */
static void add_normal(double sum[3], const double normal[3])
{
    add_scaled(sum, dot(sum, normal) < 0 ? -1 : 1, normal);
}

static void normalise(double v[3])
{
    const double length = sqrt(dot(v, v));
    for (int k = 0; k < 3 && length > 0; k++)
        v[k] /= length;
}

static int largest_component(const double v[3])
{
    const int of_two = fabs(v[1]) > fabs(v[0]);
    return fabs(v[2]) >= fabs(v[of_two]) ? 2 : of_two;
}

/* Returns their number, or 0 if one is not flat. */
static uint32_t survey_flat_layers(const trk_detector *detector, flat_layer layers[TRK_MAX_LAYERS])
{
    const double least_cosine = 0.9; /* between a module's normal and its layer's */
    uint32_t labels[TRK_MAX_LAYERS];
    const uint32_t count = trk_detector_layers(detector, labels);
    if (count > TRK_MAX_LAYERS)
        return 0;
    memset(layers, 0, count * sizeof *layers);
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        const uint32_t *label = bsearch(&module->layer, labels, count, sizeof *labels, trk_compare_words);
        flat_layer *layer = &layers[label - labels];
        const double normal[] = {module->rotation[6], module->rotation[7], module->rotation[8]};
        if (fabs(dot(normal, layer->normal)) < least_cosine * sqrt(dot(layer->normal, layer->normal)))
            return 0;
        add_normal(layer->normal, normal);
        add_scaled(layer->center, 1, (double[]){module->center[0], module->center[1], module->center[2]});
        layer->modules++;
    }
    for (flat_layer *layer = layers; layer < layers + count; layer++) {
        normalise(layer->normal);
        for (int k = 0; k < 3; k++)
            layer->center[k] /= layer->modules;
    }
    return count;
}

/* Makes it x, y or z if it is near one, so that alignment does not move it. */
static bool snap(double axis[3])
{
    const double least_cosine = 0.9988; /* 0.05 radians */
    normalise(axis);
    const int along = largest_component(axis);
    const bool is_near = fabs(axis[along]) > least_cosine;
    const double sign = axis[along] < 0 ? -1 : 1;
    for (int k = 0; k < 3; k++)
        axis[k] = is_near ? k == along : sign * axis[k];
    return is_near;
}

/* The mean normal; or x, y or z if inclined layers stand in a row along that. */
static void find_axis(const flat_layer *layers, uint32_t count, double axis[3])
{
    memset(axis, 0, 3 * sizeof *axis);
    for (uint32_t i = 0; i < count; i++)
        add_normal(axis, layers[i].normal);
    if (snap(axis))
        return;
    const flat_layer *first = layers, *last = layers;
    for (const flat_layer *layer = layers; layer < layers + count; layer++) {
        first = dot(layer->center, axis) < dot(first->center, axis) ? layer : first;
        last = dot(layer->center, axis) > dot(last->center, axis) ? layer : last;
    }
    double row[3] = {last->center[0], last->center[1], last->center[2]};
    add_scaled(row, -1, first->center);
    if (snap(row))
        memcpy(axis, row, sizeof row);
}

static void complete_axes(double axes[3][3])
{
    const double *w = axes[2];
    double *u = axes[0];
    const int next = (largest_component(w) + 1) % 3;
    for (int k = 0; k < 3; k++)
        u[k] = (k == next) - w[next] * w[k];
    normalise(u);
    for (int k = 0; k < 3; k++)
        axes[1][k] = w[(k + 1) % 3] * u[(k + 2) % 3] - w[(k + 2) % 3] * u[(k + 1) % 3];
}

bool trk_plane_stack_of(const trk_detector *detector, trk_plane_stack *stack)
{
    const double facing_cosine = 0.3; /* a sensor under test may be steeply inclined */
    flat_layer layers[TRK_MAX_LAYERS];
    const uint32_t count = survey_flat_layers(detector, layers);
    if (count == 0)
        return false;
    *stack = (trk_plane_stack){.first = INFINITY, .last = -INFINITY};
    find_axis(layers, count, stack->axes[2]);
    complete_axes(stack->axes);
    const float *beam = detector->beam.position;
    const double start = dot((double[]){beam[0], beam[1], beam[2]}, stack->axes[2]);
    uint32_t facing = 0;
    for (const flat_layer *layer = layers; layer < layers + count; layer++) {
        const double place = dot(layer->center, stack->axes[2]) - start;
        stack->first = fmin(stack->first, place);
        stack->last = fmax(stack->last, place);
        add_scaled(stack->middle, 1.0 / count, layer->center);
        facing += fabs(dot(layer->normal, stack->axes[2])) > facing_cosine;
    }
    return 4 * facing >= 3 * count;
}

int trk_flight_direction(const trk_plane_stack *stack, const trk_beam_config *beam)
{
    return (beam->from_spot ? stack->first + stack->last < 0 : beam->reversed) ? -1 : 1;
}

trk_reference trk_reference_of(const trk_detector *detector, const trk_config *config)
{
    trk_plane_stack stack;
    trk_reference reference = {.is_plane = !config->beam.from_spot && trk_plane_stack_of(detector, &stack)};
    if (!reference.is_plane)
        return reference;
    const double place = trk_flight_direction(&stack, &config->beam) > 0 ? fmin(stack.first, 0) : fmax(stack.last, 0);
    for (int k = 0; k < 3; k++)
        reference.origin[k] = (float)(detector->beam.position[k] + place * stack.axes[2][k]);
    for (int k = 0; k < 9; k++)
        reference.axes[k] = (float)(stack.axes[k / 3][k % 3] + 0); /* without negative zeros */
    return reference;
}
