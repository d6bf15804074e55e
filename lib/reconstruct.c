/* lib/reconstruct.c: the calls that take events. They check what the program's file reader checks for it. */
#include "lib/internal.h"

#include <inttypes.h>
#include <string.h>

static trk_status run(trkmpi_tracker *tracker, int stream, const trk_events *events, trkmpi_results *results)
{
    TRK_TRY(lib_check_stream(tracker, stream));
    for (uint32_t i = 0; i < events->count; i++)
        if (events->offset[i + 1] < events->offset[i])
            return trk_fail(lib_error(), "event %u ends before it begins: offsets must not fall", i);
    TRK_TRY(lib_spread(tracker, stream, events, results));
    lib_results_judge(results, tracker, events);
    return lib_results_finish(results);
}

/* The pipeline's arrays start at the batch's first row and the caller's at row 0. */
static trk_status skip_to_first_row(trk_events *batch)
{
    const uint64_t first = batch->offset[0];
    if (batch->offset[batch->count] <= first)
        return TRK_OK;
    const unsigned required = trk_required_columns(batch->clustered);
    char missing[128] = "";
    FOR_INPUT_COLUMNS (c, required)
        if (!trk_column_at(batch, trk_input_columns[c].member))
            trk_list_add(missing, sizeof missing, trk_input_columns[c].name);
    if (*missing)
        return trk_misuse(lib_error(), "%s need %s, not NULL", batch->clustered ? "measurements" : "cells", missing);
    trk_events_skip_rows(batch, first);
    return TRK_OK;
}

/* `tracks` is NULL if they are to be found. */
static trkmpi_status reconstruct(trkmpi_tracker *tracker, int stream, size_t events, trk_events batch,
                                 const trkmpi_tracks *tracks, trkmpi_results *results)
{
    LIB_REQUIRE(results);
    lib_results_clear(results);
    LIB_REQUIRE(tracker && batch.offset && events < UINT32_MAX);
    batch.count = (uint32_t)events;
    trk_status status = skip_to_first_row(&batch);
    if (status == TRK_OK && tracks)
        status = lib_tracks_view(tracks, events, &batch.given);
    if (status == TRK_OK)
        status = run(tracker, stream, &batch, results);
    if (status != TRK_OK)
        lib_results_clear(results);
    return lib_status(status);
}

trkmpi_status trkmpi_reconstruct_cells(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                       const uint32_t *module, const uint16_t *channel0, const uint16_t *channel1,
                                       const float *activation, trkmpi_results *results)
{
    const trk_events batch = {
        .offset = offset, .module = module, .channel0 = channel0, .channel1 = channel1, .activation = activation};
    return reconstruct(tracker, stream, events, batch, NULL, results);
}

trkmpi_status trkmpi_reconstruct_measurements(trkmpi_tracker *tracker, int stream, size_t events,
                                              const uint64_t *offset, const uint32_t *module, const float *local,
                                              const float *variance, trkmpi_results *results)
{
    const trk_events batch = {
        .clustered = true, .offset = offset, .module = module, .local = local, .variance = variance};
    return reconstruct(tracker, stream, events, batch, NULL, results);
}

trkmpi_status trkmpi_extend_cells(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                  const uint32_t *module, const uint16_t *channel0, const uint16_t *channel1,
                                  const float *activation, const trkmpi_tracks *tracks, trkmpi_results *results)
{
    LIB_REQUIRE(tracks);
    const trk_events batch = {
        .offset = offset, .module = module, .channel0 = channel0, .channel1 = channel1, .activation = activation};
    return reconstruct(tracker, stream, events, batch, tracks, results);
}

trkmpi_status trkmpi_extend_measurements(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                         const uint32_t *module, const float *local, const float *variance,
                                         const trkmpi_tracks *tracks, trkmpi_results *results)
{
    LIB_REQUIRE(tracks);
    const trk_events batch = {
        .clustered = true, .offset = offset, .module = module, .local = local, .variance = variance};
    return reconstruct(tracker, stream, events, batch, tracks, results);
}

static trk_status set_input(trk_events *batch, const trkmpi_input *input, uint64_t rows)
{
#define X(name, type, ...) LIB_TYPE(type),
    static const trkmpi_type types[] = {TRK_INPUT_COLUMNS(X)};
#undef X
    const unsigned possible = trk_possible_columns(batch->clustered);
    FOR_INPUT_COLUMNS (c, possible) {
        const trk_input_column *column = &trk_input_columns[c];
        if (strcmp(input->name, column->name) != 0)
            continue;
        TRK_TRY(lib_check_type(column->name, types[c], input->type));
        if (input->count % column->width != 0 || input->count / column->width != rows)
            return trk_misuse(lib_error(),
                              "%s has %zu values, but the offsets end at row %" PRIu64 ", and a row has %zu",
                              column->name, input->count, rows, column->width);
        trk_column_set(batch, column->member, input->values);
        return TRK_OK;
    }
    return trk_misuse(lib_error(), "%s have no column \"%.80s\"", batch->clustered ? "measurements" : "cells",
                      input->name);
}

trkmpi_status trkmpi_reconstruct(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                 size_t columns, const trkmpi_input *inputs, const trkmpi_tracks *tracks,
                                 trkmpi_results *results)
{
    LIB_REQUIRE(results);
    lib_results_clear(results);
    LIB_REQUIRE(inputs && offset && offset[0] == 0 && events < UINT32_MAX);
    trk_events batch = {.offset = offset};
    for (size_t i = 0; i < columns; i++) {
        LIB_REQUIRE(inputs[i].name);
        batch.clustered |= strcmp(inputs[i].name, "local") == 0;
    }
    for (size_t i = 0; i < columns; i++)
        if (set_input(&batch, &inputs[i], offset[events]) != TRK_OK)
            return TRKMPI_USAGE;
    return reconstruct(tracker, stream, events, batch, tracks, results);
}
