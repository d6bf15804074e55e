/* tools/sim/simulate.h: events with their truth, in memory. An event depends only on the detector, the options and its
 * id.
 *
 *     sim_detector_build("barrel-endcap", &detector, &error);
 *     sim_world_build(&detector, &world, &error);
 *     sim_options options = sim_options_default();
 *     options.pileup = 200;
 *     sim_batch_make(&world, &options, 0, 4, &batch,
 * &error); */
#pragma once

#include "model/events.h"
#include "model/truth.h"
#include "tools/sim/detectors.h"
#include "tools/sim/options.h"
#include "tools/sim/readout.h"
#include "tools/sim/transport.h"

typedef struct {
    trk_events events; /* points into `offset` and `rows` */
    uint64_t *ids;     /* one an event */
    trk_truth *truth;  /* one an event; hits go by particle in the order of flight, and noise comes last */
    uint64_t *offset;
    sim_rows rows;
} sim_batch;

/* The events with ids from `first` up to first + count. After a failure the batch is empty. */
trk_status sim_batch_make(const sim_world *world, const sim_options *options, uint64_t first, uint32_t count,
                          sim_batch *batch, trk_error *error);
void sim_batch_free(sim_batch *batch);

/* A rough size of one event, for choosing how many to hold at once. */
double sim_expected_hits(const trk_detector *detector, const sim_options *options);
