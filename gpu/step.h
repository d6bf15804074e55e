/* gpu/step.h: what a stage gives the pipeline, and what it finds there. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/measurement.h"
#include "gpu/collect/store.h"
#include "gpu/fit/fitted.h"
#include "gpu/kalman/transport.h"
#include "gpu/spacepoints/spacepoints.h"
#include "model/clusters.h"

/* What the steps so far have made of a batch. Its pointers are on the device. */
typedef struct {
    batch_input input;
    trk_measurements measurements;
    trk_cluster *clusters; /* the same, rounded; NULL unless they came packed or are to be */
    trk_store store;
    size_t search_mark;      /* the arena is taken back to here when the store closes */
    trk_spacepoints points;  /* until then */
    trk_state *given_states; /* by track; NULL unless the tracks were given */
    uint8_t *given_strays;   /* likewise: hits that were dropped before the fit */
    uint32_t *given_offset;  /* by event: its first track in the store */
    trk_fitted fitted;       /* once found tracks have been fitted */
    trk_results out;         /* the columns; their rows are counted in the batch's control block */
} batch_work;

typedef struct {
    trk_stage stage; /* it is timed under this name, and left out of a run that stops before it */
    void (*enqueue)(const trk_batch *batch, batch_work *work);
    bool (*is_wanted)(const trk_config *config); /* NULL if it always is */
    stage_check *check;                          /* may be NULL */
    buffer_size buffers[BUFFERS_A_STAGE];
} pipeline_step;
