#include "dist/pack.h"

#include "dist/decoder.h"
#include "dist/parts.h"
#include "dist/ranks.h"
#include "hdf5io/events/packing.h"
#include "hdf5io/events/rewriter.h"
#include "hdf5io/h5/buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* A rank's share of a round, unless one event is larger. */
enum { SHARE_CELLS = 1 << 23, SHARE_CLUSTERS = 1 << 22, SHARE_EVENTS = 1 << 16 };

typedef struct {
    MPI_Comm ranks;
    const pack_options *options;
    events_reader *reader;
    const events_index *index;
    events_rewriter rewriter;
    cluster_decoder decoder;
    h5_buffer cells, words, ends;
} pack_job;

static trk_status check_events(const pack_options *options, const events_index *index, trk_error *error)
{
    if (options->packs == (index->packed_offset != NULL))
        return trk_misuse(error, options->packs ? "is packed already" : "is not packed");
    if (options->packs && index->clustered)
        return trk_misuse(error, "has ready /measurements, and only /cells are packed; use the file as it is");
    if (!index->clustered && (options->keep_going || options->device == JOB_ON_CUDA))
        return trk_misuse(error, "holds packed cells, and %s is only for packed clusters",
                          options->keep_going ? "--keep-going" : "--device cuda");
    for (uint64_t event = 0; event < index->count; event++)
        if (index->offset[event + 1] - index->offset[event] > TRK_MAX_EVENT_CELLS)
            return trk_fail(error, "event %" PRIu64 ": it has %" PRIu64 " cells, but the limit is %d", index->id[event],
                            index->offset[event + 1] - index->offset[event], TRK_MAX_EVENT_CELLS);
    return TRK_OK;
}

static trk_status open_input(pack_job *job, trk_error *error)
{
    TRK_TRY(events_open(job->options->input, &job->reader, error));
    job->index = events_get_index(job->reader);
    job->rewriter.clustered = job->index->clustered;
    TRK_TRY(trk_error_in(job->options->input, check_events(job->options, job->index, error), error));
    if (ranks_self(job->ranks) != 0)
        return TRK_OK;
    TRK_TRY(events_check_written(job->reader, error));
    return rewriter_check(&job->rewriter, error);
}

static uint64_t end_of_share(const events_index *index, uint64_t first, uint64_t cells)
{
    uint64_t end = MIN(first + 1, index->count);
    while (end < index->count && end - first < SHARE_EVENTS && index->offset[end + 1] - index->offset[first] <= cells)
        end++;
    return end;
}

/* Threads pack each event into room for its worst case; then the gaps are closed. */
static trk_status pack_share(pack_job *job, const trk_events *events, trk_error *error)
{
    TRK_TRY(h5_buffer_reserve(&job->ends, 2 * ((size_t)events->count + 1) * sizeof(uint64_t), error));
    uint64_t *ends = (uint64_t *)job->ends.bytes, *places = ends + events->count;
    places[0] = 0;
    for (uint32_t i = 0; i < events->count; i++) {
        const uint64_t cells = events->offset[i + 1] - events->offset[i];
        places[i + 1] = places[i] + PACKED_MOST_WORDS(cells, PACKED_TILES(cells));
    }
    TRK_TRY(h5_buffer_reserve(&job->words, places[events->count] * sizeof(uint32_t), error));
    uint32_t *words = (uint32_t *)job->words.bytes;
#pragma omp parallel for schedule(dynamic)
    for (uint32_t i = 0; i < events->count; i++)
        ends[i] = pack_event(events, i, words + places[i]);
    for (uint64_t i = 0, end = 0; i < events->count; i++) {
        memmove(words + end, words + places[i], ends[i] * sizeof *words);
        ends[i] = end += ends[i];
    }
    return TRK_OK;
}

static trk_status prepare_share(pack_job *job, uint64_t first, uint32_t count, trk_events *events, trk_error *error)
{
    if (job->index->clustered)
        return decoder_read(&job->decoder, first, count, events, error);
    TRK_TRY(h5_buffer_reserve(&job->cells, events_buffer_bytes(job->reader, first, count), error));
    TRK_TRY(events_read(job->reader, first, count, job->cells.bytes, events, error));
    if (!job->options->packs)
        return TRK_OK;
    if (!job->options->narrow)
        TRK_TRY(rewriter_check_exact(&job->rewriter, events, error));
    return pack_share(job, events, error);
}

static trk_status write_cells(pack_job *job, trk_error *error)
{
    const events_index *index = job->index;
    const int ranks = ranks_count(job->ranks), self = ranks_self(job->ranks);
    const uint64_t share_cells =
        MIN(index->clustered ? SHARE_CLUSTERS : SHARE_CELLS, index->offset[index->count] / (uint64_t)ranks);
    for (uint64_t next = 0; next < index->count;) {
        uint64_t first = 0, count = 0;
        for (int rank = 0; rank < ranks; rank++) {
            const uint64_t end = end_of_share(index, next, share_cells);
            if (rank == self) {
                first = next;
                count = end - next;
            }
            next = end;
        }
        trk_events events = {0};
        TRK_TRY(ranks_agree(job->ranks, prepare_share(job, first, (uint32_t)count, &events, error), error));
        TRK_TRY(job->options->packs ? rewriter_append_packed(&job->rewriter, events.count, (uint64_t *)job->ends.bytes,
                                                             (uint32_t *)job->words.bytes, error)
                                    : rewriter_append_plain(&job->rewriter, &events, error));
    }
    return rewriter_close_cells(&job->rewriter, error);
}

static trk_status complete_output(const pack_job *job, trk_error *error)
{
    TRK_TRY(rewriter_copy_rest(&job->rewriter, error));
    TRK_TRY(events_check_unchanged(job->reader, error));
    return rewriter_publish(&job->rewriter, error);
}

static trk_status rewrite(pack_job *job, trk_error *error)
{
    trk_status status = rewriter_open(&job->rewriter, job->ranks, job->index, error);
    if (status == TRK_OK)
        status = write_cells(job, error);
    if (status == TRK_OK)
        status = ranks_agree(job->ranks, ranks_self(job->ranks) == 0 ? complete_output(job, error) : TRK_OK, error);
    rewriter_end(&job->rewriter);
    return status;
}

trk_status pack_run(MPI_Comm ranks, const pack_options *options, pack_report *report, trk_error *error)
{
    TRK_TRY(parts_check_inputs(ranks, options->output, &options->input, 1, error));
    pack_job job = {ranks, options,
                    .rewriter = {options->input, options->output, options->packs, .force = options->force}};
    trk_status status = ranks_agree(ranks, open_input(&job, error), error);
    if (status == TRK_OK && job.rewriter.clustered)
        status = decoder_open(ranks, options, job.reader, &job.decoder, error);
    if (status == TRK_OK && job.index) {
        status = rewrite(&job, error);
        *report = (pack_report){job.index->count, job.index->offset[job.index->count], job.rewriter.words.column.rows,
                                job.index->clustered, job.decoder.marked_events};
        MPI_Allreduce(MPI_IN_PLACE, &report->marked_events, 1, MPI_UINT64_T, MPI_SUM, ranks);
        if (report->clustered)
            report->rows = job.rewriter.columns[TRK_INPUT_module].column.rows - report->marked_events;
    }
    decoder_close(&job.decoder);
    events_close(job.reader);
    free(job.cells.bytes);
    free(job.words.bytes);
    free(job.ends.bytes);
    return status;
}
