/* hdf5io/file_summary.h: a first look at a file of either kind, for `info` and `check`. Messages name the file. */
#pragma once

#include "hdf5io/tracks/header.h"
#include "model/events.h"
#include "model/tally.h"

/* A file that does not call itself a tracks file is left for the events reader to judge. */
trk_status file_is_tracks(const char *path, bool *is_tracks, trk_error *error);

enum { SUMMARY_STATUSES = 64 }; /* the last stands for all from there on */

typedef struct {
    tracks_header header; /* empty if another program wrote the file */
    tracks_extent extent;
    uint64_t tracks, hits, vertices;
    bool has_vertices; /* a table of them, which may be empty */
    uint64_t events_by_status[SUMMARY_STATUSES];
    uint64_t events_by_bound[TRK_BOUND_COUNT]; /* in the order of their bits */
    trk_tally tally;                           /* empty if the file has none */
} tracks_summary;

/* Also of a file that is not complete. The caller frees the header, also after a failure. */
trk_status tracks_summarise(const char *path, tracks_summary *summary, trk_error *error);
