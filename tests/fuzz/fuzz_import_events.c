/* Any text, as every file of an event at once, is refused or gives rows that the pipeline's own check passes. Columns
 * go by name, so one table can serve as all the files. */
#include "model/events.h"
#include "tests/fuzz/scratch_file.h"
#include "tests/fuzz/toy_geometry.h"
#include "tools/import/acts.h"
#include "tools/import/trackml.h"

#include <stdlib.h>

static void check_rows(const imported_event *event)
{
    for (uint32_t i = 0; i < event->row_count; i++) {
        trk_events row = {.count = 1, .clustered = event->clustered, .offset = (const uint64_t[]){0, 1}};
        if (event->clustered) {
            row.module = &event->measurements[i].module;
            row.local = event->measurements[i].local;
            row.variance = event->measurements[i].variance;
        } else {
            row.module = &event->cells[i].module;
            row.channel0 = &event->cells[i].channel0;
            row.channel1 = &event->cells[i].channel1;
            row.activation = &event->cells[i].activation;
        }
        trk_error error;
        if (trk_event_check(&event->geometry->detector, &row, 0, &error) != TRK_EVENT_GOOD)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    event_files files = {.path = {scratch_file(data, size)}};
    for (int kind = 1; kind < FILE_KIND_COUNT; kind++)
        files.path[kind] = files.path[0];
    geometry g = toy_geometry();
    for (int way = 0; way < 4; way++) {
        imported_event event = {.geometry = &g, .clustered = way % 2};
        trk_error error;
        if ((way < 2 ? trackml_read_event : acts_read_event)(&files, &event, &error) == TRK_OK) {
            event_sort(&event);
            check_rows(&event);
        }
        event_free(&event);
    }
    geometry_free(&g);
    return 0;
}
