#include "app/clusters_summary.h"

#include <inttypes.h>
#include <stdio.h>

double clusters_bits_each(const events_index *index)
{
    const uint64_t clusters = index->offset[index->count], index_bytes = (3 * index->count + 2) * sizeof(uint64_t);
    const uint64_t bytes = index->packed_offset[index->count] * sizeof(uint32_t) + index->frame_bytes + index_bytes;
    return clusters > 0 ? 8 * (double)bytes / (double)clusters : 0;
}

void clusters_print_losses(const events_index *index, const char *prefix)
{
    if (index->lacks_loopers)
        printf("%sthe clusters of loopers' later legs and of tracks below 50 MeV were dropped, by --drop-loopers\n",
               prefix);
    uint64_t bad = 0, first = 0;
    for (uint64_t event = 0; index->frames && event < index->count; event++)
        if (index->packed_offset[event + 1] == index->packed_offset[event] && bad++ == 0)
            first = index->id[event];
    if (bad > 0)
        printf("%s%" PRIu64 " bad event%s packed without clusters, by --keep-going; the first is event %" PRIu64 "\n",
               prefix, bad, bad == 1 ? " was" : "s were", first);
}
