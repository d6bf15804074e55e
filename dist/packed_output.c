#include "dist/packed_output.h"

#include "dist/checksums.h"
#include "dist/ranks.h"
#include "dist/stop.h"
#include "hdf5io/events/carry.h"
#include "hdf5io/events/clusters_group.h"
#include "hdf5io/events/packed_segments.h"
#include "hdf5io/h5/write.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { MOST_THREADS_BESIDE_THE_RUN = 8 };

trk_status packed_output_check_input(const events_index *index, const trk_detector *detector, trk_error *error)
{
    if (index->clustered && !index->packed_offset)
        return trk_misuse(error, "has plain /measurements, but clusters are packed from cells or from packed clusters; "
                                 "use the file as it is");
    for (uint32_t m = 0; m < detector->module_count; m++)
        if (detector->modules[m].cloud_width[0] + detector->modules[m].cloud_width[1] == 0)
            return trk_misuse(error,
                              "module %u is not gas, as its cloud_width is 0, and the shapes of its clusters would be "
                              "lost; `trkmpi pack` without --clusters keeps every cell",
                              m);
    return TRK_OK;
}

/* The inputs that have events in the job; one that has none, if the job has none. Returns how many. */
static size_t list_ranges(const job_inputs *inputs, carried_range *ranges)
{
    size_t count = 0;
    for (int i = inputs_find(inputs, inputs->range[0]); i < inputs->count; i++) {
        const uint64_t start = inputs->starts[i], end = MIN(inputs->range[1], inputs->starts[i + 1]);
        if (count == 0 || start < end)
            ranges[count++] = (carried_range){(uint64_t)i, MAX(inputs->range[0], start) - start, end - start};
    }
    return count;
}

/* Of the input's own detector, whatever stands in for it. */
static trk_status look_at_input(const job_inputs *inputs, int input, uint32_t *detector_checksum, bool *drops_loopers,
                                trk_error *error)
{
    events_reader *reader = NULL;
    TRK_TRY(inputs_open(inputs, input, &reader, error));
    *drops_loopers |= events_get_index(reader)->lacks_loopers;
    trk_detector detector = {0};
    const trk_status status = events_read_detector(reader, &detector, error);
    *detector_checksum = checksum_of_detector(&detector);
    trk_detector_free(&detector);
    events_close(reader);
    return status;
}

static trk_status look_at_inputs(const job_inputs *inputs, const carry_request *kept, bool *drops_loopers,
                                 trk_error *error)
{
    uint32_t first = 0, other = 0;
    for (size_t i = 0; i < kept->count; i++) {
        TRK_TRY(look_at_input(inputs, (int)kept->ranges[i].input, i == 0 ? &first : &other, drops_loopers, error));
        if (i > 0 && other != first)
            return trk_misuse(error, "%s has another detector than %s, and a packed file holds one; pack it by itself",
                              kept->paths[kept->ranges[i].input], kept->paths[kept->ranges[0].input]);
    }
    return TRK_OK;
}

/* The same frames as those in the engine's tables. */
static trk_status write_frames(const job_options *options, const job_inputs *inputs, int input, hid_t file,
                               const clusters_origin *origin, trk_error *error)
{
    trk_detector detector = {0};
    TRK_TRY(inputs_read_conditions(options, inputs, input, &detector, error));
    trk_frame *frames = calloc(detector.module_count, sizeof *frames);
    trk_status status = frames ? trk_frames_make(&detector, frames, error) : trk_fail(error, "out of host memory");
    if (status == TRK_OK)
        status = clusters_group_write(file, frames, detector.module_count, origin, error);
    free(frames);
    trk_detector_free(&detector);
    return trk_error_in(options->output, status, error);
}

static trk_status write_beginning(packed_output *output, const job_options *options, const carry_request *kept,
                                  trk_error *error)
{
    const tracks_header *header = &output->inputs->header;
    clusters_origin origin = {header->configuration, header->last_stage, header->detector, parts_job_checksum(header),
                              options->config.packing.drop_loopers};
    TRK_TRY(look_at_inputs(output->inputs, kept, &origin.drops_loopers, error));
    hid_t file;
    TRK_TRY(trk_error_in(options->output, h5_open_to_write(output->file.text, true, &file, error), error));
    trk_status status = carry_over(kept, file, &output->truth.list, error);
    if (status == TRK_OK)
        status = write_frames(options, output->inputs, (int)kept->ranges->input, file, &origin, error);
    const trk_status closed = h5_close_written(file, status == TRK_OK ? error : &(trk_error){""});
    return status == TRK_OK ? trk_error_in(options->output, closed, error) : status;
}

static trk_status begin_file(packed_output *output, const job_options *options, trk_error *error)
{
    const job_inputs *inputs = output->inputs;
    if (inputs->range[1] - inputs->range[0] > EVENTS_MAX_COUNT)
        return trk_misuse(error, "a packed file holds at most %d events; divide them with --part", EVENTS_MAX_COUNT);
    carried_range *ranges = calloc((size_t)inputs->count, sizeof *ranges);
    if (!ranges)
        return trk_fail(error, "out of host memory");
    const carry_request kept = {inputs->paths, ranges, list_ranges(inputs, ranges), options->output};
    const trk_status status = write_beginning(output, options, &kept, error);
    free(ranges);
    return status;
}

