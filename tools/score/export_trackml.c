#include "tools/score/export.h"
#include "tools/score/match.h"
#include "tools/score/text_file.h"

#include <inttypes.h>

static trk_status write_event(void *stream, const paired_event *event, trk_error *error)
{
    event_match match;
    const trk_status status = match_event(event->detector, event->results, event->truth, &match, error);
    for (uint32_t h = 0; status == TRK_OK && h < event->truth->hit_count; h++) {
        const uint32_t id = event->truth->hits[h].id, track = match.owner[h];
        fprintf(stream, "%" PRIu64 ",%u,%u\n", event->id, id ? id : h + 1, track == TRK_NONE ? 0 : track + 1);
    }
    match_free(&match);
    return status;
}

trk_status export_trackml(const pairing *files, const char *path, bool force, trk_error *error)
{
    text_file file;
    TRK_TRY(text_file_create(path, force, &file, error));
    fputs("event_id,hit_id,track_id\n", file.stream);
    return text_file_close(&file, pairing_visit(files, write_event, file.stream, error), error);
}
