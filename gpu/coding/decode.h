/* gpu/coding/decode.h: turns the batch's packed clusters into the columns of ready measurements. */
#pragma once

#include "gpu/batch.h"
#include "gpu/clustering/cloud.h"
#include "gpu/coding/event.h"
#include "gpu/runtime/launch.h"

typedef struct {
    trk_geometry geometry;
    batch_input input; /* its columns are out */
    uint32_t frame_count;
    symbol_table *tables;  /* [event][context] */
    uint32_t *checksums;   /* by event; zeroed */
    trk_cluster *clusters; /* out, as are the next */
    uint32_t *faults;
} decode_args;

typedef decode_args verify_words_args, open_table_args, decode_strand_args, verify_clusters_args, vet_cluster_args,
    expand_cluster_args;

TRK_INLINE coded_event event_in_batch(const batch_input *in, uint32_t event)
{
    const coded_event coded = {in->packed + in->packed_offset[event],
                               in->packed_offset[event + 1] - in->packed_offset[event],
                               in->offset[event + 1] - in->offset[event]};
    return coded;
}

TRK_KERNEL void verify_words(const decode_args *a, uint32_t event)
{
    const coded_event coded = event_in_batch(&a->input, event);
    if (!event_is_sound(&coded) && TRK_LANE == 0)
        a->faults[event] = TRK_EVENT_DAMAGED;
}
TRK_EACH_GROUP(verify_words, SHAPE_EVENT)

TRK_KERNEL void open_table(const decode_args *a, uint32_t index)
{
    const coded_event coded = event_in_batch(&a->input, index / CLUSTER_CONTEXTS);
    if (a->faults[index / CLUSTER_CONTEXTS] == TRK_NONE)
        read_table(&coded, index % CLUSTER_CONTEXTS, &a->tables[index]);
}
TRK_EACH(open_table, SHAPE_STRAND)

TRK_KERNEL void decode_strand(const decode_args *a, uint32_t slot)
{
    const batch_input *in = &a->input;
    const uint32_t event = owner_of_piece(in->offset, in->events, STRAND_CLUSTERS, slot);
    const uint32_t strand = slot - first_piece(in->offset, event, STRAND_CLUSTERS);
    const coded_event coded = event_in_batch(in, event);
    if (strand < CLUSTER_STRANDS(coded.clusters) && a->faults[event] == TRK_NONE)
        atomic_add(&a->checksums[event], read_strand(&coded, a->tables + (size_t)event * CLUSTER_CONTEXTS, in->frames,
                                                     a->frame_count, strand, a->clusters + in->offset[event]));
}
TRK_EACH(decode_strand, SHAPE_STRAND)

TRK_KERNEL void verify_clusters(const decode_args *a, uint32_t event)
{
    if (a->faults[event] == TRK_NONE &&
        a->checksums[event] != event_in_batch(&a->input, event).words[CLUSTERS_CHECKSUM])
        a->faults[event] = TRK_EVENT_DAMAGED;
}
TRK_EACH(verify_clusters, SHAPE_LIGHT)

/* A good cluster stands in for a bad one, so that the status names the first fault. Spread out, they sort quickly. */
TRK_KERNEL void vet_cluster(const decode_args *a, uint32_t i)
{
    uint32_t *status = &a->faults[owner_of(a->input.offset, a->input.events, i)];
    const trk_cluster stand_in = {
        i % a->geometry.sensor_count, {CLUSTER_STEPS / 2, CLUSTER_STEPS / 2}, 0, 0, {0, 0}, 0};
    trk_cluster *c = &a->clusters[i];
    if (*status == TRK_EVENT_DAMAGED) {
        *c = stand_in;
        return;
    }
    const uint16_t *channels = c->module < a->geometry.sensor_count ? a->geometry.conditions[c->module].channels : NULL;
    if (channels && c->position[0] / CLUSTER_STEPS < channels[0] && c->position[1] / CLUSTER_STEPS < channels[1])
        return;
    atomic_min(status, channels ? TRK_EVENT_BAD_CHANNEL : TRK_EVENT_BAD_MODULE);
    *c = stand_in;
}
TRK_EACH(vet_cluster, SHAPE_LIGHT)

TRK_KERNEL void expand_cluster(const decode_args *a, uint32_t i)
{
    const batch_input *out = &a->input;
    const trk_cluster c = a->clusters[i];
    const trk_sensor *sensor = &a->geometry.sensors[c.module];
    const float point = point_variance(&a->geometry, c.module, (float)c.position[1] * (1.f / CLUSTER_STEPS));
    out->module[i] = c.module;
    out->charge[i] = charge_value(c.charge);
    out->peak[i] = charge_value(c.peak);
    out->flags[i] = (uint8_t)c.flags;
    TRK_UNROLL
    for (int k = 0; k < 2; k++) {
        const float cells = (float)c.position[k] * (1.f / CLUSTER_STEPS);
        const size_t place = 2 * (size_t)i + k;
        out->local[place] =
            sensor->measures[k] ? fmaf(cells, sensor->pitch[k], sensor->corner[k]) + sensor->shift[k] : 0;
        out->variance[place] = position_variance(&a->geometry, c.module, k, point,
                                                 saddle_at(c.flags >> CLUSTER_SADDLE_SHIFT), c.flags >> k & 1);
        out->width[place] = width_value(c.width[k]);
    }
}
TRK_EACH(expand_cluster, SHAPE_LIGHT)
