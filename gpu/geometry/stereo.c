/* gpu/geometry/stereo.c: finds the strip modules that face each other at a stereo angle, and where the layers have such
 * pairs. It goes by the modules' places alone, so sides may differ in size or be staggered. */
#include "gpu/geometry/build.h"
#include "gpu/geometry/strip.h"
#include "model/fan.h"

#include <stdlib.h>

static const float LEAST_STEREO = 0.01f; /* sine of the angle between strips: less is misalignment */
static const float PARALLEL = 0.995f;    /* cosine between two sides' normals, so 0.1 radians */
static const float LEAST_FACING = 0.5f;  /* share of a module; neighbours in a ring overlap by less */
enum { RAYS = 128, FEWEST_GAINED = 4 };  /* through a module, of which each mate must be the first to meet so many */
enum { MOST_NEIGHBOURS = 2048, MOST_CANDIDATES = 16 }; /* of a module, so that a heap of modules takes no long time */

typedef struct {
    uint32_t layer, module;
    vec3 center;
    float key;    /* its place along a line to which no usual layer lies at right angles */
    float radius; /* of a sphere that holds it */
} strip_module;

typedef struct {
    uint32_t modules[MOST_CANDIDATES + 1], count; /* the nearest first */
    float distances[MOST_CANDIDATES + 1];
} mate_candidates;

typedef struct {
    vec3 through, direction;
} ray;

static int compare_strip_modules(const void *left, const void *right)
{
    const strip_module *a = left, *b = right;
    if (a->layer != b->layer)
        return a->layer > b->layer ? 1 : -1;
    if (a->key != b->key)
        return a->key > b->key ? 1 : -1;
    return a->module > b->module ? 1 : -1;
}

static size_t list_strip_modules(const geometry_draft *draft, strip_module *list)
{
    const vec3 oblique = {0.48f, 0.6f, 0.64f}; /* a unit vector */
    size_t count = 0;
    for (uint32_t m = 0; m < draft->detector->module_count; m++) {
        const trk_sensor *sensor = &draft->sensors[m];
        if (sensor_has_strips(sensor) && !is_gas(&draft->clouds[m]))
            list[count++] = (strip_module){sensor->layer, m, sensor->center, vec3_dot(sensor->center, oblique),
                                           norm2(sensor->corner[0], sensor->corner[1])};
    }
    qsort(list, count, sizeof *list, compare_strip_modules);
    return count;
}

/* From -1 to 1. Steps that are far from any simple fraction, and from one another's multiples, spread evenly. */
static float spread_evenly(int index, float step)
{
    const float turns = ((float)index + 0.5f) * step;
    return 2 * (turns - floorf(turns)) - 1;
}

/* From all along the beam spot. Returns their number. */
static int cast_rays(const geometry_draft *draft, uint32_t index, ray rays[RAYS])
{
    const float golden = 0.618034f, silver = 0.414214f, sigmas = 2;
    const trk_sensor *sensor = &draft->sensors[index];
    const track_source *source = &draft->geometry.source;
    int count = 0;
    for (int i = 0; i < RAYS; i++) {
        const float local[2] = {sensor->corner[0] * spread_evenly(i, golden),
                                sensor->corner[1] * spread_evenly(i, 1.f / RAYS)};
        const vec3 through = sensor_point(sensor, local);
        const float z0 = fmaf(sigmas * source->length, spread_evenly(i, silver), source->z);
        rays[count] = (ray){through, vec3_sub(through, on_beam_line(z0))};
        count += trk_module_contains(&draft->detector->modules[index], (trk_place){{local[0], local[1]}});
    }
    return count;
}

static bool ray_meets(const geometry_draft *draft, ray r, uint32_t index)
{
    const trk_sensor *sensor = &draft->sensors[index];
    const vec3 from_center = vec3_sub(r.through, sensor->center);
    const vec3 there = vec3_step(
        from_center, -vec3_dot(from_center, sensor->normal) / vec3_dot(r.direction, sensor->normal), r.direction);
    return trk_module_contains(&draft->detector->modules[index],
                               (trk_place){{vec3_dot(there, sensor->axis[0]), vec3_dot(there, sensor->axis[1])}});
}

/* The sine of the angle between their strips, at the middle of the first. */
static float stereo_sine(const trk_sensor *own, const trk_sensor *other)
{
    const vec3 across =
        vec3_cross(strip_facing(own, own->center).direction, strip_facing(other, own->center).direction);
    return fabsf(vec3_dot(across, own->normal));
}

static float gap_between(const trk_sensor *own, const trk_sensor *other)
{
    return fabsf(vec3_dot(vec3_sub(other->center, own->center), own->normal));
}

static void add_candidate(mate_candidates *c, uint32_t module, float distance)
{
    uint32_t place = c->count;
    for (; place > 0 && c->distances[place - 1] > distance; place--) {
        c->modules[place] = c->modules[place - 1];
        c->distances[place] = c->distances[place - 1];
    }
    c->modules[place] = module;
    c->distances[place] = distance;
    c->count = least_u32(c->count + 1, MOST_CANDIDATES);
}

