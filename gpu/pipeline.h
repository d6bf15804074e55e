/* gpu/pipeline.h: a batch's way through the stages. */
#pragma once

#include "gpu/batch.h"

/* Enqueues everything, without waiting for the device. Returns the results' columns there; those of a stage that does
 * not run are NULL. */
trk_results pipeline_enqueue(const trk_batch *batch, const batch_input *input);

/* Of every stage's buffers, by trk_buffer. Those that no stage has are zeros. */
void pipeline_buffer_sizes(buffer_size sizes[BUFFER_COUNT]);

/* Asks each finder and stage that the configuration has switched on. */
stage_check pipeline_check;
