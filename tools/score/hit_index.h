/* tools/score/hit_index.h: takes a measurement for the nearest true hit on its module. Distances are in cells. */
#pragma once

#include "model/detector.h"
#include "model/truth.h"

enum { HIT_INDEX_REACH = 12 }; /* cells; a measurement with no true hit nearer than this is unmatched */

typedef struct {
    double position[2];
    uint32_t hit, module;
    int axis; /* along which this node splits its range */
} hit_node;

/* One k-d tree a module, so that a crowded module costs no more than a logarithm. A range's root is its middle. */
typedef struct {
    const trk_detector *detector;
    hit_node *nodes; /* by module; nothing here is as long as the detector, which may dwarf an event */
    uint32_t count;
} hit_index;

/* The hits' modules must be in the detector. Free the index after a failure too. */
trk_status hit_index_build(const trk_detector *detector, const trk_truth *truth, hit_index *index, trk_error *error);
void hit_index_free(hit_index *index);

/* A row of the true hits, or TRK_NONE. */
uint32_t hit_index_nearest(const hit_index *index, uint32_t module, const float local[2]);
