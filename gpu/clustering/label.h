/* gpu/clustering/label.h: connected-component labelling with 8-connectivity, by union-find. Tiles of sorted cells are
 * joined in shared memory, then stitched in global memory, so a module or a cluster may have any size.
 * A cluster's root is its lowest cell, in whatever order the unions happen. */
#pragma once

#include "gpu/clustering/cells.h"
#include "gpu/runtime/launch.h"

enum { TILE_CELLS = 2048 }; /* at 6 bytes of shared memory each */

typedef struct {
    trk_cells cells;
    uint32_t *parent;  /* out: in the end each cell's root */
    uint32_t *last;    /* out, for roots: the cluster's highest cell */
    uint32_t *is_root; /* out */
} label_args;

typedef label_args label_tile_args, stitch_tile_args, flatten_labels_args;

TRK_INLINE uint32_t find_root(uint32_t *parent, uint32_t cell)
{
    for (uint32_t above = atomic_read(&parent[cell]); above != cell; above = atomic_read(&parent[cell]))
        cell = above;
    return cell;
}

TRK_INLINE void unite(uint32_t *parent, uint32_t a, uint32_t b)
{
    const uint32_t start = b;
    for (;;) {
        a = find_root(parent, a);
        b = find_root(parent, b);
        const uint32_t low = least_u32(a, b), high = most_u32(a, b);
        /* If another lane has hung `high` elsewhere meanwhile, that place must join too. */
        b = low == high ? high : atomic_min(&parent[high], low);
        a = low;
        if (b == high)
            break;
    }
    if (atomic_read(&parent[start]) > a)
        atomic_min(&parent[start], a); /* a short cut, which keeps a long snake's chains short */
}

/* The earlier cells that a cell must join; TRK_NONE where there is none. Two are enough, because neighbours that touch
 * each other have joined already. The second is rare, so most cells need no union: they just point at the first. */
typedef struct {
    uint32_t first, second;
} cell_links;

TRK_INLINE cell_links find_links(const trk_cells *cells, uint32_t i)
{
    const uint64_t key = cells->key[i], above = key - CELL_ROW;
    cell_links links = {TRK_NONE, TRK_NONE};
    if (cells->activation[i] == CELL_DROPPED || i == 0 || cells->key[i - 1] + CELL_ROW + 1 < key)
        return links;
    if (cells->key[i - 1] + 1 == key) {
        const uint32_t left = first_cell_from(cells->key, i, key - 1);
        links.first = cells->activation[left] == CELL_DROPPED ? TRK_NONE : left;
    }
    bool has_above = false;
    for (uint32_t j = first_cell_from(cells->key, i, above - (above > 0));
         key >= CELL_ROW && cells->key[j] <= above + 1; j++) {
        if (cells->activation[j] == CELL_DROPPED)
            continue;
        has_above |= cells->key[j] == above;
        if (links.first == TRK_NONE || cells->key[j] == above)
            links.first = j;
        else if (cells->key[j] > above && !has_above)
            links.second = j;
    }
    return links;
}

TRK_KERNEL void label_tile(const label_args *a, uint32_t tile)
{
    TRK_SHARED uint32_t parent[TILE_CELLS];
    TRK_SHARED uint16_t second[TILE_CELLS];
    const uint32_t begin = tile * TILE_CELLS, end = least_u32(begin + TILE_CELLS, *a->cells.count.value);
    FOR_LANES (i, begin, end) {
        const cell_links links = find_links(&a->cells, i);
        parent[i - begin] = least_u32(links.first - begin, i - begin); /* itself, if the link leaves the tile */
        second[i - begin] = (uint16_t)least_u32(links.second - begin, i - begin);
    }
    group_barrier(); /* a union may reach any cell of the tile */
    FOR_LANES (i, begin, end)
        if (second[i - begin] != i - begin)
            unite(parent, i - begin, second[i - begin]);
    group_barrier(); /* roots are final only after every union */
    FOR_LANES (i, begin, end) {
        uint32_t root = i - begin;
        while (parent[root] != root)
            root = parent[root];
        a->parent[i] = begin + root;
        a->last[i] = i;
    }
}
TRK_EACH_GROUP(label_tile, SHAPE_TILE)

/* Only the cells within a row of the last tile's end can touch earlier tiles. */
TRK_KERNEL void stitch_tile(const label_args *a, uint32_t tile)
{
    const uint32_t begin = tile * TILE_CELLS, end = least_u32(begin + TILE_CELLS, *a->cells.count.value);
    if (tile == 0)
        return;
    FOR_LANES (i, begin, end) {
        if (a->cells.key[i] > a->cells.key[begin - 1] + CELL_ROW + 1)
            break;
        const cell_links links = find_links(&a->cells, i);
        if (links.first < begin)
            unite(a->parent, i, links.first);
        if (links.second < begin)
            unite(a->parent, i, links.second);
    }
}
TRK_EACH_GROUP(stitch_tile, SHAPE_MODULE)

/* Parents change meanwhile, but only to roots, so any value that is read leads to the same place. */
TRK_KERNEL void flatten_labels(const label_args *a, uint32_t i)
{
    uint32_t root = a->parent[i];
    while (a->parent[root] != root)
        root = a->parent[root];
    a->parent[i] = root;
    a->is_root[i] = root == i && a->cells.activation[i] != CELL_DROPPED;
    if (root != i)
        atomic_max(&a->last[root], i);
}
TRK_EACH(flatten_labels, SHAPE_LIGHT)
