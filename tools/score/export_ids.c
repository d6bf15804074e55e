#include "tools/score/export_ids.h"

#include <stdlib.h>

/* Tracks from the same events' cells pass every other check, but their hits number other measurements. A hit has 0 for
 * what a strip does not measure. */
static bool has_these_hits(const float *local, uint64_t count, const trk_results *event)
{
    for (size_t i = 0; i < 2 * event->rows[TRK_TABLE_hits]; i++) {
        const uint64_t row = event->hits_measurement[i / 2];
        if (row >= count || (event->hits_local[i] != 0 && event->hits_local[i] != local[2 * row + i % 2]))
            return false;
    }
    return true;
}

trk_status measurement_ids_read(const paired_event *event, uint64_t **ids, trk_error *error)
{
    *ids = NULL;
    if (!event->events || !events_get_index(event->events)->has_ids || event->results->rows[TRK_TABLE_hits] == 0)
        return TRK_OK;
    const uint64_t *offset = &events_get_index(event->events)->offset[event->entry], count = offset[1] - offset[0];
    TRK_TRY(events_read_ids(event->events, event->entry, ids, error));
    float *local = calloc(2 * count + 1, sizeof *local);
    trk_status status = local ? events_read_rows(event->events, TRK_INPUT_local, offset[0], count, local, error)
                              : trk_fail(error, "out of memory");
    if (local && status == TRK_OK && !has_these_hits(local, count, event->results))
        status = trk_fail(error, "its hits are not the measurements of %s", event->events_path);
    free(local);
    return status;
}
