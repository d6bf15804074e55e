#include "tools/sim/module_tree.h"

#include <stdbool.h>
#include <stdlib.h>

static const float rounding_margin = 0.01F; /* mm */

static sim_tree_node leaf_of(const trk_detector *detector, uint32_t row)
{
    const trk_module *module = &detector->modules[row];
    const float half_u = trk_module_half_size(module, 0);
    sim_tree_node leaf = {.module = row};
    for (int axis = 0; axis < 3; axis++) {
        const float reach = half_u * fabsf(module->rotation[axis]) + module->half_v * fabsf(module->rotation[3 + axis]);
        leaf.min[axis] = module->center[axis] - reach - rounding_margin;
        leaf.max[axis] = module->center[axis] + reach + rounding_margin;
    }
    return leaf;
}

static sim_tree_node enclose(const sim_tree_node *leaves, uint32_t count)
{
    sim_tree_node box = leaves[0];
    for (uint32_t i = 1; i < count; i++) {
        box.module = TRK_NONE;
        for (int axis = 0; axis < 3; axis++) {
            box.min[axis] = fminf(box.min[axis], leaves[i].min[axis]);
            box.max[axis] = fmaxf(box.max[axis], leaves[i].max[axis]);
        }
    }
    return box;
}

/* Twice the middle, which orders boxes just as well. */
static float middle(const sim_tree_node *box, int axis)
{
    return box->min[axis] + box->max[axis];
}

static int axis_of_widest_spread(const sim_tree_node *leaves, uint32_t count)
{
    int widest = 0;
    float widest_spread = 0;
    for (int axis = 0; axis < 3; axis++) {
        float low = INFINITY, high = -INFINITY;
        for (uint32_t i = 0; i < count; i++) {
            low = fminf(low, middle(&leaves[i], axis));
            high = fmaxf(high, middle(&leaves[i], axis));
        }
        if (high - low > widest_spread) {
            widest = axis;
            widest_spread = high - low;
        }
    }
    return widest;
}

static int compare_along_axis(const void *left, const void *right, void *axis)
{
    const sim_tree_node *a = left, *b = right;
    const float middle_a = middle(a, *(int *)axis), middle_b = middle(b, *(int *)axis);
    if (middle_a != middle_b)
        return middle_a < middle_b ? -1 : 1;
    return (a->module > b->module) - (a->module < b->module);
}

static void add_subtree(sim_module_tree *tree, sim_tree_node *leaves, uint32_t count)
{
    sim_tree_node *node = &tree->nodes[tree->count++];
    *node = enclose(leaves, count);
    if (count > 1) {
        int axis = axis_of_widest_spread(leaves, count);
        qsort_r(leaves, count, sizeof *leaves, compare_along_axis, &axis);
        add_subtree(tree, leaves, count / 2);
        add_subtree(tree, leaves + count / 2, count - count / 2);
    }
    node->after = tree->count;
}

trk_status sim_tree_build(const trk_detector *detector, sim_module_tree *tree, trk_error *error)
{
    const uint32_t count = detector->module_count;
    *tree = (sim_module_tree){0};
    if (count == 0)
        return trk_fail(error, "the detector has no modules");
    sim_tree_node *leaves = calloc(count, sizeof *leaves);
    tree->nodes = leaves ? calloc(2 * (size_t)count, sizeof *tree->nodes) : NULL;
    if (!tree->nodes) {
        free(leaves);
        return trk_fail(error, "out of memory for an index of %u modules", count);
    }
    for (uint32_t row = 0; row < count; row++)
        leaves[row] = leaf_of(detector, row);
    add_subtree(tree, leaves, count);
    free(leaves);
    return TRK_OK;
}

sim_tree_search sim_tree_search_line(dvec start, dvec end, double margin)
{
    const dvec span = dvec_sub(end, start);
    return (sim_tree_search){
        .start = {start.x, start.y, start.z},
        .inverse_span = {1 / span.x, 1 / span.y, 1 / span.z},
        .margin = margin,
    };
}

/* Narrows the line to the part between each pair of faces. Infinities from a line along a face compare as they
 * should. */
static bool line_meets_box(const sim_tree_search *line, const sim_tree_node *box)
{
    double enter = 0, leave = 1;
    for (int axis = 0; axis < 3; axis++) {
        const double at_min = (box->min[axis] - line->margin - line->start[axis]) * line->inverse_span[axis];
        const double at_max = (box->max[axis] + line->margin - line->start[axis]) * line->inverse_span[axis];
        const double near = at_min < at_max ? at_min : at_max, far = at_min > at_max ? at_min : at_max;
        enter = near > enter ? near : enter;
        leave = far < leave ? far : leave;
    }
    return enter <= leave;
}

uint32_t sim_tree_next(const sim_module_tree *tree, sim_tree_search *search)
{
    while (search->node < tree->count) {
        const sim_tree_node *node = &tree->nodes[search->node];
        const bool met = line_meets_box(search, node);
        search->node = met ? search->node + 1 : node->after;
        if (met && node->module != TRK_NONE)
            return node->module;
    }
    return TRK_NONE;
}
