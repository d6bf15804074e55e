/* gpu/coding/sort.h: sorts each event's clusters, with a slot for each of its modules. */
#pragma once

#include "gpu/batch.h"
#include "gpu/coding/event.h"
#include "gpu/runtime/group_sort.h"
#include "gpu/runtime/launch.h"

typedef struct {
    uint32_t events, modules;
    const uint32_t *event_offset;
    const trk_cluster *clusters;
    const uint32_t *claims; /* NULL, or it leaves out the clusters that have one */
    uint32_t *slot_offset;  /* zeroed; counts, until they are scanned */
    uint32_t *rank;         /* of each cluster in its slot, by arrival */
    uint64_t *keys;
    trk_cluster *sorted; /* out; may be `clusters` */
} cluster_sort_args;

typedef cluster_sort_args count_clusters_args, scatter_clusters_args, sort_clusters_args;

TRK_INLINE uint32_t *slot_of_cluster(const cluster_sort_args *a, uint32_t i)
{
    return &a->slot_offset[owner_of(a->event_offset, a->events, i) * a->modules + a->clusters[i].module];
}

TRK_KERNEL void count_clusters(const cluster_sort_args *a, uint32_t i)
{
    if (!a->claims || a->claims[i] == TRK_NONE)
        a->rank[i] = atomic_add(slot_of_cluster(a, i), 1);
}
TRK_EACH(count_clusters, SHAPE_LIGHT)

TRK_KERNEL void scatter_clusters(const cluster_sort_args *a, uint32_t i)
{
    if (!a->claims || a->claims[i] == TRK_NONE)
        key_of_cluster(&a->clusters[i], a->keys + (size_t)KEY_WORDS * (*slot_of_cluster(a, i) + a->rank[i]));
}
TRK_EACH(scatter_clusters, SHAPE_LIGHT)

TRK_KERNEL void sort_clusters(const cluster_sort_args *a, uint32_t slot)
{
    const uint32_t begin = a->slot_offset[slot], end = a->slot_offset[slot + 1];
    group_sort_wide(a->keys + (size_t)KEY_WORDS * begin, end - begin, KEY_WORDS);
    FOR_LANES (i, begin, end)
        a->sorted[i] = cluster_of_key(a->keys + (size_t)KEY_WORDS * i);
}
TRK_EACH_GROUP(sort_clusters, SHAPE_MODULE)
