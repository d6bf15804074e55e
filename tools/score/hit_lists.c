#include "tools/score/hit_lists.h"

#include "hdf5io/tracks/given_reader.h"

#include <stdlib.h>
#include <string.h>

static trk_status count_events(const char *path, uint64_t *count, trk_error *error)
{
    events_reader *reader;
    TRK_TRY(events_open(path, &reader, error));
    *count = events_get_index(reader)->count;
    events_close(reader);
    return TRK_OK;
}

trk_status hit_lists_find_events(const pairing *files, tracks_index *index, trk_error *error)
{
    index->input = calloc(index->event_count + 1, sizeof *index->input);
    index->entry = calloc(index->event_count + 1, sizeof *index->entry);
    if (!index->input || !index->entry)
        return trk_fail(error, "%s: out of memory for the list of events", files->tracks_path);
    index->input_count = files->events_count > 0 ? (uint64_t)files->events_count : 1;
    given_reader *given;
    TRK_TRY(given_open(files->tracks_path, &given, error));
    uint64_t input = files->events_count > 1 ? given_get_origin(given)->first_input : 0;
    uint64_t entry = given_get_origin(given)->first_entry;
    given_close(given);
    for (uint64_t row = 0, count = UINT64_MAX; row < index->event_count; input++, entry = 0) {
        if (input >= index->input_count)
            return trk_fail(error, "%s has events that %s%s lacks; give every events file, in their order",
                            files->tracks_path, files->events_paths[0],
                            files->events_count > 1 ? " with the others" : "");
        if (files->events_count > 0)
            TRK_TRY(count_events(files->events_paths[input], &count, error));
        for (; row < index->event_count && entry < count; row++) {
            index->input[row] = input;
            index->entry[row] = entry++;
        }
    }
    return TRK_OK;
}

static trk_status copy_places(const trk_events *event, trk_results *tracks, trk_error *error)
{
    const size_t measurements = event->offset[1] - event->offset[0];
    for (size_t hit = 0; hit < tracks->rows[TRK_TABLE_hits]; hit++) {
        const size_t row = tracks->hits_measurement[hit];
        if (row >= measurements)
            return trk_fail(error, "/hits/measurement names row %zu, but the event has %zu", row, measurements);
        tracks->hits_module[hit] = event->module[row];
        memcpy(&tracks->hits_local[2 * hit], &event->local[2 * row], 2 * sizeof *event->local);
    }
    return TRK_OK;
}

trk_status hit_lists_place(events_reader *events, uint64_t entry, trk_results *tracks, trk_error *error)
{
    const events_index *index = events_get_index(events);
    if (!index->clustered || index->packed_offset)
        return trk_fail(error, "the events have no plain measurements to look its hits up in; give /hits/module and "
                               "/hits/local, or run `trkmpi refit` first");
    void *buffer = malloc(events_buffer_bytes(events, entry, 1) + 1);
    if (!buffer)
        return trk_fail(error, "out of memory for its measurements");
    trk_events event;
    trk_status status = events_read(events, entry, 1, buffer, &event, error);
    if (status == TRK_OK)
        status = copy_places(&event, tracks, error);
    free(buffer);
    return status;
}
