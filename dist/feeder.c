#include "dist/feeder.h"

#include "dist/ranks.h"
#include "hdf5io/h5/lock.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static trk_status feeder_reserve(stream_feeder *feeder, size_t bytes, trk_error *error)
{
    if (feeder->buffer && bytes <= feeder->buffer_bytes)
        return TRK_OK;
    if (feeder->buffer)
        trk_engine_host_free(feeder->engine, feeder->buffer);
    feeder->buffer_bytes = bytes + bytes / 8 + 4096;
    feeder->buffer = trk_engine_host_alloc(feeder->engine, feeder->buffer_bytes);
    return feeder->buffer ? TRK_OK : trk_fail(error, "out of host memory for a batch of %zu MiB", bytes >> 20);
}

void feeder_free(stream_feeder *feeder)
{
    if (feeder->buffer)
        trk_engine_host_free(feeder->engine, feeder->buffer);
    feeder->buffer = NULL;
    h5_lock();
    given_close(feeder->given);
    h5_unlock();
    feeder->given = NULL;
}

static trk_status read_whole(stream_feeder *feeder, uint64_t first, uint32_t count, trk_events *events,
                             trk_error *error)
{
    TRK_TRY(feeder_reserve(feeder, events_buffer_bytes(feeder->reader, first, count), error));
    h5_lock();
    const trk_status status = events_read(feeder->reader, first, count, feeder->buffer, events, error);
    h5_unlock();
    return status;
}

static trk_status read_piece(void *context, int column, uint64_t first_row, uint64_t rows, void *to, trk_error *error)
{
    stream_feeder *feeder = context;
    const double start = ranks_seconds();
    const bool needs_hdf5 = !events_are_direct(feeder->reader);
    if (needs_hdf5)
        h5_lock();
    const trk_status status = events_read_rows(feeder->reader, column, first_row, rows, to, error);
    if (needs_hdf5)
        h5_unlock();
    feeder->source_seconds += ranks_seconds() - start;
    feeder->read_failed = status != TRK_OK;
    return status;
}

/* Direct columns are left for the engine to fetch. So are all packed rows, since it marks the damaged events. */
static trk_status read_batch(stream_feeder *feeder, uint64_t first, uint32_t count, trk_events *events,
                             trk_error *error)
{
    feeder->bytes_read += events_stored_bytes(feeder->reader, first, count);
    const events_index *index = events_get_index(feeder->reader);
    if (!events_are_direct(feeder->reader) && !index->packed_offset)
        return read_whole(feeder, first, count, events, error);
    *events = events_stored(feeder->reader, first, count, (trk_row_source){.read = read_piece, .context = feeder});
    return TRK_OK;
}

static trk_status read_given(stream_feeder *feeder, const tracks_batch *batch, uint32_t count, given_events *given,
                             trk_error *error)
{
    if (!feeder->options->given)
        return TRK_OK;
    const job_inputs *inputs = feeder->readers->inputs;
    const uint64_t row = inputs->starts[batch->input] + batch->first_entry - inputs->given_first;
    h5_lock();
    trk_status status = feeder->given ? TRK_OK : given_reopen(feeder->options, inputs, &feeder->given, error);
    if (status == TRK_OK)
        status = given_read(feeder->given, row, count, batch->ids, given, error);
    h5_unlock();
    return status;
}

static trk_status name_event(const stream_feeder *feeder, const tracks_batch *batch, size_t event, trk_error *error)
{
    trk_error_prefix(error, "%s: event %" PRIu64 " (entry %" PRIu64 ")", feeder->options->inputs[batch->input],
                     batch->ids[event], batch->first_entry + event);
    return TRK_FAILED;
}

static trk_status refuse_event(const stream_feeder *feeder, const tracks_batch *batch, size_t event, trk_error *error)
{
    const trk_error cause = *error;
    trk_error_set(error, "%s; --keep-going marks such events and goes on", cause.message);
    return name_event(feeder, batch, event, error);
}

