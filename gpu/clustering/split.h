/* gpu/clustering/split.h: labels the cells of gas modules, where clusters touch too often for connected components.
 * Each cell belongs to the peak that it reaches by the steepest way up, so clusters part at their charge minima. */
#pragma once

#include "gpu/clustering/cells.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    trk_cells cells;
    float valley;                      /* clustering.split_valley */
    uint32_t *parent, *last, *is_root; /* out, as label.h leaves them; a parent is first a step uphill, then a peak */
    uint32_t *above;                   /* the cell one channel1 before, or TRK_NONE */
    uint32_t *lowest;                  /* by peak: its cluster's lowest cell */
    uint32_t *saddle; /* out, zeroed, by root: the bits of the highest activation at which it touches another */
} split_args;

typedef split_args climb_cell_args, cross_dip_args, reach_peak_args, root_cell_args, find_saddle_args;

TRK_INLINE bool is_live_gas(const split_args *a, uint32_t i)
{
    return a->cells.activation[i] != CELL_DROPPED && cell_is_gas(&a->geometry, a->cells.key[i]);
}

/* Ties go to the lower cell, so no way up is a circle. */
TRK_INLINE bool is_higher(const trk_cells *cells, uint32_t i, uint32_t than)
{
    return cells->activation[i] > cells->activation[than] ||
           (cells->activation[i] == cells->activation[than] && i < than);
}

/* The first cell that may touch cell i in the row before (0), its own (1) or the next (2). Those that do end at the key
 * `*last`. */
TRK_INLINE uint32_t first_neighbour(const trk_cells *cells, uint32_t i, uint32_t row, uint64_t *last)
{
    const uint64_t below = cells->key[i] + row * CELL_ROW;
    if (below < CELL_ROW)
        return *cells->count.value;
    const uint64_t middle = below - CELL_ROW, first = middle - (middle > 0);
    *last = middle + 1;
    return row < 2 ? first_cell_from(cells->key, i, first)
                   : first_cell_after(cells->key, i, *cells->count.value, first);
}

/* The highest of cell i and its eight neighbours. */
TRK_INLINE uint32_t step_uphill(const trk_cells *cells, uint32_t i, uint32_t *above)
{
    uint32_t highest = i;
    uint64_t last = 0;
    *above = TRK_NONE;
    for (uint32_t row = 0; row < 3; row++)
        for (uint32_t j = first_neighbour(cells, i, row, &last); j < *cells->count.value && cells->key[j] <= last;
             j++) {
            highest = is_higher(cells, j, highest) ? j : highest;
            if (cells->key[j] + CELL_ROW == cells->key[i] && cells->activation[j] != CELL_DROPPED)
                *above = j;
        }
    return highest;
}

TRK_KERNEL void climb_cell(const split_args *a, uint32_t i)
{
    if (!cell_is_gas(&a->geometry, a->cells.key[i]))
        return;
    a->parent[i] = a->last[i] = a->lowest[i] = i;
    a->is_root[i] = 0;
    if (a->cells.activation[i] != CELL_DROPPED)
        a->parent[i] = step_uphill(&a->cells, i, &a->above[i]);
}
TRK_EACH(climb_cell, SHAPE_LIGHT)

/* A peak that only a shallow dip parts from a higher cell is a fluctuation, and leads on to that cell. Its neighbours
 * are no peaks, so their parents stay. */
TRK_KERNEL void cross_dip(const split_args *a, uint32_t peak)
{
    const trk_cells *cells = &a->cells;
    if (!is_live_gas(a, peak) || a->parent[peak] != peak)
        return;
    uint32_t highest = peak;
    uint64_t last = 0;
    for (uint32_t row = 0; row < 3; row++)
        for (uint32_t j = first_neighbour(cells, peak, row, &last); j < *cells->count.value && cells->key[j] <= last;
             j++)
            if (cells->activation[j] >= a->valley * cells->activation[peak] && is_higher(cells, a->parent[j], highest))
                highest = a->parent[j];
    a->parent[peak] = highest;
}
TRK_EACH(cross_dip, SHAPE_LIGHT)

/* Parents change meanwhile, but only to peaks, so any value that is read leads to the same place. */
TRK_KERNEL void reach_peak(const split_args *a, uint32_t i)
{
    if (!is_live_gas(a, i))
        return;
    uint32_t peak = a->parent[i];
    while (a->parent[peak] != peak)
        peak = a->parent[peak];
    for (uint32_t cell = i, next; (next = a->parent[cell]) != peak; cell = next)
        a->parent[cell] = peak; /* all the way, so that a long slope is climbed once */
    if (i < peak)
        atomic_min(&a->lowest[peak], i);
}
TRK_EACH(reach_peak, SHAPE_LIGHT)

TRK_KERNEL void root_cell(const split_args *a, uint32_t i)
{
    if (!is_live_gas(a, i))
        return;
    const uint32_t root = a->lowest[a->parent[i]];
    a->parent[i] = root;
    a->is_root[i] = root == i;
    if (root != i)
        atomic_max(&a->last[root], i);
}
TRK_EACH(root_cell, SHAPE_LIGHT)

TRK_INLINE void note_saddle(const split_args *a, uint32_t i, uint32_t neighbour)
{
    if (a->parent[i] == a->parent[neighbour] || a->cells.activation[neighbour] == CELL_DROPPED)
        return;
    const uint32_t height = float_bits(least(a->cells.activation[i], a->cells.activation[neighbour]));
    atomic_max(&a->saddle[a->parent[i]], height);
    atomic_max(&a->saddle[a->parent[neighbour]], height);
}

TRK_KERNEL void find_saddle(const split_args *a, uint32_t i)
{
    if (!is_live_gas(a, i))
        return;
    if (a->above[i] != TRK_NONE)
        note_saddle(a, i, a->above[i]);
    if (i > 0 && a->cells.key[i - 1] + 1 == a->cells.key[i])
        note_saddle(a, i, first_cell_from(a->cells.key, i, a->cells.key[i - 1]));
}
TRK_EACH(find_saddle, SHAPE_LIGHT)