static trk_status share_list(MPI_Comm ranks, h5_transfer_list *list, trk_error *error)
{
    ranks_broadcast(ranks, 0, &list->count, sizeof list->count);
    if (!list->items)
        list->items = calloc(list->count + 1, sizeof *list->items);
    TRK_TRY(ranks_agree(ranks, list->items ? TRK_OK : trk_fail(error, "out of host memory"), error));
    ranks_broadcast(ranks, 0, list->items, list->count * sizeof *list->items);
    return TRK_OK;
}

static h5_transfer_job transfer_job(const packed_output *output, const output_draft *draft, const char *const *sources,
                                    int threads)
{
    return (h5_transfer_job){.sources = sources,
                             .path = output->file.text,
                             .name = draft->output,
                             .rank = ranks_self(draft->ranks),
                             .rank_count = ranks_count(draft->ranks),
                             .threads = threads,
                             .should_stop = stop_is_wanted};
}

trk_status packed_output_open(packed_output *output, const job_options *options, const job_inputs *inputs,
                              output_draft *draft, int threads, trk_error *error)
{
    *output = (packed_output){.inputs = inputs, .file = draft->file};
    draft_renew(draft);
    output->truth = transfer_job(output, draft, inputs->paths, MIN(MAX(threads / 2, 1), MOST_THREADS_BESIDE_THE_RUN));
    const bool writes = ranks_self(draft->ranks) == 0;
    TRK_TRY(ranks_agree(draft->ranks, writes ? begin_file(output, options, error) : TRK_OK, error));
    return share_list(draft->ranks, &output->truth.list, error);
}

static void *copy_truth(void *argument)
{
    packed_output *output = argument;
    output->copied = h5_transfer_run(&output->truth, &output->error);
    return NULL;
}

trk_status packed_output_start(packed_output *output, MPI_Comm ranks, trk_error *error)
{
    const int failure = output->is_copying ? 0 : pthread_create(&output->thread, NULL, copy_truth, output);
    output->is_copying = failure == 0;
    return ranks_agree(ranks, failure ? trk_fail(error, "cannot start a thread: %s", strerror(failure)) : TRK_OK,
                       error);
}

static void wait_for_truth(packed_output *output)
{
    if (output->is_copying)
        pthread_join(output->thread, NULL);
    output->is_copying = false;
}

static trk_status check_inputs_unchanged(const job_inputs *inputs, trk_error *error)
{
    for (int input = 0; input < inputs->count; input++) {
        events_reader *reader = NULL;
        TRK_TRY(inputs_open(inputs, input, &reader, error));
        events_close(reader);
    }
    return TRK_OK;
}

static trk_status add_index(const packed_output *output, const char *name, packed_segments *segments, trk_error *error)
{
    TRK_TRY(check_inputs_unchanged(output->inputs, error));
    hid_t file;
    TRK_TRY(trk_error_in(name, h5_open_to_write(output->file.text, false, &file, error), error));
    const trk_status status = packed_segments_lay_out(segments, file, error);
    const trk_status closed = h5_close_written(file, status == TRK_OK ? error : &(trk_error){""});
    return status == TRK_OK ? trk_error_in(name, closed, error) : status;
}

static trk_status copy_words(MPI_Comm ranks, h5_transfer_job *job, const packed_segments *segments, trk_error *error)
{
    job->list = segments->words;
    job->sums = ranks_allocate(ranks, job->list.count, sizeof *job->sums, error);
    if (!job->sums)
        return TRK_FAILED;
    trk_status status = ranks_agree(ranks, h5_transfer_run(job, error), error);
    if (status == TRK_OK) {
        MPI_Allreduce(MPI_IN_PLACE, job->sums, 2 * (int)job->list.count, MPI_UINT64_T, MPI_SUM, ranks);
        status =
            ranks_agree(ranks, job->rank == 0 ? packed_segments_verify(segments, job->sums, error) : TRK_OK, error);
    }
    free(job->sums);
    return status;
}

static trk_status add_words(const packed_output *output, const parts_folder *parts, const char *const *paths,
                            trk_error *error)
{
    MPI_Comm ranks = parts->draft.ranks;
    packed_segments segments = {paths, parts->saved.segments, parts->saved.events, parts->draft.output,
                                .if_damaged = PARTS_DAMAGE_ADVICE};
    h5_transfer_job job = transfer_job(output, &parts->draft, paths, 2 * output->truth.threads);
    trk_status status =
        ranks_agree(ranks, job.rank == 0 ? add_index(output, job.name, &segments, error) : TRK_OK, error);
    if (status == TRK_OK)
        status = share_list(ranks, &segments.words, error);
    if (status == TRK_OK)
        status = copy_words(ranks, &job, &segments, error);
    packed_segments_free(&segments);
    return status;
}

trk_status packed_output_complete(packed_output *output, parts_folder *parts, const draft_path *segments,
                                  trk_error *error)
{
    MPI_Comm ranks = parts->draft.ranks;
    TRK_TRY(packed_output_start(output, ranks, error));
    wait_for_truth(output);
    *error = output->error;
    TRK_TRY(ranks_agree(ranks, output->copied, error));
    const char **paths = (const char **)ranks_allocate(ranks, parts->saved.segments, sizeof *paths, error);
    if (!paths)
        return TRK_FAILED;
    for (uint64_t i = 0; i < parts->saved.segments; i++)
        paths[i] = segments[i].text;
    const trk_status status = add_words(output, parts, paths, error);
    free((void *)paths);
    parts->draft.file = output->file;
    return status;
}

void packed_output_close(packed_output *output)
{
    output->truth.cancelled = true;
    wait_for_truth(output);
    free(output->truth.list.items);
    output->truth.list = (h5_transfer_list){0};
}
