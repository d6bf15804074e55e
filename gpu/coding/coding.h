/* gpu/coding/coding.h: what the coder and the decoder of a batch's clusters share. */
#pragma once

#include "gpu/batch.h"
#include "model/clusters.h"

/* Sorts those without a claim, or all if `claims` is NULL. Returns where each module of each event begins. */
const uint32_t *sort_by_module(const trk_batch *batch, const trk_cluster *clusters, trk_count count,
                               const uint32_t *event_offset, const uint32_t *claims, trk_cluster *sorted);
