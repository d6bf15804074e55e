/* gpu/coding/decode_event.h: the decoder of packed clusters for the host, which needs no engine. */
#pragma once

#include "gpu/coding/event.h"

#include <stdlib.h>

static inline int compare_clusters(const void *left, const void *right)
{
    uint64_t a[KEY_WORDS], b[KEY_WORDS];
    key_of_cluster(left, a);
    key_of_cluster(right, b);
    const int word = a[0] == b[0];
    return (a[word] > b[word]) - (a[word] < b[word]);
}

/* Gives the event's clusters sorted by module, v and u. The frames have passed trk_frames_check. */
static inline trk_status decode_event(const coded_event *event, const trk_frame *frames, uint32_t frame_count,
                                      trk_cluster *clusters, trk_error *error)
{
    if (event->size == 0)
        return trk_fail(error, "it has no clusters, because it was bad when the file was packed");
    if (!event_is_sound(event))
        return trk_fail(error, "its packed clusters are damaged: their words do not match their checksum");
    symbol_table tables[CLUSTER_CONTEXTS];
    for (uint32_t context = 0; context < CLUSTER_CONTEXTS; context++)
        read_table(event, context, &tables[context]);
    uint32_t checksum = 0;
    for (uint32_t strand = 0; strand < CLUSTER_STRANDS(event->clusters); strand++)
        checksum += read_strand(event, tables, frames, frame_count, strand, clusters);
    if (checksum != event->words[CLUSTERS_CHECKSUM])
        return trk_fail(error, "its packed clusters are damaged: with the file's frames, they do not decode to those "
                               "that were packed");
    if (event->clusters > 0)
        qsort(clusters, event->clusters, sizeof *clusters, compare_clusters);
    return TRK_OK;
}
