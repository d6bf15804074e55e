/* hdf5io/events/verify_clusters.c: finds on the host the damage for which the device marks an event. */
#include "gpu/coding/decode_event.h"
#include "hdf5io/events/reader_state.h"

trk_status events_verify_clusters(events_reader *reader, uint64_t event, trk_error *error)
{
    const events_index *index = &reader->index;
    const uint64_t first = index->packed_offset[event];
    const uint32_t size = (uint32_t)(index->packed_offset[event + 1] - first);
    const uint32_t count = (uint32_t)(index->offset[event + 1] - index->offset[event]);
    uint32_t *words = malloc(((size_t)size + 1) * sizeof *words);
    trk_cluster *clusters = malloc(((size_t)count + 1) * sizeof *clusters);
    trk_status status = words && clusters ? events_read_rows(reader, TRK_INPUT_PACKED, first, size, words, error)
                                          : trk_fail(error, "out of memory");
    if (status == TRK_OK)
        status = events_check_unchanged(reader, error);
    if (status == TRK_OK)
        status = decode_event(&(coded_event){words, size, count}, index->frames, index->frame_count, clusters, error);
    free(words);
    free(clusters);
    return status;
}

void events_explain_clusters(events_reader *reader, uint64_t event, trk_event_status status, trk_error *error)
{
    if (status != TRK_EVENT_DAMAGED || events_verify_clusters(reader, event, error) == TRK_OK)
        trk_error_set(error, "%s", trk_event_status_meaning(status));
}
