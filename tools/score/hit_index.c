#include "tools/score/hit_index.h"

#include "model/fan.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

static int wider_axis(const hit_node *nodes, size_t count)
{
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < 2; axis++) {
            low[axis] = MIN(low[axis], nodes[i].position[axis]);
            high[axis] = MAX(high[axis], nodes[i].position[axis]);
        }
    return high[1] - low[1] > high[0] - low[0];
}

/* Hoare's selection: no node before the middle one lies above it, and none after it lies below. */
static void split_at_median(hit_node *nodes, size_t count, int axis)
{
    const long middle = (long)count / 2;
    for (long low = 0, high = (long)count - 1; low < high;) {
        const double pivot = nodes[middle].position[axis];
        long left = low, right = high;
        while (left <= right) {
            while (nodes[left].position[axis] < pivot)
                left++;
            while (nodes[right].position[axis] > pivot)
                right--;
            if (left <= right) {
                const hit_node swapped = nodes[left];
                nodes[left++] = nodes[right];
                nodes[right--] = swapped;
            }
        }
        if (right < middle)
            low = left;
        if (left > middle)
            high = right;
    }
}

static void build_tree(hit_node *nodes, size_t count)
{
    if (count < 2)
        return;
    const size_t middle = count / 2;
    const int axis = wider_axis(nodes, count);
    split_at_median(nodes, count, axis);
    nodes[middle].axis = axis;
    build_tree(nodes, middle);
    build_tree(nodes + middle + 1, count - middle - 1);
}

static hit_node in_cells(const trk_detector *detector, uint32_t module, const float local[2], uint32_t hit)
{
    const float *pitch = detector->modules[module].pitch;
    const trk_place grid = trk_grid_of_local(&detector->modules[module], (trk_place){{local[0], local[1]}});
    return (hit_node){{grid.at[0] / pitch[0], grid.at[1] / pitch[1]}, hit, module, 0};
}

/* Within a module, by falling row: of two true hits in one place, the order decides which is taken. */
static int by_module(const void *left, const void *right)
{
    const hit_node *a = left, *b = right;
    return a->module != b->module ? trk_compare_words(&a->module, &b->module) : trk_compare_words(&b->hit, &a->hit);
}

static uint32_t first_on_module(const hit_index *index, uint32_t module)
{
    uint32_t low = 0;
    for (uint32_t high = index->count; low < high;) {
        const uint32_t middle = low + (high - low) / 2;
        if (index->nodes[middle].module < module)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

trk_status hit_index_build(const trk_detector *detector, const trk_truth *truth, hit_index *index, trk_error *error)
{
    *index = (hit_index){detector, calloc((size_t)truth->hit_count + 1, sizeof *index->nodes), truth->hit_count};
    if (!index->nodes)
        return trk_fail(error, "out of memory for %u true hits", truth->hit_count);
    for (uint32_t h = 0; h < truth->hit_count; h++)
        index->nodes[h] = in_cells(detector, truth->hits[h].module, truth->hits[h].local, h);
    qsort(index->nodes, index->count, sizeof *index->nodes, by_module);
    for (uint32_t first = 0, end = 0; first < index->count; first = end) {
        while (end < index->count && index->nodes[end].module == index->nodes[first].module)
            end++;
        build_tree(index->nodes + first, end - first);
    }
    return TRK_OK;
}

void hit_index_free(hit_index *index)
{
    free(index->nodes);
    *index = (hit_index){0};
}

typedef struct {
    hit_node query;   /* its `hit` is the nearest so far */
    double distance2; /* of that one */
} search;

/* `gap` is how far the query lies outside this range's box, along each axis. */
static void search_tree(const hit_node *nodes, size_t count, const double gap[2], search *best)
{
    if (count == 0 || !(gap[0] * gap[0] + gap[1] * gap[1] < best->distance2))
        return;
    const size_t middle = count / 2;
    const hit_node *root = &nodes[middle];
    const double offset[2] = {best->query.position[0] - root->position[0], best->query.position[1] - root->position[1]};
    const double distance2 = offset[0] * offset[0] + offset[1] * offset[1];
    if (distance2 < best->distance2) {
        best->distance2 = distance2;
        best->query.hit = root->hit;
    }
    double far_gap[2] = {gap[0], gap[1]};
    far_gap[root->axis] = offset[root->axis];
    if (offset[root->axis] < 0) {
        search_tree(nodes, middle, gap, best);
        search_tree(root + 1, count - middle - 1, far_gap, best);
    } else {
        search_tree(root + 1, count - middle - 1, gap, best);
        search_tree(nodes, middle, far_gap, best);
    }
}

uint32_t hit_index_nearest(const hit_index *index, uint32_t module, const float local[2])
{
    if (module >= index->detector->module_count || !isfinite(local[0]) || !isfinite(local[1]))
        return TRK_NONE;
    search best = {in_cells(index->detector, module, local, TRK_NONE), HIT_INDEX_REACH * HIT_INDEX_REACH};
    const uint32_t first = first_on_module(index, module);
    search_tree(index->nodes + first, first_on_module(index, module + 1) - first, (double[2]){0, 0}, &best);
    return best.query.hit;
}
