/* hdf5io/events/file.h: the events file. Every message names the file. One thread makes all calls, except where
 * said. */
#pragma once

#include "hdf5io/h5/sources.h"
#include "model/detector.h"
#include "model/events.h"
#include "model/truth.h"

#include <mpi.h>

#define EVENTS_FORMAT "trkmpi-events"
enum { EVENTS_FORMAT_VERSION = 1, EVENTS_PACKED_VERSION = 2, EVENTS_CLUSTERS_VERSION = 3, EVENTS_MAX_COUNT = 1 << 28 };

/* Reading involves no other rank: each opens the file for itself and reads its own slices. */
typedef struct events_reader events_reader;

typedef struct {
    uint64_t count;
    const uint64_t *id;            /* count */
    const uint64_t *offset;        /* count + 1, checked: into the cells, or into the measurements if `clustered` */
    const uint64_t *packed_offset; /* likewise, into the words of packed cells or clusters; NULL in a plain file */
    const trk_frame *frames;       /* checked; NULL unless the file holds packed clusters */
    uint32_t frame_count;
    uint64_t frame_bytes; /* in the file */
    bool lacks_loopers;   /* it was packed with --drop-loopers, or unpacked from such a file */
    bool clustered, has_truth;
    bool has_ids;     /* /measurements/id */
    unsigned columns; /* the set of input columns that the file has */
} events_index;

trk_status events_open(const char *path, events_reader **reader, trk_error *error);
void events_close(events_reader *reader);
const events_index *events_get_index(const events_reader *reader);

/* The result has passed trk_detector_check. */
trk_status events_read_detector(events_reader *reader, trk_detector *detector, trk_error *error);

/* Refuses a detector that can be read but cannot be meant, or that has objects which are not read. */
trk_status events_vet_detector(const events_reader *reader, const trk_detector *detector, trk_error *error);

/* Opens the file for its detector alone. After a failure there is nothing to free. */
trk_status events_detector_of(const char *path, bool vetted, trk_detector *detector, trk_error *error);

/* Tells these events from others, whatever their detector, types and storage: of the index and a sample of the rows. */
uint64_t events_checksum(events_reader *reader);

/* Of the files that hold the rows. */
h5_age events_age(const events_reader *reader);

/* Fails if rows that would be read were never written. */
trk_status events_check_written(const events_reader *reader, trk_error *error);

/* The size of the buffer that events_read needs for these events. */
size_t events_buffer_bytes(const events_reader *reader, uint64_t first, uint32_t count);

/* The bytes that are read for them, which are fewer if they are packed. */
size_t events_stored_bytes(const events_reader *reader, uint64_t first, uint32_t count);

/* True if hdf5io/h5/direct.h reads all the rows. Then any number of threads may call events_read and events_read_rows
 * at once, without h5_lock. */
bool events_are_direct(const events_reader *reader);

/* `events` points into `buffer` and the index, and is plain even if the cells are packed. A value that its column's
 * native type cannot hold, such as a negative channel, becomes that type's largest, so that the event is marked as bad
 * and never misread. Packed clusters are refused: only the engine makes measurements of them. */
trk_status events_read(events_reader *reader, uint64_t first, uint32_t count, void *buffer, trk_events *events,
                       trk_error *error);

/* These events, for the engine to fetch from the source. */
trk_events events_stored(const events_reader *reader, uint64_t first, uint32_t count, trk_row_source source);

/* The first decodes an event's packed clusters, and fails if they are damaged or lie outside this detector's modules.
 * The second words the status that the engine gave them. Neither names the event. */
trk_status events_verify_clusters(events_reader *reader, const trk_detector *detector, uint64_t event,
                                  trk_error *error);
void events_explain_clusters(events_reader *reader, uint64_t event, trk_event_status status, trk_error *error);

/* Part of one column as the file has it, packed or not, for a trk_row_source. It is sound only if
 * events_check_unchanged passes afterwards. */
trk_status events_read_rows(events_reader *reader, int column, uint64_t first_row, uint64_t rows, void *to,
                            trk_error *error);
trk_status events_check_unchanged(const events_reader *reader, trk_error *error);

/* The user's own ids of an event's measurements, in their order, if the index `has_ids`. The caller frees them, also
 * after a failure. Nothing else looks at that dataset. */
trk_status events_read_ids(events_reader *reader, uint64_t event, uint64_t **ids, trk_error *error);

/* Reconstruction never calls these, and opening the file does not touch /truth. */
trk_status events_open_truth(events_reader *reader, trk_error *error);
trk_status events_read_truth(events_reader *reader, uint64_t event, trk_truth *truth, trk_error *error);

/* Writing is collective: every rank makes every call, and all get the same status and message. The file takes its name
 * only in events_finish. */
typedef struct events_writer events_writer;

typedef struct {
    bool clustered, has_truth;
    bool has_ids;             /* the user's own: trk_events has them for measurements, and the true hits for cells */
    bool force;               /* replace an existing file */
    uint64_t expected_events; /* of all ranks together; sizes the chunks, so give it for any large file */
} events_layout;

trk_status events_create(MPI_Comm ranks, const char *path, const trk_detector *detector, events_layout layout,
                         events_writer **writer, trk_error *error);

/* Appends each rank's events, which may be none, in the order of the ranks. `ids` and `truth` have one entry an event.
 * The first rows that come decide which optional columns the file has, and all later ones must have the same. */
trk_status events_append(events_writer *writer, const trk_events *events, const uint64_t *ids, const trk_truth *truth,
                         trk_error *error);

/* For a single rank to add groups of its own. */
hid_t events_file_of(const events_writer *writer);

/* Both free the writer. Abandoning removes what was written. */
trk_status events_finish(events_writer *writer, trk_error *error);
void events_abandon(events_writer *writer);
