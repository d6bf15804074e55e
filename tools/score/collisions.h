/* tools/score/collisions.h: an event's true collisions, as its particles tell them. docs/scoring.md defines the
 * terms. */
#pragma once

#include "tools/score/match.h"

typedef struct {
    const double *position; /* the vertex of one of its particles; NULL if none starts near the beam line */
    uint32_t number;        /* in the truth; set with the position */
    uint32_t starting;      /* particles that start exactly there */
    uint32_t prompt;
    double prompt_pt2; /* their sum of pT^2 */
} true_collision;

typedef struct {
    uint32_t collision; /* row in true_collisions.items, or TRK_NONE */
    bool is_prompt;
} particle_origin;

typedef struct {
    true_collision *items; /* by their rising numbers in the truth */
    uint32_t count;
    particle_origin *origins; /* for each particle */
} true_collisions;

/* They borrow from the truth. Free them after a failure too. */
trk_status collisions_find(const event_match *match, int min_hits, true_collisions *collisions, trk_error *error);
void collisions_free(true_collisions *collisions);

/* The one whose prompt particles have the most pT^2; NULL if none has a position. */
const true_collision *collisions_hardest(const true_collisions *collisions);
