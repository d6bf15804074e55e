/* Files that were made from the same events are pieces of one job, whichever copy of the inputs each read. They are put
 * in the order of their events, and must cover the job without a gap or an overlap. Jobs stay in the order given. */
#include "dist/merge.h"

#include "dist/parts.h"
#include "dist/placement.h"
#include "dist/ranks.h"
#include "hdf5io/tracks/join.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

typedef struct {
    tracks_part part;
    uint64_t input_count;
    uint64_t range[2], job_range[2]; /* in its own inputs */
} piece;

typedef struct {
    const merge_options *options;
    piece *pieces;
    tracks_part *parts;
    tracks_header joined;
    merge_report *report;
} merger;

static trk_status add_job(tracks_header *joined, const tracks_header *header, piece *first, trk_error *error)
{
    first->part.first_input = (uint32_t)joined->input_count;
    TRK_TRY(tracks_header_grow(joined, header->input_count, error));
    for (uint64_t i = 0; i < header->input_count; i++) {
        joined->inputs[first->part.first_input + i] = header->inputs[i];
        joined->paths[first->part.first_input + i] = strdup(header->paths[i]);
        if (!joined->paths[first->part.first_input + i])
            return trk_fail(error, "out of host memory");
    }
    return TRK_OK;
}

/* Files of version 0.1.0 have only the checksum that includes the detector. */
static uint64_t events_identity(const tracks_input *input)
{
    return input->events_checksum ? input->events_checksum : input->fingerprint.checksum;
}

static bool has_same_events(const merger *merge, const piece *earlier, const tracks_header *header)
{
    bool same = earlier->input_count == header->input_count;
    for (uint64_t i = 0; same && i < header->input_count; i++)
        same = events_identity(&merge->joined.inputs[earlier->part.first_input + i]) ==
               events_identity(&header->inputs[i]);
    return same;
}

static trk_status join_job(const merger *merge, const piece *earlier, const tracks_header *header, piece *next,
                           trk_error *error)
{
    next->part.first_input = earlier->part.first_input;
    for (uint64_t i = 0; i < header->input_count; i++)
        if (merge->joined.inputs[next->part.first_input + i].fingerprint.checksum !=
            header->inputs[i].fingerprint.checksum)
            return trk_fail(error,
                            "%s does not go with %s: it was made from the same events, %s, with another detector",
                            next->part.path, earlier->part.path, header->paths[i]);
    return TRK_OK;
}

static trk_status place_piece(merger *merge, int index, tracks_header *header, trk_error *error)
{
    piece *next = &merge->pieces[index];
    *next = (piece){.part.path = merge->options->files[index],
                    .input_count = header->input_count,
                    .range = {header->range[0], header->range[1]},
                    .job_range = {header->job_range[0], header->job_range[1]}};
    if (tracks_header_same_method(header, &merge->joined, error) != TRK_OK) {
        const trk_error difference = *error;
        return trk_fail(error, "%s does not go with %s: it %s", next->part.path, merge->options->files[0],
                        difference.message);
    }
    if (!merge->joined.detector) {
        merge->joined.detector = header->detector;
        header->detector = NULL;
    }
    for (int earlier = index - 1; earlier >= 0; earlier--)
        if (has_same_events(merge, &merge->pieces[earlier], header))
            return join_job(merge, &merge->pieces[earlier], header, next, error);
    /* The joined header starts as the first file's. */
    return index == 0 ? TRK_OK : add_job(&merge->joined, header, next, error);
}

