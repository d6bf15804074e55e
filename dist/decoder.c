#include "dist/decoder.h"

#include "dist/placement.h"
#include "dist/ranks.h"
#include "dist/tables.h"
#include "model/config/load.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum { ROOM_FOR_A_CLUSTER = 8 }; /* counted in cells, by which the pool is sized */

static trk_status give_tables(cluster_decoder *decoder, trk_error *error)
{
    trk_detector detector = {0};
    TRK_TRY(events_read_detector(decoder->reader, &detector, error));
    const trk_config config = trk_config_default();
    trk_tables tables = {0};
    trk_status status = events_vet_detector(decoder->reader, &detector, error);
    if (status == TRK_OK)
        status = trk_error_in(decoder->options->input, trk_tables_build(&detector, &config, &tables, error), error);
    if (status == TRK_OK)
        status = tables_install(decoder->engine, &tables, error);
    free(tables.data);
    trk_detector_free(&detector);
    return status;
}

trk_status decoder_open(MPI_Comm ranks, const pack_options *options, events_reader *reader, cluster_decoder *decoder,
                        trk_error *error)
{
    *decoder = (cluster_decoder){options, reader, .results.requests = TRK_WRITE_MEASUREMENTS};
    const events_index *index = events_get_index(reader);
    size_t largest = 0;
    for (uint64_t event = 0; event < index->count; event++)
        largest = MAX(largest, index->offset[event + 1] - index->offset[event]);
    const job_options wishes = {.device = options->device, .streams = 1, .say = options->say};
    rank_placement place;
    TRK_TRY(placement_find(ranks, &wishes, ROOM_FOR_A_CLUSTER * largest, &place, error));
    const trk_engine_options engine = {place.gpu, place.streams, place.pool_bytes, TRK_STAGE_clustering,
                                       .threads = place.threads};
    const trk_status status = trk_engine_create(&engine, &decoder->engine, error);
    return ranks_agree(ranks, status == TRK_OK ? give_tables(decoder, error) : status, error);
}

void decoder_close(cluster_decoder *decoder)
{
    if (decoder->engine)
        trk_engine_destroy(decoder->engine);
    trk_results_free(&decoder->results);
    free(decoder->offset);
}

static trk_status read_words(void *reader, int column, uint64_t first_row, uint64_t rows, void *to, trk_error *error)
{
    return events_read_rows(reader, column, first_row, rows, to, error);
}

static trk_status name_event(const cluster_decoder *decoder, uint64_t entry, trk_error *error)
{
    trk_error_prefix(error, "%s: event %" PRIu64 " (entry %" PRIu64 ")", decoder->options->input,
                     events_get_index(decoder->reader)->id[entry], entry);
    return TRK_FAILED;
}

static trk_status refuse_event(const cluster_decoder *decoder, uint64_t entry, trk_event_status status,
                               trk_error *error)
{
    trk_error cause;
    events_explain_clusters(decoder->reader, entry, status, &cause);
    trk_error_set(error, "%s; --keep-going unpacks the other events", cause.message);
    return name_event(decoder, entry, error);
}

/* From the last event back, so that each row moves once. */
static void insert_marks(cluster_decoder *decoder, uint32_t count, size_t marks)
{
    trk_results *results = &decoder->results;
    for (uint32_t event = count; marks > 0; event--) {
        const bool is_bad = results->events_status[event - 1] != TRK_EVENT_GOOD;
        const size_t row = decoder->offset[event - 1], rows = decoder->offset[event] - row;
        FOR_RESULT_COLUMNS (column) {
            char *values = (char *)trk_column_at(results, column->member);
            if (column->table == TRK_TABLE_measurements && is_bad)
                memset(values + row * column->row_bytes, 0xff, column->row_bytes);
            else if (column->table == TRK_TABLE_measurements)
                memmove(values + row * column->row_bytes, values + (row - marks) * column->row_bytes,
                        rows * column->row_bytes);
        }
        marks -= is_bad;
    }
}

static trk_status count_rows(cluster_decoder *decoder, uint64_t first, uint32_t count, trk_error *error)
{
    trk_results *results = &decoder->results;
    free(decoder->offset);
    decoder->offset = calloc((size_t)count + 1, sizeof *decoder->offset);
    if (!decoder->offset)
        return trk_fail(error, "out of host memory");
    size_t marks = 0;
    for (uint32_t event = 0; event < count; event++) {
        const bool is_bad = results->events_status[event] != TRK_EVENT_GOOD;
        if (is_bad && !decoder->options->keep_going)
            return refuse_event(decoder, first + event, results->events_status[event], error);
        decoder->offset[event + 1] = decoder->offset[event] + (is_bad ? 1 : results->events_measurement_count[event]);
        marks += is_bad;
    }
    TRK_TRY(trk_results_grow(results, TRK_TABLE_measurements, marks, error));
    insert_marks(decoder, count, marks);
    decoder->marked_events += marks;
    return TRK_OK;
}

trk_status decoder_read(cluster_decoder *decoder, uint64_t first, uint32_t count, trk_events *events, trk_error *error)
{
    trk_results *results = &decoder->results;
    trk_results_clear(results);
    const trk_events stored =
        events_stored(decoder->reader, first, count, (trk_row_source){.read = read_words, .context = decoder->reader});
    if (count > 0 && trk_engine_run(decoder->engine, 0, &stored, results, error) != TRK_OK)
        return name_event(decoder, first + results->rows[TRK_TABLE_events] % count, error);
    TRK_TRY(events_check_unchanged(decoder->reader, error));
    TRK_TRY(count_rows(decoder, first, count, error));
    *events = (trk_events){.count = count,
                           .clustered = true,
                           .offset = decoder->offset,
                           .module = results->measurements_module,
                           .local = results->measurements_local,
                           .variance = results->measurements_variance,
                           .charge = results->measurements_charge,
                           .peak = results->measurements_peak,
                           .width = results->measurements_width,
                           .flags = results->measurements_flags};
    return TRK_OK;
}
