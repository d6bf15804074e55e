/* tests/gpu/toy.h: a plain barrel in a uniform field, and exact helices through it in double, so that a test decides
 * every hit, hole and kink. Each layer is a ring of long staves that overlap a little. */
#pragma once

#include "model/results.h"
#include "tests/gpu/input.h"

enum { TOY_MAX_HITS = 96 };
enum { D0, Z0, PHI, THETA, QOP, PARAMETERS };

typedef struct {
    int layers;
    double field;     /* tesla */
    double x_over_x0; /* of each stave; there is no energy loss */
    int first_strips; /* the layers from this one on measure u alone; 0 for none */
} toy_design;

trk_detector toy_detector(toy_design design);

typedef struct {
    double position[3], phi, theta, qop;
} toy_state;

/* At the perigee to the beam line. */
toy_state toy_start(const trk_detector *detector, const double parameters[PARAMETERS]);

/* Moves to where the helix next meets the module's plane, and returns the transverse path. */
double toy_move(const trk_detector *detector, uint32_t index, toy_state *state, double local[2]);

/* Highland's angle for a pion that crosses the module. */
double toy_scattering(const trk_module *module, const toy_state *state);

/* Turns the direction by two perpendicular angles. */
void toy_kink(toy_state *state, double across, double in_theta);

typedef struct {
    uint32_t module;
    double local[2];
} toy_hit;

typedef struct {
    double parameters[PARAMETERS];
    int count;
    toy_hit hits[TOY_MAX_HITS]; /* in the order of flight */
} toy_track;

/* A track from the beam spot at this pT, in a random direction with |eta| < 1. It has no hits yet. */
toy_track toy_particle(const trk_detector *detector, double pt, sim_random *random);

/* Gives it a hit on each module that it crosses. With `random`, it scatters and its hits are smeared. */
void toy_fly(const trk_detector *detector, toy_track *track, sim_random *random);

/* The same from anywhere. */
void toy_fly_on(const trk_detector *detector, toy_state state, toy_track *track, sim_random *random);

void toy_drop_layer(const trk_detector *detector, toy_track *track, uint32_t layer);

/* Appends its hits as ready measurements, in their order. */
void add_toy_hits(test_input *input, const trk_detector *detector, const toy_track *track);

/* An event's first track; `row` is TRK_NONE and `count` 0 if it has none. */
typedef struct {
    uint32_t row, first_hit, count;
} found_track;

found_track first_track(const trk_results *results, uint32_t event);

/* True if that track has exactly the event's first `count` measurements, in their order. */
bool has_first_measurements(const trk_results *results, uint32_t event, int count);
