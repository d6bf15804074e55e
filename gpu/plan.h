/* gpu/plan.h: sizes a batch's buffers before the device has seen it, from what earlier batches needed. */
#pragma once

#include "gpu/batch.h"

/* Items for each row of input. A buffer gets the largest of its three. */
typedef struct {
    float usual[BUFFER_COUNT];  /* what its stage asks for */
    float needed[BUFFER_COUNT]; /* by earlier batches, which fail with less */
    float wished[BUFFER_COUNT]; /* by their queues, which are only slower with less */
} buffer_factors;

/* How many cells a row of the input stands for. */
float plan_cells_a_row(const trk_geometry *geometry, bool clustered);

/* What the stages ask for at first. */
buffer_factors plan_first_factors(const trk_geometry *geometry, bool clustered);

/* For that many rows with only the required columns, and no given tracks. */
batch_plan plan_rows(const buffer_factors *factors, uint32_t events, uint64_t rows, bool clustered, unsigned requests);

batch_plan plan_events(const buffer_factors *factors, const trk_events *events, unsigned requests);

/* False if a buffer's indices would not fit 32 bits. */
bool plan_is_indexable(const batch_plan *plan, const trk_geometry *geometry);

/* Whether a batch that needs one plan can run with the other, and is not far smaller. */
bool plan_serves(const batch_plan *plan, const batch_plan *need);

/* With room to spare, and for what the earlier plan served if that is not far larger. */
batch_plan plan_widened(const batch_plan *need, const batch_plan *earlier);

/* Raises the factors to what a batch of so many rows has asked for. */
void plan_learn(buffer_factors *factors, uint64_t rows, const batch_control *control);

/* Lowers what was learnt by a batch's worth, so that one odd event does not size every later batch. */
void plan_forget_a_little(buffer_factors *factors);

/* False if no queue is larger than usual. */
bool plan_shorten_queues(buffer_factors *factors);