static trk_status read_piece(merger *merge, int index, trk_error *error)
{
    const char *path = merge->options->files[index];
    tracks_header header;
    tracks_extent extent = {0};
    trk_status status = tracks_header_read(path, &header, &extent, error);
    if (status == TRK_OK && !extent.complete)
        status = trk_fail(error, "%s is not complete; finish its run with --resume", path);
    if (status == TRK_OK)
        status = place_piece(merge, index, &header, error);
    merge->report->events += extent.events;
    tracks_header_free(&header);
    return status;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_pieces(const void *left, const void *right)
{
    const piece *a = left, *b = right;
    if (a->part.first_input != b->part.first_input)
        return compare_numbers(a->part.first_input, b->part.first_input);
    return a->range[0] != b->range[0] ? compare_numbers(a->range[0], b->range[0])
                                      : compare_numbers(a->range[1], b->range[1]);
}

static trk_status check_seam(const piece *before, const piece *after, trk_error *error)
{
    if (before->range[1] == after->range[0])
        return TRK_OK;
    if (before->range[1] > after->range[0])
        return trk_fail(error, "%s and %s overlap: both have event %" PRIu64 " of their inputs", before->part.path,
                        after->part.path, after->range[0]);
    return trk_fail(error, "events %" PRIu64 ":%" PRIu64 " are missing between %s and %s", before->range[1],
                    after->range[0], before->part.path, after->part.path);
}

/* The pieces `first` to `last` are those of one job. */
static trk_status check_job(const piece *first, const piece *last, bool partial, trk_error *error)
{
#define MISSING "events %" PRIu64 ":%" PRIu64 " are missing %s %s; give every part, or pass --partial"
    for (const piece *each = first; each < last; each++)
        TRK_TRY(check_seam(each, each + 1, error));
    if (!partial && first->range[0] > first->job_range[0])
        return trk_fail(error, MISSING, first->job_range[0], first->range[0], "before", first->part.path);
    if (!partial && last->range[1] < last->job_range[1])
        return trk_fail(error, MISSING, last->range[1], last->job_range[1], "after", last->part.path);
    return TRK_OK;
#undef MISSING
}

/* The entries of one input that a job has reconstructed. */
typedef struct {
    uint64_t identity, first, end;
    const piece *job;
    const char *path;
} input_use;

static size_t list_uses(const merger *merge, const piece *first, const piece *last, input_use *uses)
{
    size_t count = 0;
    uint64_t start = 0;
    for (uint64_t i = first->part.first_input; i < first->part.first_input + first->input_count; i++) {
        const tracks_input *input = &merge->joined.inputs[i];
        const uint64_t from = MAX(first->range[0], start), to = MIN(last->range[1], start + input->events);
        if (from < to)
            uses[count++] =
                (input_use){events_identity(input), from - start, to - start, first, merge->joined.paths[i]};
        start += input->events;
    }
    return count;
}

static int compare_uses(const void *left, const void *right)
{
    const input_use *a = left, *b = right;
    return a->identity != b->identity ? compare_numbers(a->identity, b->identity) : compare_numbers(a->first, b->first);
}

/* One job may be given an input twice, but two that share one would double its events unnoticed. */
static trk_status check_uses(input_use *uses, size_t count, trk_error *error)
{
    qsort(uses, count, sizeof *uses, compare_uses);
    for (const input_use *a = uses, *b = uses + 1; b < uses + count; a++, b++)
        if (a->identity == b->identity && a->job != b->job && b->first < a->end)
            return trk_fail(error, "%s and %s overlap: both their jobs have event %" PRIu64 " of %s", a->job->part.path,
                            b->job->part.path, b->first, b->path);
    return TRK_OK;
}

static trk_status check_jobs(const merger *merge, input_use *uses, trk_error *error)
{
    const piece *end = merge->pieces + merge->options->file_count;
    size_t count = 0;
    for (const piece *first = merge->pieces, *last = first; first < end; first = ++last) {
        while (last + 1 < end && last[1].part.first_input == first->part.first_input)
            last++;
        TRK_TRY(check_job(first, last, merge->options->partial, error));
        count += list_uses(merge, first, last, uses + count);
    }
    return check_uses(uses, count, error);
}

static trk_status arrange_pieces(merger *merge, trk_error *error)
{
    const int count = merge->options->file_count;
    TRK_TRY(tracks_header_read(merge->options->files[0], &merge->joined, &(tracks_extent){0}, error));
    for (int i = 0; i < count; i++)
        TRK_TRY(read_piece(merge, i, error));
    qsort(merge->pieces, (size_t)count, sizeof *merge->pieces, compare_pieces);
    input_use *uses = calloc(merge->joined.input_count + 1, sizeof *uses);
    const trk_status status = uses ? check_jobs(merge, uses, error) : trk_fail(error, "out of host memory");
    free(uses);
    for (int i = 0; i < count; i++)
        merge->parts[i] = merge->pieces[i].part;
    const piece *first = merge->pieces, *last = &merge->pieces[count - 1];
    const uint64_t events_ahead = tracks_header_events_before(&merge->joined, last->part.first_input);
    merge->report->input_events = tracks_header_events_before(&merge->joined, merge->joined.input_count);
    merge->joined.range[0] = first->range[0];
    merge->joined.range[1] = events_ahead + last->range[1];
    merge->joined.job_range[0] = first->job_range[0];
    merge->joined.job_range[1] = events_ahead + last->job_range[1];
    return status;
}

static trk_status write_output(MPI_Comm ranks, const merger *merge, job_start start, trk_error *error)
{
    const merge_options *options = merge->options;
    rank_placement first_rank = {0};
    gethostname(first_rank.host, sizeof first_rank.host - 1);
    ranks_broadcast(ranks, 0, &first_rank, sizeof first_rank);
    tracks_joining joining = {.parts = merge->parts,
                              .count = (size_t)options->file_count,
                              .header = &merge->joined,
                              .storage = options->storage,
                              .run = {.ranks = (uint64_t)ranks_count(ranks), .host = first_rank.host, .device = ""},
                              .if_damaged = "make that file again"};
    joining.storage.threads = placement_cores(ranks);
    parts_folder folder;
    TRK_TRY(parts_open(ranks, options->output, start, &merge->joined, &folder, error));
    trk_status status = tracks_join(&joining, &folder.draft, error);
    if (status == TRK_OK)
        status = parts_publish(&folder, error);
    parts_close(&folder);
    return status;
}

trk_status merge_run(MPI_Comm ranks, const merge_options *options, merge_report *report, trk_error *error)
{
    const job_start start = options->force ? JOB_FORCE : JOB_FRESH;
    TRK_TRY(parts_check_inputs(ranks, options->output, options->files, options->file_count, error));
    TRK_TRY(parts_check_output(ranks, options->output, start, false, error));
    *report = (merge_report){0};
    merger merge = {.options = options, .report = report};
    merge.pieces = ranks_allocate(ranks, (size_t)options->file_count, sizeof *merge.pieces, error);
    merge.parts = ranks_allocate(ranks, (size_t)options->file_count, sizeof *merge.parts, error);
    trk_status status = TRK_FAILED;
    if (merge.pieces && merge.parts)
        status = ranks_agree(ranks, arrange_pieces(&merge, error), error);
    if (status == TRK_OK)
        status = write_output(ranks, &merge, start, error);
    tracks_header_free(&merge.joined);
    free(merge.pieces);
    free(merge.parts);
    return status;
}
