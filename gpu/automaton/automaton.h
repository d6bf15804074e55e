/* gpu/automaton/automaton.h: the cellular-automaton finder, for the pad rows of a TPC. Its three steps stand in for
 * seeding, the CKF and ambiguity resolution. */
#pragma once

#include "gpu/ambiguity/candidate.h"
#include "gpu/clustering/measurement.h"
#include "gpu/seeding/seed.h"

typedef struct {
    uint32_t down, up; /* points, or TRK_NONE */
} point_links;

typedef struct {
    const point_links *links; /* by point */
    trk_seeds seeds;          /* the first points of each chain */
} trk_chains;

#ifndef __CUDACC__
trk_chains automaton_link(const trk_batch *batch, const search_space *space);

/* Gives one candidate for each seed, in the same order. */
trk_candidates automaton_follow(const trk_batch *batch, const search_space *space, const trk_measurements *measurements,
                                const trk_chains *chains);

/* Leaves the candidates that are kept with no measurement in common. */
void automaton_select(const trk_batch *batch, const search_space *space, const trk_measurements *measurements,
                      const trk_candidates *candidates);
#endif
