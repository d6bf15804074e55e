/* hdf5io/tracks/header.h: what a tracks file says of the job that made it. This decides whether a run may be resumed
 * and whether files may be merged. */
#pragma once

#include "hdf5io/h5/records.h"
#include "hdf5io/tracks/reference.h"
#include "model/results.h"

#include <mpi.h>

/* Tells inputs apart without reading their cells. The path is no part of it, so that files may move. */
typedef struct {
    uint64_t bytes;
    uint64_t modified; /* seconds since 1970 */
    uint64_t checksum; /* of the detector and the event index */
} tracks_fingerprint;

typedef struct {
    uint64_t events;
    tracks_fingerprint fingerprint;
    uint64_t events_checksum; /* without the detector; 0 in a file of version 0.1.0, like the age */
    h5_age age;               /* of all the files that hold its rows, and the given tracks */
    float beam_position[3];
} tracks_input;

/* Owns its arrays and strings, which come from malloc. Zeroed, it is empty. */
typedef struct {
    char *version, *configuration, *last_stage;
    char *detector, *given; /* the files that --detector named, and that the tracks were given in; or NULL */
    bool was_seeded;        /* those were seeds */
    uint64_t requests;      /* TRK_WRITE_ flags */
    bool lacks_tally, lacks_column[TRK_RESULT_COLUMN_COUNT]; /* as a file of an older version does */
    uint64_t range[2];          /* the job's events, counted through all the inputs: the first, and one past the last */
    uint64_t job_range[2];      /* the same, before --part divided it */
    uint64_t geometry_checksum; /* of the modules' ids, places and shapes */
    trk_reference reference;
    uint64_t module_count, input_count;
    uint64_t *geometry_id;
    char **paths;
    tracks_input *inputs;
} tracks_header;

/* Adds zeroed inputs at the end. */
trk_status tracks_header_grow(tracks_header *header, uint64_t inputs, trk_error *error);
/* Whether two inputs declare their beam spots at one place. */
bool tracks_header_same_beam(const tracks_header *header, uint64_t input, uint64_t other);

void tracks_header_free(tracks_header *header);

/* The events of the inputs before this one; of all of them, if it is past the last. */
uint64_t tracks_header_events_before(const tracks_header *header, uint64_t input);

/* Collective; all ranks give the same header and get the same status. */
trk_status tracks_header_write(MPI_Comm ranks, hid_t file, const tracks_header *header, trk_error *error);

/* How far a file has got. */
typedef struct {
    uint64_t events;
    uint64_t first_event; /* counted through all the inputs */
    bool complete;
} tracks_extent;

/* The message names the file. The caller frees the header, also after a failure. */
trk_status tracks_header_read(const char *path, tracks_header *header, tracks_extent *extent, trk_error *error);

/* Fails unless it is a tracks file. One without that attribute, as another program's is, counts as complete. */
trk_status tracks_read_complete(hid_t file, uint64_t *complete, trk_error *error);

/* For readers of tracks, which another program may have written without most of the header. The first fails for a run
 * that is unfinished or, with `needs_tracks`, lacks their fit or their hits. The others give 0 or NULL for what the
 * file lacks; strings come from malloc. */
trk_status tracks_check_finished(hid_t file, bool needs_tracks, trk_error *error);
trk_status tracks_read_requests(hid_t file, uint64_t *requests, trk_error *error);
trk_status tracks_read_configuration(hid_t file, char **configuration, trk_error *error);
trk_status tracks_read_detector_file(hid_t file, char **path, trk_error *error);

/* Another program's tracks may be bare lists of hits, without parameters. */
bool tracks_are_hit_lists(hid_t file);
trk_status tracks_count(hid_t file, uint64_t *tracks, trk_error *error);

/* In a file of version 0.1.0, a dataset with the name of a newer column is the user's own, and does not count. */
bool tracks_has_dataset(hid_t file, const char *path);

/* The layout of /inputs, but for the paths. */
record_layout tracks_input_layout(void);

/* Each fails with TRK_USAGE and words how `saved` differs: "was made with ...". */
trk_status tracks_header_same_method(const tracks_header *saved, const tracks_header *wanted, trk_error *error);
trk_status tracks_header_same_job(const tracks_header *saved, const tracks_header *wanted, trk_error *error);
