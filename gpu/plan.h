/* gpu/plan.h: sizes a batch's buffers before the device has seen it, from what earlier batches needed. */
#pragma once

#include "gpu/batch.h"

typedef struct {
    float items_a_row[BUFFER_COUNT]; /* for each row of input */
} buffer_factors;

/* What the stages ask for at first. */
buffer_factors plan_first_factors(const trk_geometry *geometry, bool clustered);

/* For that many rows with only the required columns, and no given tracks. */
batch_plan plan_rows(const buffer_factors *factors, uint32_t events, uint64_t rows, bool clustered, unsigned requests);

batch_plan plan_events(const buffer_factors *factors, const trk_events *events, unsigned requests);

/* False if a buffer's indices would not fit 32 bits. */
bool plan_is_indexable(const batch_plan *plan, const trk_geometry *geometry);

/* Raises the factors of the buffers and queues that a batch has found too small. */
void plan_learn(buffer_factors *factors, const batch_plan *plan, const batch_control *control);
