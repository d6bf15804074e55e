/* tools/sim/module_tree.h: nested boxes around the modules, to find those near a line in any detector. */
#pragma once

#include "model/detector.h"
#include "tools/sim/vector.h"

/* Nodes lie in depth-first order: a node's first child is the next node. */
typedef struct {
    float min[3], max[3];
    uint32_t module; /* TRK_NONE unless a leaf */
    uint32_t after;  /* the first node outside this one's subtree */
} sim_tree_node;

typedef struct {
    sim_tree_node *nodes; /* from malloc */
    uint32_t count;
} sim_module_tree;

trk_status sim_tree_build(const trk_detector *detector, sim_module_tree *tree, trk_error *error);

typedef struct {
    double start[3], inverse_span[3];
    double margin;
    uint32_t node;
} sim_tree_search;

sim_tree_search sim_tree_search_line(dvec start, dvec end, double margin);

/* The next module whose box lies within the margin of the line, or TRK_NONE. */
uint32_t sim_tree_next(const sim_module_tree *tree, sim_tree_search *search);
