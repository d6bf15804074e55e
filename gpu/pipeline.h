/* gpu/pipeline.h: the stages in their order, for one batch. */
#pragma once

#include "gpu/batch.h"
#include "gpu/engine.h"

/* Enqueues everything, without waiting for the device. Returns the results' columns there. */
trk_results pipeline_enqueue(const trk_batch *batch, const batch_input *input, trk_stage last_stage);

void pipeline_time(trk_stream *stream, trk_stage stage);