/* The device gives only a status; the host finds the cell. */
static void explain_status(stream_feeder *feeder, uint64_t entry, trk_event_status status, trk_error *error)
{
    if (events_get_index(feeder->reader)->frames) {
        h5_lock();
        events_explain_clusters(feeder->reader, entry, status, error);
        h5_unlock();
        return;
    }
    trk_detector detector = {0};
    trk_events event;
    h5_lock();
    const bool has_detector = events_read_detector(feeder->reader, &detector, error) == TRK_OK;
    h5_unlock();
    if (!has_detector || read_whole(feeder, entry, 1, &event, error) != TRK_OK ||
        trk_event_check(&detector, &event, 0, error) == TRK_EVENT_GOOD)
        trk_error_set(error, "%s",
                      status == TRK_EVENT_DAMAGED ? "its packed cells are damaged" : trk_event_status_meaning(status));
    if (has_detector)
        trk_detector_free(&detector);
}

/* Such an event is a batch of its own, and is never read. */
static trk_status mark_too_large(const stream_feeder *feeder, tracks_batch *batch, uint64_t cells, trk_error *error)
{
    if (!feeder->options->keep_going) {
        trk_error_set(error, "it has %" PRIu64 " cells or measurements, but the limit is %d", cells,
                      TRK_MAX_EVENT_CELLS);
        return refuse_event(feeder, batch, 0, error);
    }
    return trk_results_add_bad_event(&batch->results, TRK_EVENT_TOO_LARGE, error);
}

static trk_status reconstruct(stream_feeder *feeder, tracks_batch *batch, uint32_t count, trk_error *error)
{
    const events_index *index = events_get_index(feeder->reader);
    memcpy(batch->ids, index->id + batch->first_entry, count * sizeof *batch->ids);
    const uint64_t first_cells = index->offset[batch->first_entry + 1] - index->offset[batch->first_entry];
    if (first_cells > TRK_MAX_EVENT_CELLS)
        return mark_too_large(feeder, batch, first_cells, error);

    const double start = ranks_seconds();
    trk_events events;
    TRK_TRY(read_batch(feeder, batch->first_entry, count, &events, error));
    given_events given = {0};
    TRK_TRY(read_given(feeder, batch, count, &given, error));
    events.given = given.tracks;
    events.given.are_seeds = feeder->options->given_as_seeds;
    const double read = ranks_seconds(), earlier_source = feeder->source_seconds;
    const trk_status status = trk_engine_run(feeder->engine, feeder->stream, &events, &batch->results, error);
    const double source = feeder->source_seconds - earlier_source;
    feeder->read_seconds += read - start + source;
    feeder->run_seconds += ranks_seconds() - read - source;
    TRK_TRY(events_check_unchanged(feeder->reader, error));
    if (feeder->read_failed)
        return status;
    if (status != TRK_OK)
        return name_event(feeder, batch, batch->results.rows[TRK_TABLE_events] % count, error);

    for (uint32_t event = 0; event < count && !feeder->options->keep_going; event++) {
        if (batch->results.events_status[event] != TRK_EVENT_GOOD) {
            const trk_event_status fault = batch->results.events_status[event];
            if (fault == TRK_EVENT_BAD_TRACK || fault == TRK_EVENT_BAD_HITS) {
                trk_event_explain(&events, event, fault, error);
                trk_error_prefix(error, "%s", feeder->options->given);
            } else {
                explain_status(feeder, batch->first_entry + event, fault, error);
            }
            return refuse_event(feeder, batch, event, error);
        }
    }
    given_hand_on(&given, &batch->results);
    return TRK_OK;
}

trk_status feeder_run(stream_feeder *feeder, tracks_batch *batch, uint32_t events, trk_error *error)
{
    trk_results_clear(&batch->results);
    uint64_t *ids = realloc(batch->ids, events * sizeof *ids);
    if (!ids)
        return trk_fail(error, "out of host memory");
    batch->ids = ids;
    const double start = ranks_seconds();
    TRK_TRY(readers_borrow(feeder->readers, batch->input, &feeder->reader, error));
    feeder->read_seconds += ranks_seconds() - start;
    const trk_status status = reconstruct(feeder, batch, events, error);
    readers_return(feeder->readers, batch->input);
    return status;
}
