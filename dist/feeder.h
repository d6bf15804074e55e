/* dist/feeder.h: one engine stream with its input buffer. It takes a batch from the file to its results. */
#pragma once

#include "dist/given.h"
#include "dist/readers.h"

typedef struct {
    const job_options *options;
    reader_pool *readers;
    trk_engine *engine;
    int stream;
    given_reader *given;   /* opened by the first batch that needs it */
    events_reader *reader; /* of the batch in hand */
    bool read_failed;
    void *buffer; /* for inputs that cannot be read directly */
    size_t buffer_bytes;
    double read_seconds, run_seconds;
    double source_seconds; /* the part of the reading that the engine times as its upload */
    uint64_t bytes_read;
} stream_feeder;

void feeder_free(stream_feeder *feeder);

/* Fills the batch's ids and results. Unless the job keeps going, a bad event is a failure that names it. */
trk_status feeder_run(stream_feeder *feeder, tracks_batch *batch, uint32_t events, trk_error *error);
