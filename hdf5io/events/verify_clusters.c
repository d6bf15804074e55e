/* hdf5io/events/verify_clusters.c: finds on the host the faults for which the device marks packed clusters. */
#include "gpu/coding/decode_event.h"
#include "hdf5io/events/reader_state.h"

/* An edited detector may have fewer cells than the one that they were packed in. */
static trk_status check_places(const trk_detector *detector, const trk_cluster *clusters, uint32_t count,
                               trk_error *error)
{
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t module = clusters[i].module;
        if (module >= detector->module_count)
            return trk_fail(error, "cluster %u names module %u, but the detector has %u", i, module,
                            detector->module_count);
        for (int axis = 0; axis < 2; axis++) {
            const uint32_t channel = clusters[i].position[axis] / CLUSTER_STEPS;
            const uint32_t channels = trk_module_channels(&detector->modules[module], axis);
            if (channel >= channels)
                return trk_fail(error,
                                "cluster %u lies in channel%d %u, but module %u has %u channels; see its size and "
                                "pitch in /detector/modules",
                                i, axis, channel, module, channels);
        }
    }
    return TRK_OK;
}

trk_status events_verify_clusters(events_reader *reader, const trk_detector *detector, uint64_t event, trk_error *error)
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
    if (status == TRK_OK)
        status = check_places(detector, clusters, count, error);
    free(words);
    free(clusters);
    return status;
}

void events_explain_clusters(events_reader *reader, uint64_t event, trk_event_status status, trk_error *error)
{
    trk_detector detector = {0};
    if (events_read_detector(reader, &detector, error) != TRK_OK ||
        events_verify_clusters(reader, &detector, event, error) == TRK_OK)
        trk_error_set(error, "%s", trk_event_status_meaning(status));
    trk_detector_free(&detector);
}
