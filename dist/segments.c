#include "dist/segments.h"

#include "dist/ranks.h"
#include "dist/stop.h"
#include "hdf5io/h5/lock.h"
#include "hdf5io/tracks/join.h"

#include <stdlib.h>

static tracks_run describe_run(const job_output *output)
{
    tracks_run run = {ranks_seconds(), (uint64_t)ranks_count(output->parts.draft.ranks), output->first_rank.host,
                      output->first_rank.device};
    ranks_broadcast(output->parts.draft.ranks, 0, &run.seconds, sizeof run.seconds);
    return run;
}

trk_status segments_begin(job_output *output, uint64_t expected_events, uint64_t expected_cost, trk_error *error)
{
    uint64_t expected_rows[TRK_TABLE_COUNT] = {[TRK_TABLE_events] = expected_events};
    for (trk_table table = TRK_TABLE_events + 1; table < TRK_TABLE_COUNT; table++)
        expected_rows[table] = expected_cost / trk_result_tables[table].cells_a_row;
    output->events = 0;
    output->opened_seconds = ranks_seconds();
    h5_lock();
    const trk_status status =
        tracks_create(output->parts.draft.ranks, output->parts.draft.file.text, &output->inputs->header,
                      &output->storage, expected_rows, &output->writer, error);
    h5_unlock();
    TRK_TRY(trk_error_in(output->parts.draft.output, status, error));
    if (!output->packed || !tracks_can_share_disk(output->writer))
        return TRK_OK;
    return packed_output_start(output->packed, output->parts.draft.ranks, error);
}

trk_status segments_append(job_output *output, const tracks_batch *batches, int count, uint64_t events,
                           trk_error *error)
{
    output->events += events;
    const trk_status status = tracks_append(output->writer, batches, count, error);
    return trk_error_in(output->parts.draft.output, ranks_agree(output->parts.draft.ranks, status, error), error);
}

static trk_status finish_file(job_output *output, bool complete, trk_error *error)
{
    const tracks_run run = describe_run(output);
    h5_lock();
    const trk_status status = tracks_finish(output->writer, complete, &run, error);
    h5_unlock();
    output->writer = NULL;
    return trk_error_in(output->parts.draft.output, status, error);
}

trk_status segments_checkpoint(job_output *output, trk_error *error)
{
    TRK_TRY(finish_file(output, false, error));
    return parts_keep(&output->parts, output->events, error);
}

static trk_status join_segments(job_output *output, trk_error *error)
{
    const parts_folder *folder = &output->parts;
    const size_t count = folder->saved.segments;
    draft_path *paths = ranks_allocate(folder->draft.ranks, count, sizeof *paths, error);
    tracks_part *parts = ranks_allocate(folder->draft.ranks, count, sizeof *parts, error);
    trk_status status = TRK_FAILED;
    if (paths && parts && parts_list(folder, paths, error) == TRK_OK) {
        for (size_t i = 0; i < count; i++)
            parts[i].path = paths[i].text;
        const tracks_joining joining = {parts,
                                        count,
                                        &output->inputs->header,
                                        output->storage,
                                        describe_run(output),
                                        stop_is_wanted,
                                        PARTS_DAMAGE_ADVICE};
        status = output->packed ? packed_output_complete(output->packed, &output->parts, paths, error)
                                : tracks_join(&joining, &folder->draft, error);
    }
    free(paths);
    free(parts);
    return status;
}

trk_status segments_publish(job_output *output, trk_error *error)
{
    if (output->parts.saved.segments == 0 && !output->packed) {
        TRK_TRY(finish_file(output, true, error));
    } else {
        if (output->writer)
            TRK_TRY(segments_checkpoint(output, error));
        const double start = ranks_seconds();
        TRK_TRY(join_segments(output, error));
        output->join_seconds = ranks_seconds() - start;
    }
    return parts_publish(&output->parts, error);
}

void segments_close(job_output *output)
{
    if (output->writer)
        tracks_abandon(output->writer);
    output->writer = NULL;
    parts_close(&output->parts);
}
