#include "model/events.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stddef.h>

const char *trk_event_status_meaning(trk_event_status status)
{
    switch (status) {
#define X(name, value, meaning) \
    case TRK_EVENT_##name:      \
        return meaning;
        TRK_EVENT_STATUSES(X)
#undef X
    }
    return "a status that this version does not know";
}

const trk_input_column trk_input_columns[] = {
#define X(name, type, width, of, required, meaning) \
    {#name, offsetof(trk_events, name), width, (width) * sizeof(type), TRK_OF_##of, required},
    TRK_INPUT_COLUMNS(X)
#undef X
};

unsigned trk_possible_columns(bool clustered)
{
    unsigned set = 0;
    for (int c = 0; c < TRK_INPUT_COLUMN_COUNT; c++)
        if (trk_input_columns[c].of & (clustered ? TRK_OF_MEASUREMENTS : TRK_OF_CELLS))
            set |= 1U << c;
    return set;
}

unsigned trk_required_columns(bool clustered)
{
    const unsigned possible = trk_possible_columns(clustered);
    unsigned set = 0;
    FOR_INPUT_COLUMNS (c, possible)
        set |= (unsigned)trk_input_columns[c].required << c;
    return set;
}

unsigned trk_packed_columns(bool clustered)
{
    return clustered ? trk_possible_columns(true) : trk_required_columns(false);
}

unsigned trk_events_columns(const trk_events *events)
{
    const unsigned possible = trk_possible_columns(events->clustered);
    unsigned set = trk_required_columns(events->clustered) | events->source.columns;
    FOR_INPUT_COLUMNS (c, possible)
        if (trk_column_at(events, trk_input_columns[c].member))
            set |= 1U << c;
    return events->packed_offset ? set | trk_packed_columns(events->clustered) | TRK_PACKED : set;
}

void trk_events_skip_rows(trk_events *events, uint64_t rows)
{
#define X(name, type, width, ...) \
    if (events->name)             \
        events->name += rows * (width);
    TRK_INPUT_COLUMNS(X)
    X(id, uint64_t, 1, MEASUREMENTS)
#undef X
}

trk_events trk_events_slice(const trk_events *events, uint32_t first, uint32_t count)
{
    trk_events slice = *events;
    slice.count = count;
    if (first == 0)
        return slice;
    slice.offset += first;
    if (slice.packed_offset)
        slice.packed_offset += first;
    if (slice.given.offset)
        slice.given.offset += first;
    trk_events_skip_rows(&slice, events->offset[first] - events->offset[0]);
    return slice;
}

/* A reader gives the type's largest value for one that the type cannot hold. */
static const char *misfit_note(uint32_t value, uint32_t largest)
{
    return value == largest ? " (the stored value may be negative, fractional or larger still)" : "";
}

static bool is_blank(const trk_events *event, uint32_t i)
{
    return event->activation[i] == 0 && (event->module[i] | event->channel0[i] | event->channel1[i]) == 0;
}

static trk_event_status check_cell(const trk_module *module, const trk_events *event, uint32_t i, trk_error *error)
{
    const uint16_t channels[] = {event->channel0[i], event->channel1[i]};
    for (int axis = 0; axis < 2; axis++) {
        const uint32_t count = trk_module_channels(module, axis);
        if (channels[axis] >= count) {
            trk_error_set(error, "cell %u has channel%d %u, but module %u has %u channels%s; see /cells/channel%d", i,
                          axis, channels[axis], event->module[i], count, misfit_note(channels[axis], UINT16_MAX), axis);
            return TRK_EVENT_BAD_CHANNEL;
        }
    }
    if (i > 0 && is_blank(event, i) && is_blank(event, i - 1)) {
        trk_error_set(error, "cells %u and %u are zeros in every column, like rows that were never written; see /cells",
                      i - 1, i);
        return TRK_EVENT_BAD_VALUE;
    }
    const float activation = event->activation[i];
    if (activation >= 0 && activation <= FLT_MAX)
        return TRK_EVENT_GOOD;
    trk_error_set(error, "cell %u has activation %g, but it must be finite and not negative; see /cells/activation", i,
                  activation);
    return TRK_EVENT_BAD_VALUE;
}

static trk_event_status check_measurement(const trk_module *module, const trk_events *event, uint32_t i,
                                          trk_error *error)
{
    trk_event_status status = TRK_EVENT_GOOD;
    for (int axis = 0; axis < 2; axis++) {
        if (trk_module_channels(module, axis) == 1 && trk_module_channels(module, 1 - axis) > 1)
            continue;
        const float position = event->local[2 * i + axis], variance = event->variance[2 * i + axis];
        const float half = trk_module_half_size(module, axis);
        if (!(fabsf(position) <= fabsf(module->shift[axis]) + 2 * half)) {
            trk_error_set(error, "measurement %u has %c = %g, but module %u ends at +-%g; see /measurements/local", i,
                          axis ? 'v' : 'u', position, event->module[i], half);
            return TRK_EVENT_BAD_CHANNEL;
        }
        if (!(variance > 0 && variance <= FLT_MAX)) {
            trk_error_set(error,
                          "measurement %u has variance %g in %c, but it must be positive and finite; "
                          "see /measurements/variance",
                          i, variance, "uv"[axis]);
            status = TRK_EVENT_BAD_VALUE;
        }
    }
    return status;
}

static trk_event_status check_row(const trk_detector *detector, const trk_events *event, uint32_t i, trk_error *error)
{
    const uint32_t module = event->module[i];
    if (module >= detector->module_count) {
        const char *row = event->clustered ? "measurement" : "cell";
        trk_error_set(error, "%s %u names module %u, but the detector has %u%s; see /%ss/module", row, i, module,
                      detector->module_count, misfit_note(module, UINT32_MAX), row);
        return TRK_EVENT_BAD_MODULE;
    }
    return event->clustered ? check_measurement(&detector->modules[module], event, i, error)
                            : check_cell(&detector->modules[module], event, i, error);
}

trk_event_status trk_event_check(const trk_detector *detector, const trk_events *events, uint32_t event,
                                 trk_error *error)
{
    const uint64_t rows = events->offset[event + 1] - events->offset[event];
    if (rows > TRK_MAX_EVENT_CELLS) {
        trk_error_set(error, "it has %" PRIu64 " %s, but the limit is %d", rows,
                      events->clustered ? "measurements" : "cells", TRK_MAX_EVENT_CELLS);
        return TRK_EVENT_TOO_LARGE;
    }
    const trk_events alone = trk_events_slice(events, event, 1);
    trk_event_status lowest = TRK_EVENT_GOOD;
    for (uint32_t i = 0; i < rows && lowest != TRK_EVENT_BAD_MODULE; i++) {
        trk_error cause;
        const trk_event_status status = check_row(detector, &alone, i, &cause);
        if (status != TRK_EVENT_GOOD && (lowest == TRK_EVENT_GOOD || status < lowest)) {
            lowest = status;
            *error = cause;
        }
    }
    return lowest;
}

void trk_event_explain(const trk_events *events, uint32_t event, trk_event_status status, trk_error *error)
{
    const uint64_t rows = events->offset[event + 1] - events->offset[event]; /* there are no more clusters than cells */
    if (status != TRK_EVENT_BAD_HITS || !trk_given_name_bad_hit(&events->given, event, rows, error))
        trk_error_set(error, "%s", trk_event_status_meaning(status));
}
