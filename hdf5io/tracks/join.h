/* hdf5io/tracks/join.h: puts tracks files together, end to end: a run's segments, or the files of a job array. */
#pragma once

#include "hdf5io/draft.h"
#include "hdf5io/tracks/writer.h"

typedef struct {
    const char *path;
    uint32_t first_input; /* the row in the joined /inputs of this file's first input */
} tracks_part;

typedef struct {
    const tracks_part *parts;
    size_t count;
    const tracks_header *header; /* of the joined file */
    tracks_storage storage;
    tracks_run run;
    bool (*should_stop)(void); /* asked now and then on every rank; may be NULL */
    const char *if_damaged;    /* the advice for a part that cannot be read, or fails its checks */
} tracks_joining;

/* Collective. Writes the draft's file whole, or leaves none. Messages name the part or the output. */
trk_status tracks_join(const tracks_joining *joining, const output_draft *draft, trk_error *error);
