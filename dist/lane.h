/* dist/lane.h: one engine stream with its input buffer. It takes a batch from the file to its results. */
#pragma once

#include "dist/readers.h"
#include "hdf5io/given_reader.h"

typedef struct {
    const job_options *options;
    reader_pool *readers;
    trk_engine *engine;
    int stream;
    given_reader *given; /* opened by the first batch that needs it */
    void *buffer;
    size_t buffer_bytes;
    double read_seconds, run_seconds;
    uint64_t bytes_read;
} stream_lane;

/* Makes the buffer at least this large. Pinning memory is slow, so do it before the run. */
trk_status lane_reserve(stream_lane *lane, size_t bytes, trk_error *error);
void lane_free(stream_lane *lane);

/* Fills the batch's ids and results. Unless the job keeps going, a bad event is a failure that names it. */
trk_status lane_run(stream_lane *lane, tracks_batch *batch, uint32_t events, trk_error *error);
