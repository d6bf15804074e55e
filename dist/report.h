/* dist/report.h: what a run did, and where its time went. */
#pragma once

#include "gpu/engine.h"

typedef struct {
    char host[64], device[256], cores[128];
    int gpu; /* its ordinal on this rank, or TRK_CPU */
    int threads, streams;
    size_t pool_bytes;
} rank_placement;

typedef struct {
    rank_placement placement;
    uint64_t events, bytes_read, bytes_written;
    /* The mean over the rank's streams, so the four add up to the run. */
    double read_seconds, copy_seconds, compute_seconds, wait_seconds;
    /* Of the main thread, beside the streams' work: writing, and waiting for the other ranks' rounds. */
    double write_seconds, agree_seconds;
    trk_stream_usage usage; /* summed over the streams */
    size_t peak_host_bytes;
} rank_report;

typedef struct {
    uint64_t job_events, resumed_events;
    uint64_t events, cells, tracks, failed_fits, marked_events, rounds; /* of this run */
    double start_seconds;  /* from the program's start to the first batch */
    double run_seconds;    /* from there until the output is in place */
    double join_seconds;   /* the part of that spent putting segments together */
    const char *broadcast; /* how the tables travelled: none, host or cuda */
    int rank_count;
    rank_report *ranks; /* from malloc; NULL if no event was left to reconstruct */
} job_report;
