/* tools/score/selection.h: narrows a score to some species, a range of eta or one collision. A track has the species
 * and the collision of the particle that left most of its hits, even if it is fake. */
#pragma once

#include "tools/score/match.h"

enum { MAX_SELECTED_SPECIES = 16 };

typedef enum { ANY_COLLISION, HARDEST_COLLISION, NUMBERED_COLLISION } collision_choice;

typedef struct {
    bool is_set;
    double min, max; /* both allowed */
} eta_range;

/* Zeroed, it selects everything. */
typedef struct {
    const char *species;                /* as the user wrote them */
    uint32_t pdg[MAX_SELECTED_SPECIES]; /* without their signs */
    int species_count;
    eta_range eta, abs_eta;
    collision_choice collision_choice;
    uint32_t collision; /* its number in the truth */
} selection;

/* The options as the user wrote them; NULL if not given. */
typedef struct {
    const char *species, *eta, *abs_eta, *collision;
} selection_texts;

trk_status selection_parse(const selection_texts *texts, selection *chosen, trk_error *error);

bool selection_is_everything(const selection *chosen);

/* The same selection, with the number of this event's hardest collision if it asks for that. */
trk_status selection_for_event(const selection *chosen, const event_match *match, int min_hits, selection *in_event,
                               trk_error *error);

/* `in_event` is from selection_for_event. `particle` is NULL for a track that has no particle's hit. */
bool selection_takes(const selection *in_event, const trk_particle *particle, double eta);
