/* gpu/upload.h: a batch's input on its way to the device. */
#pragma once

#include "gpu/batch.h"

/* Takes its room from the arena. */
batch_input input_new(trk_stream *stream, const batch_plan *plan);

/* Adds to `bytes` what it sends. It fails only if the events' source does. */
trk_status input_upload(trk_stream *stream, const batch_input *input, const trk_events *events, uint64_t *bytes,
                        trk_error *error);
