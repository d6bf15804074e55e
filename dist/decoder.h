/* dist/decoder.h: an engine that only makes measurements of one file's packed clusters, for `trkmpi unpack`. */
#pragma once

#include "dist/pack.h"
#include "hdf5io/events/file.h"

/* Zeroed, it counts as closed. */
typedef struct {
    const pack_options *options;
    events_reader *reader;
    trk_engine *engine;
    trk_results results;
    uint64_t *offset;
    uint64_t marked_events;
} cluster_decoder;

/* Collective; all ranks get the same status. The caller closes it, also after a failure. */
trk_status decoder_open(MPI_Comm ranks, const pack_options *options, events_reader *reader, cluster_decoder *decoder,
                        trk_error *error);
void decoder_close(cluster_decoder *decoder);

/* `events` holds until the next call, and its offsets start at 0. A bad event is a failure that names it, unless the
 * options keep going: then it gets one measurement that names no module, so that it stays bad. */
trk_status decoder_read(cluster_decoder *decoder, uint64_t first, uint32_t count, trk_events *events, trk_error *error);
