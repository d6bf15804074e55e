/* tests/gpu/input.h: events that a test puts together row by row, or takes from the simulator. */
#pragma once

#include "tests/sim/support.h"

/* Zeroed, it is empty and ready. It holds cells or measurements, not both. */
typedef struct {
    sim_rows rows;
    sim_list offset;
} test_input;

void add_cell(test_input *input, uint32_t module, uint32_t channel0, uint32_t channel1, float activation);
void add_measurement(test_input *input, uint32_t module, const float local[2], const float variance[2]);
void add_row_of(test_input *input, const trk_events *events, size_t row);
void end_event(test_input *input);
void add_event_of(test_input *input, const trk_events *events, uint32_t event);

/* It borrows the input's arrays, until more is added. */
trk_events events_of(const test_input *input);
void free_input(test_input *input);

/* A copy with each event's rows in a random order. */
test_input shuffled(const trk_events *events, sim_random *random);

/* From 0 up to `count`. */
uint32_t random_below(sim_random *random, uint32_t count);

/* Events of one collision each, with a little noise. */
sim_batch simulate_particles(const trk_detector *detector, uint32_t particles, uint32_t events);
