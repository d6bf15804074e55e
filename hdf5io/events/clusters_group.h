/* hdf5io/events/clusters_group.h: what a file of packed clusters has beside its words; docs/clusters.md describes it.
 * One process makes these calls, and puts the file's name before a message. */
#pragma once

#include "hdf5io/events/file.h"

/* How the file was made. */
typedef struct {
    const char *configuration, *last_stage;
    const char *detector; /* the file that --detector named, or NULL */
    uint64_t job;         /* a checksum, by which --resume knows its own output */
    bool drops_loopers;
} clusters_origin;

trk_status clusters_group_write(hid_t file, const trk_frame *frames, uint32_t frame_count,
                                const clusters_origin *origin, trk_error *error);

/* Writes the ids or one of the offsets, with a checksum. */
trk_status clusters_group_write_index(hid_t file, const char *path, const uint64_t *values, uint64_t count,
                                      trk_error *error);

/* Adds the frames to the index, which then owns them, and verifies the checksums of both. */
trk_status clusters_group_read(hid_t file, events_index *index, trk_error *error);

/* False unless it is a file of packed clusters. `job` is 0 if it records none. */
bool clusters_group_read_job(hid_t file, uint64_t *job);
