/* dist/beam_watch.h: stops a run that loses tracks because the beam is not where its input says. */
#pragma once

#include "dist/inputs.h"

/* What a rank has lately seen of the beam. Zeroed, it is empty. */
typedef struct {
    int64_t sums[RUN_SUMS];
    uint32_t input; /* of the last events */
} beam_watch;

void beam_watch_add(beam_watch *watch, const job_options *options, const tracks_header *header,
                    const tracks_batch *batch);

/* Judges the ranks' watches, together and each alone. The same watches give every rank the same status. */
trk_status beam_watch_judge(const beam_watch *watches, int count, const job_options *options,
                            const tracks_header *header, trk_error *error);
