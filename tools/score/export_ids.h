/* tools/score/export_ids.h: finds the user's own ids of the measurements that tracks have. */
#pragma once

#include "tools/score/pairing.h"

/* Every hit's `measurement` is then a row of `*ids`, which is NULL if the events have none. Free it in any case. */
trk_status measurement_ids_read(const paired_event *event, uint64_t **ids, trk_error *error);
