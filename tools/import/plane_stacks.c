#include "tools/import/plane_stacks.h"

#include <math.h>
#include <stdlib.h>

enum { SAMPLES = 16 }; /* modules that are asked for a whole layer, or for one level of it */

/* Along the planes' normal, in mm. */
static const float same_level = 0.5f, thickest_doublet = 4.5f, thickest_stereo_pair = 10, widest_stagger = 50;

typedef struct {
    trk_module *module;
    uint32_t label;
    float depth; /* along the normal */
} member;

static float dot(const float a[3], const float b[3])
{
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static int compare_members(const void *left, const void *right)
{
    const member *a = left, *b = right;
    return a->label != b->label ? trk_compare_words(&a->label, &b->label)
                                : (a->depth > b->depth) - (a->depth < b->depth);
}

/* The normal that two thirds of the modules share within 20 degrees, so that a few may be tilted; or NULL. */
static const float *common_normal(const member *members, uint32_t count)
{
    for (uint32_t i = 0; i < count; i += count / SAMPLES + 1) {
        const float *normal = &members[i].module->rotation[6];
        uint32_t parallel = 0;
        for (uint32_t k = 0; k < count; k++)
            parallel += fabsf(dot(normal, &members[k].module->rotation[6])) > 0.94f;
        if (3 * parallel >= 2 * count)
            return normal;
    }
    return NULL;
}

/* Whether the centre of `back` lies behind `front`, too far for two sensors of one module. */
static bool hides(const member *front, const member *back)
{
    const trk_module *a = front->module, *b = back->module;
    const bool is_turned = fabsf(dot(a->rotation, &b->rotation[3])) > 1e-3f;
    float local[2];
    module_to_local(a, (double[]){b->center[0], b->center[1], b->center[2]}, local);
    return back->depth - front->depth > (is_turned ? thickest_stereo_pair : thickest_doublet) &&
           fabsf(local[0]) < trk_module_half_size(a, 0) && fabsf(local[1]) < trk_module_half_size(a, 1);
}

/* Whether the level from `level` to `end` is no part of the plane from `plane` to `level`. A staggered level fills the
 * gaps of those before it, where another plane lies behind their modules. */
static bool starts_plane(const member *plane, const member *level, const member *end)
{
    int asked = 0, hidden = 0;
    for (ptrdiff_t i = 0; i < end - level; i += (end - level) / SAMPLES + 1, asked++)
        for (const member *front = level; front-- > plane && level->depth - front->depth <= widest_stagger;)
            if (hides(front, &level[i])) {
                hidden++;
                break;
            }
    return 2 * hidden > asked || level->depth - level[-1].depth > widest_stagger;
}

static trk_status make_layer(geometry *g, const member *first, const member *end, uint32_t *last_label,
                             trk_error *error)
{
    if (++*last_label % LAYERS_A_VOLUME == 0)
        return trk_fail(error, "volume %u has too many planes", first->label / LAYERS_A_VOLUME);
    for (const member *m = first; m < end; m++) {
        module_notes *notes = &g->notes[m->module - g->detector.modules];
        m->module->layer = *last_label;
        if (notes->layer == 0) /* otherwise rules go on selecting by ACTS's number */
            notes->layer = *last_label % LAYERS_A_VOLUME;
    }
    return TRK_OK;
}

static trk_status split_layer(geometry *g, member *members, uint32_t count, uint32_t *last_label, trk_error *error)
{
    const float *normal = common_normal(members, count);
    if (!normal)
        return TRK_OK;
    int major = 0;
    for (int axis = 1; axis < 3; axis++)
        major = fabsf(normal[axis]) > fabsf(normal[major]) ? axis : major;
    for (uint32_t i = 0; i < count; i++)
        members[i].depth = copysignf(1, normal[major]) * dot(normal, members[i].module->center);
    qsort(members, count, sizeof *members, compare_members);

    const member *plane = members, *end = members + count;
    for (const member *level = members, *next; level < end; level = next) {
        next = level + 1;
        while (next < end && next->depth - next[-1].depth < same_level)
            next++;
        if (level > plane && starts_plane(plane, level, next)) {
            TRK_TRY(make_layer(g, plane, level, last_label, error));
            plane = level;
        }
    }
    return plane > members ? make_layer(g, plane, end, last_label, error) : TRK_OK;
}

static trk_status split_volume(geometry *g, member *members, uint32_t count, trk_error *error)
{
    uint32_t last_label = members[count - 1].label;
    for (uint32_t first = 0, end = 0; first < count; first = end) {
        while (end < count && members[end].label == members[first].label)
            end++;
        TRK_TRY(split_layer(g, &members[first], end - first, &last_label, error));
    }
    return TRK_OK;
}

trk_status split_plane_stacks(geometry *g, trk_error *error)
{
    const uint32_t count = g->detector.module_count;
    member *members = malloc(count * sizeof *members);
    if (!members)
        return trk_fail(error, "out of memory");
    for (uint32_t i = 0; i < count; i++)
        members[i] = (member){&g->detector.modules[i], g->detector.modules[i].layer, 0};
    qsort(members, count, sizeof *members, compare_members);
    trk_status status = TRK_OK;
    for (uint32_t first = 0, end = 0; first < count && status == TRK_OK; first = end) {
        while (end < count && members[end].label / LAYERS_A_VOLUME == members[first].label / LAYERS_A_VOLUME)
            end++;
        status = split_volume(g, &members[first], end - first, error);
    }
    free(members);
    return status;
}
