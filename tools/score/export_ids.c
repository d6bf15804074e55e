#include "tools/score/export_ids.h"

#include <inttypes.h>
#include <stdlib.h>

trk_status measurement_ids_lack_truth(const pairing *files, bool *lack, trk_error *error)
{
    *lack = false;
    if (files->events_count == 0)
        return TRK_OK;
    events_reader *events;
    TRK_TRY(events_open(files->events_paths[0], &events, error));
    *lack = events_get_index(events)->has_ids && !events_get_index(events)->has_truth;
    events_close(events);
    return TRK_OK;
}

static const char *path_of_input(const measurement_ids *own)
{
    return own->files->events_paths[own->files->events_count > 1 ? own->input : 0];
}

static trk_status open_input(measurement_ids *own, uint64_t input, trk_error *error)
{
    const pairing *files = own->files;
    if (!own->tracks)
        TRK_TRY(tracks_reader_open(files->tracks_path, 0, &own->tracks, error));
    const uint64_t inputs = tracks_reader_index(own->tracks)->input_count;
    if (files->events_count > 1 && (uint64_t)files->events_count != inputs)
        return trk_misuse(error, "it was made from %" PRIu64 " input(s), not %d", inputs, files->events_count);
    events_close(own->events);
    own->input = input;
    own->next_row = 0;
    return events_open(path_of_input(own), &own->events, error);
}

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

static trk_status read_entry(measurement_ids *own, uint64_t entry, const trk_results *event, trk_error *error)
{
    const uint64_t *offset = &events_get_index(own->events)->offset[entry], count = offset[1] - offset[0];
    TRK_TRY(events_read_ids(own->events, entry, &own->ids, error));
    float *local = calloc(2 * count + 1, sizeof *local);
    trk_status status = local ? events_read_rows(own->events, TRK_INPUT_local, offset[0], count, local, error)
                              : trk_fail(error, "out of memory");
    if (local && status == TRK_OK && !has_these_hits(local, count, event))
        status = trk_fail(error, "its hits are not the measurements of %s", path_of_input(own));
    free(local);
    return status;
}

trk_status measurement_ids_read(measurement_ids *own, const paired_event *event, trk_error *error)
{
    free(own->ids);
    own->ids = NULL;
    if (own->files->events_count == 0)
        return TRK_OK;
    if (!own->events || own->input != event->input)
        TRK_TRY(open_input(own, event->input, error));
    const tracks_index *tracks = tracks_reader_index(own->tracks);
    const events_index *events = events_get_index(own->events);
    if (!events->has_ids)
        return TRK_OK;
    while (tracks->input[own->next_row] != event->input)
        own->next_row++;
    const uint64_t row = own->next_row++, entry = tracks->entry[row];
    if (entry >= events->count || events->id[entry] != tracks->id[row])
        return trk_fail(error, "it is not the event in row %" PRIu64 " of %s", entry, path_of_input(own));
    return event->results->rows[TRK_TABLE_hits] > 0 ? read_entry(own, entry, event->results, error) : TRK_OK;
}

void measurement_ids_free(measurement_ids *own)
{
    free(own->ids);
    events_close(own->events);
    if (own->tracks)
        tracks_reader_close(own->tracks);
}