static mate_candidates find_candidates(const geometry_draft *draft, const strip_module *list, size_t count,
                                       size_t index, float largest)
{
    const strip_module own = list[index];
    const trk_sensor *sensor = &draft->sensors[own.module];
    mate_candidates found = {.count = 0};
    for (int side = -1; side <= 1; side += 2)
        for (size_t step = 1; step <= MOST_NEIGHBOURS; step++) {
            const size_t at = side < 0 ? index - step : index + step;
            if (at >= count || list[at].layer != own.layer || fabsf(list[at].key - own.key) > own.radius + largest)
                break;
            const vec3 apart = vec3_sub(list[at].center, own.center);
            const trk_sensor *other = &draft->sensors[list[at].module];
            if (vec3_dot(apart, apart) < square(own.radius + list[at].radius) &&
                fabsf(vec3_dot(sensor->normal, other->normal)) > PARALLEL && stereo_sine(sensor, other) > LEAST_STEREO)
                add_candidate(&found, list[at].module, vec3_dot(apart, apart));
        }
    return found;
}

/* A further module is a mate only for the rays that the nearer ones miss. So where pairs overlap, a track makes one
 * point on each. */
static stereo_mates choose_mates(const geometry_draft *draft, uint32_t own, const mate_candidates *candidates)
{
    const stereo_mates none = {{TRK_NONE, TRK_NONE, TRK_NONE, TRK_NONE}, false};
    stereo_mates mates = none;
    ray open[RAYS], missed[RAYS];
    const int cast = cast_rays(draft, own, open);
    int open_count = cast, mate_count = 0;
    for (uint32_t k = 0; k < candidates->count && mate_count < MAX_MATES && open_count >= FEWEST_GAINED; k++) {
        int misses = 0;
        for (int i = 0; i < open_count; i++)
            if (!ray_meets(draft, open[i], candidates->modules[k]))
                missed[misses++] = open[i];
        if (open_count - misses < FEWEST_GAINED)
            continue;
        mates.modules[mate_count++] = candidates->modules[k];
        mates.is_paired = true;
        open_count = misses;
        memcpy(open, missed, (size_t)misses * sizeof *open);
    }
    return (float)(cast - open_count) >= LEAST_FACING * (float)cast ? mates : none;
}

static void note_pair(geometry_draft *draft, uint32_t own, uint32_t other)
{
    const trk_sensor *sensor = &draft->sensors[own], *mate = &draft->sensors[other];
    const trk_layer *layer = &draft->layers[sensor->layer];
    stereo_layer *stereo = &draft->stereo_layers[sensor->layer];
    vec3 outline[OUTLINE_POINTS];
    module_outline(&draft->detector->modules[own], sensor, outline);
    for (int i = 0; i < OUTLINE_POINTS; i++) {
        const uint32_t from = coverage_point(layer, shape_along(layer->shape, vec3r_of(sensor->center)));
        const uint32_t to = coverage_point(layer, shape_along(layer->shape, vec3r_of(outline[i])));
        for (uint32_t point = least_u32(from, to); point <= most_u32(from, to); point++)
            stereo->paired |= (uint64_t)1 << point;
    }
    stereo->slide = most(stereo->slide, gap_between(sensor, mate) / stereo_sine(sensor, mate));
    stereo->length = most(stereo->length, 2 * strip_facing(sensor, sensor->center).half_length);
}

/* Of two modules that list each other, only the first makes their points. */
static void drop_mirrored(geometry_draft *draft, uint32_t own)
{
    for (int k = 0; k < MAX_MATES; k++) {
        const uint32_t other = draft->mates[own].modules[k];
        for (int j = 0; j < MAX_MATES && other != TRK_NONE; j++)
            if (draft->mates[other].modules[j] == own)
                draft->mates[other].modules[j] = TRK_NONE;
    }
}

/* Returns whether there is any pair. */
static bool pair_modules(geometry_draft *draft, strip_module *list)
{
    const size_t count = list_strip_modules(draft, list);
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = most(largest, list[i].radius);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        const mate_candidates candidates = find_candidates(draft, list, count, i, largest);
        const uint32_t own = list[i].module;
        draft->mates[own] = choose_mates(draft, own, &candidates);
        for (int k = 0; k < MAX_MATES && draft->mates[own].modules[k] != TRK_NONE; k++) {
            note_pair(draft, own, draft->mates[own].modules[k]);
            any = true;
        }
    }
    for (size_t i = 0; i < count; i++)
        drop_mirrored(draft, list[i].module);
    return any;
}

/* A seed takes two such layers. */
static bool has_two_pixel_layers(const geometry_draft *draft)
{
    uint32_t first = TRK_NONE;
    for (uint32_t m = 0; m < draft->detector->module_count; m++) {
        const trk_sensor *sensor = &draft->sensors[m];
        if (sensor_has_strips(sensor) || draft->detector->modules[m].dead)
            continue;
        if (first != TRK_NONE && first != sensor->layer)
            return true;
        first = sensor->layer;
    }
    return false;
}

trk_status draft_stereo(geometry_draft *draft, trk_error *error)
{
    const bool needs_strips = !has_two_pixel_layers(draft);
    uint32_t passes = 0;
    for (int i = 0; i < draft->config->pass_count; i++)
        passes |= (uint32_t)(needs_strips || draft->config->passes[i].seed_strips) << i;
    if (!DRAFT_ARRAY(draft, mates, passes ? draft->detector->module_count : 0) ||
        !DRAFT_ARRAY(draft, stereo_layers, draft->layers_count))
        return draft_out_of_memory(error);
    if (!passes)
        return TRK_OK;
    strip_module *list = draft_alloc(draft->detector->module_count * sizeof *list);
    if (!list)
        return draft_out_of_memory(error);
    draft->geometry.stereo_passes = pair_modules(draft, list) ? passes : 0;
    free(list);
    return TRK_OK;
}
