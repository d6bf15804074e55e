/* hdf5io/tracks_header.h: what a tracks file says of the job that made it. This decides whether a run may be resumed
 * and whether files may be merged. */
#pragma once

#include "hdf5io/h5.h"

#include <mpi.h>

#define TRACKS_FORMAT "trkmpi-tracks"
enum { TRACKS_FORMAT_VERSION = 1 };

/* Tells inputs apart without reading their cells. The path is no part of it, so that files may move. */
typedef struct {
    uint64_t bytes;
    uint64_t modified; /* seconds since 1970 */
    uint64_t checksum; /* of the detector and the event index */
} tracks_fingerprint;

/* Owns its arrays and strings, which come from malloc. Zeroed, it is empty. */
typedef struct {
    char *version, *configuration, *last_stage;
    uint64_t requests;          /* TRK_WRITE_ flags */
    bool lacks_diagnostics;     /* the tally and the layout's diagnostic columns, as a file of version 0.1.0 does */
    uint64_t range[2];          /* the job's events, counted through all the inputs: the first, and one past the last */
    uint64_t geometry_checksum; /* of the modules' ids, places and shapes */
    uint64_t module_count, input_count;
    uint64_t *geometry_id;
    char **paths;
    uint64_t *event_counts;
    tracks_fingerprint *fingerprints;
    float (*beam_positions)[3];
} tracks_header;

/* Adds zeroed inputs at the end. */
trk_status tracks_header_grow(tracks_header *header, uint64_t inputs, trk_error *error);
void tracks_header_free(tracks_header *header);

/* Collective; all ranks give the same header and get the same status. */
trk_status tracks_header_write(MPI_Comm ranks, hid_t file, const tracks_header *header, trk_error *error);

/* How far a file has got. */
typedef struct {
    uint64_t events;
    bool complete;
} tracks_extent;

/* The message names the file. The caller frees the header, also after a failure. */
trk_status tracks_header_read(const char *path, tracks_header *header, tracks_extent *extent, trk_error *error);

/* Each fails with TRK_USAGE and words how `saved` differs: "was made with ...". */
trk_status tracks_header_same_method(const tracks_header *saved, const tracks_header *wanted, trk_error *error);
trk_status tracks_header_same_inputs(const tracks_header *saved, const tracks_header *wanted, trk_error *error);
trk_status tracks_header_same_job(const tracks_header *saved, const tracks_header *wanted, trk_error *error);
