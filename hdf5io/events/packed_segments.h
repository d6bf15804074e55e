/* hdf5io/events/packed_segments.h: takes the words of packed clusters from a job's segments, which are tracks files,
 * into the packed file. For one process. Messages name the file. */
#pragma once

#include "hdf5io/h5/transfer.h"

typedef struct {
    const char *const *paths;
    uint64_t count, events;
    const char *output, *if_damaged; /* its name; the advice for a segment that fails its checks */
    h5_transfer_list words;          /* out, as is the next */
    h5_checksum *sums;               /* of each segment's words, as it records them */
} packed_segments;

/* Writes the offsets of clusters and of words, makes room for the words, and lists the transfers that fill it. */
trk_status packed_segments_lay_out(packed_segments *segments, hid_t file, trk_error *error);

/* `found` has a checksum for each of those transfers. */
trk_status packed_segments_verify(const packed_segments *segments, const h5_checksum *found, trk_error *error);

void packed_segments_free(packed_segments *segments);
