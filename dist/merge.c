/* Neighbouring files that were made from the same inputs are pieces of one job. They are put in the order of their
 * events, and must meet without a gap or an overlap. Otherwise files stay in the order given. */
#include "dist/merge.h"

#include "dist/parts.h"
#include "dist/ranks.h"
#include "hdf5io/tracks_join.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    tracks_part part;
    uint64_t range[2];     /* in its own inputs */
    uint64_t events_ahead; /* in the inputs of earlier jobs */
} piece;

typedef struct {
    const merge_options *options;
    piece *pieces;
    tracks_part *parts;
    tracks_header joined, previous;
    uint64_t events;
} merger;

static trk_status add_inputs(tracks_header *joined, const tracks_header *more, trk_error *error)
{
    const uint64_t first = joined->input_count;
    TRK_TRY(tracks_header_grow(joined, more->input_count, error));
    for (uint64_t i = 0; i < more->input_count; i++) {
        joined->paths[first + i] = strdup(more->paths[i]);
        if (!joined->paths[first + i])
            return trk_fail(error, "out of host memory");
        joined->event_counts[first + i] = more->event_counts[i];
        joined->fingerprints[first + i] = more->fingerprints[i];
        memcpy(joined->beam_positions[first + i], more->beam_positions[i], sizeof *more->beam_positions);
    }
    return TRK_OK;
}

static trk_status place_piece(merger *merge, int index, const tracks_header *header, trk_error *error)
{
    piece *next = &merge->pieces[index];
    *next = (piece){.part.path = merge->options->files[index], .range = {header->range[0], header->range[1]}};
    if (tracks_header_same_method(header, &merge->joined, error) != TRK_OK) {
        const trk_error difference = *error;
        return trk_fail(error, "%s does not go with %s: it %s", next->part.path, merge->options->files[0],
                        difference.message);
    }
    if (index == 0)
        return TRK_OK;
    if (tracks_header_same_inputs(header, &merge->previous, error) == TRK_OK) {
        next->part.first_input = next[-1].part.first_input;
        next->events_ahead = next[-1].events_ahead;
        return TRK_OK;
    }
    next->part.first_input = (uint32_t)merge->joined.input_count;
    for (uint64_t i = 0; i < merge->joined.input_count; i++)
        next->events_ahead += merge->joined.event_counts[i];
    return add_inputs(&merge->joined, header, error);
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
    merge->events += extent.events;
    tracks_header_free(&merge->previous);
    merge->previous = header;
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
    if (before->part.first_input != after->part.first_input || before->range[1] == after->range[0])
        return TRK_OK;
    if (before->range[1] > after->range[0])
        return trk_fail(error, "%s and %s overlap: both have event %" PRIu64 " of their inputs", before->part.path,
                        after->part.path, after->range[0]);
    return trk_fail(error, "events %" PRIu64 ":%" PRIu64 " are missing between %s and %s", before->range[1],
                    after->range[0], before->part.path, after->part.path);
}

static trk_status arrange_pieces(merger *merge, trk_error *error)
{
    const int count = merge->options->file_count;
    TRK_TRY(tracks_header_read(merge->options->files[0], &merge->joined, &(tracks_extent){0}, error));
    for (int i = 0; i < count; i++)
        TRK_TRY(read_piece(merge, i, error));
    qsort(merge->pieces, (size_t)count, sizeof *merge->pieces, compare_pieces);
    for (int i = 0; i < count; i++) {
        if (i > 0)
            TRK_TRY(check_seam(&merge->pieces[i - 1], &merge->pieces[i], error));
        merge->parts[i] = merge->pieces[i].part;
    }
    const piece *last = &merge->pieces[count - 1];
    merge->joined.range[0] = merge->pieces[0].range[0];
    merge->joined.range[1] = last->events_ahead + last->range[1];
    return TRK_OK;
}

static trk_status write_output(MPI_Comm ranks, const merger *merge, job_start start, trk_error *error)
{
    const merge_options *options = merge->options;
    rank_placement first_rank = {0};
    gethostname(first_rank.host, sizeof first_rank.host - 1);
    ranks_broadcast(ranks, 0, &first_rank, sizeof first_rank);
    const tracks_joining joining = {
        .parts = merge->parts,
        .count = (size_t)options->file_count,
        .header = &merge->joined,
        .storage = options->storage,
        .run = {.ranks = (uint64_t)ranks_count(ranks), .host = first_rank.host, .device = ""}};
    parts_folder folder;
    TRK_TRY(parts_open(ranks, options->output, start, &merge->joined, &folder, error));
    trk_status status = tracks_join(ranks, &joining, folder.open.text, error);
    if (status == TRK_OK)
        status = parts_publish(&folder, error);
    parts_close(&folder);
    return status;
}

trk_status merge_run(MPI_Comm ranks, const merge_options *options, uint64_t *events, trk_error *error)
{
    const job_start start = options->force ? JOB_FORCE : JOB_FRESH;
    TRK_TRY(parts_check_output(ranks, options->output, start, options->files, options->file_count, error));
    merger merge = {.options = options};
    merge.pieces = ranks_allocate(ranks, (size_t)options->file_count, sizeof *merge.pieces, error);
    merge.parts = ranks_allocate(ranks, (size_t)options->file_count, sizeof *merge.parts, error);
    trk_status status = TRK_FAILED;
    if (merge.pieces && merge.parts)
        status = ranks_agree(ranks, arrange_pieces(&merge, error), error);
    if (status == TRK_OK)
        status = write_output(ranks, &merge, start, error);
    *events = merge.events;
    tracks_header_free(&merge.joined);
    tracks_header_free(&merge.previous);
    free(merge.pieces);
    free(merge.parts);
    return status;
}
