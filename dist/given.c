#include "dist/given.h"

#include <inttypes.h>
#include <string.h>

static trk_status check_options(const job_options *options, const given_origin *origin, trk_error *error)
{
    if (!origin->has_hits && !options->config.extension.enabled)
        return trk_fail(error, "/tracks/hit_offset is missing, and tracks without hits cannot be %s",
                        options->given_as_seeds ? "seeds" : "refitted");
    if (origin->detector && !options->detector)
        return trk_misuse(error, "it was made with --detector %s; pass that again, or the file whose detector is meant",
                          origin->detector);
    return TRK_OK;
}

static trk_status check_reference(const given_origin *origin, const trk_reference *own, trk_error *error)
{
    if (!origin->has_parameters || tracks_same_reference(&origin->reference, own))
        return TRK_OK;
    return trk_misuse(error, "its tracks are %s, but this run's are %s; use the preset and the detector that made them",
                      tracks_word_reference(&origin->reference).text, tracks_word_reference(own).text);
}

static trk_status place(const given_origin *origin, job_inputs *inputs, trk_error *error)
{
    /* Tracks from just one of a run's inputs need only that one. */
    const uint64_t input = inputs->count == 1 && origin->first_input == origin->last_input ? 0 : origin->first_input;
    const uint64_t total = inputs->starts[inputs->count];
    if (input >= (uint64_t)inputs->count || origin->first_entry > total ||
        inputs->starts[input] + origin->first_entry + origin->events > total)
        return trk_fail(error,
                        "it has events that %s%s lacks; give every input of the run that made it, in their order",
                        inputs->paths[0], inputs->count > 1 ? " with the other events files" : "");
    const uint64_t first = inputs->starts[input] + origin->first_entry, end = first + origin->events;
    if (inputs->range[0] < inputs->range[1] && (inputs->range[0] < first || inputs->range[1] > end))
        return trk_fail(
            error, "it has tracks for only %" PRIu64 " of the events; select them with --events %" PRIu64 ":%" PRIu64,
            origin->events, first, end);
    inputs->given_first = first;
    return TRK_OK;
}

trk_status given_survey(const job_options *options, job_inputs *inputs, trk_error *error)
{
    given_reader *reader = NULL;
    TRK_TRY(given_open(options->given, &reader, error));
    const given_origin *origin = given_get_origin(reader);
    inputs->given_age = origin->age;
    trk_status status = check_options(options, origin, error);
    if (status == TRK_OK)
        status = check_reference(origin, &inputs->summaries[0].reference, error);
    if (status == TRK_OK)
        status = place(origin, inputs, error);
    given_close(reader);
    return trk_error_in(options->given, status, error);
}

trk_status given_reopen(const job_options *options, const job_inputs *inputs, given_reader **reader, trk_error *error)
{
    TRK_TRY(given_open(options->given, reader, error));
    if (memcmp(&given_get_origin(*reader)->age, &inputs->given_age, sizeof inputs->given_age) == 0)
        return TRK_OK;
    given_close(*reader);
    *reader = NULL;
    return trk_fail(error, "%s has changed since the run began", options->given);
}

void given_hand_on(const given_events *given, trk_results *results)
{
    for (size_t event = 0; event < results->rows[TRK_TABLE_events]; event++) {
        if (given->status && results->events_status[event] == TRK_EVENT_GOOD)
            results->events_status[event] = given->status[event];
        if (given->limited)
            results->events_limited[event] |= given->limited[event];
    }
}
