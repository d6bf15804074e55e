#include "dist/inputs.h"

#include "dist/checksums.h"
#include "dist/given.h"
#include "dist/packed_output.h"
#include "dist/ranks.h"
#include "hdf5io/crc.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static uint32_t host_checksum(void)
{
    char name[256] = "";
    gethostname(name, sizeof name - 1);
    return crc_add(0, name, strlen(name));
}

static void summarise(const char *path, events_reader *reader, const trk_detector *detector, input_summary *summary)
{
    const events_index *index = events_get_index(reader);
    summary->geometry = checksum_of_geometry(detector);
    summary->conditions = checksum_of_detector(detector);
    summary->host = host_checksum();
    summary->clustered = index->clustered;
    uint32_t sum = crc_add(summary->conditions, index->id, index->count * sizeof *index->id);
    sum = crc_add(sum, index->offset, (index->count + 1) * sizeof *index->offset);
    const file_stamp file = paths_stamp(path);
    summary->recorded = (tracks_input){
        index->count, {file.bytes, file.seconds, sum}, events_checksum(reader), .age = events_age(reader)};
    memcpy(summary->recorded.beam_position, detector->beam.position, sizeof detector->beam.position);
}

static trk_status count_cells(const events_index *index, uint32_t **cells, trk_error *error)
{
    *cells = calloc(index->count + 1, sizeof **cells);
    if (!*cells)
        return trk_fail(error, "out of host memory");
    for (uint64_t event = 0; event < index->count; event++)
        (*cells)[event] = (uint32_t)MIN(index->offset[event + 1] - index->offset[event], UINT32_MAX);
    return TRK_OK;
}

static bool has_same_modules(const trk_detector *a, const trk_detector *b)
{
    bool same = a->module_count == b->module_count;
    for (uint32_t m = 0; same && m < a->module_count; m++)
        same = a->modules[m].geometry_id == b->modules[m].geometry_id;
    return same;
}

/* The detector of --detector is read for the first input, and serves the later ones too. */
static trk_status match_stand_in(const char *input, const trk_detector *own, const char *path, trk_detector *stand_in,
                                 trk_error *error)
{
    if (!stand_in->modules)
        TRK_TRY(events_detector_of(path, true, stand_in, error));
    if (!has_same_modules(own, stand_in))
        return trk_fail(error, "%s has other modules than %s, or has them in another order", path, input);
    return TRK_OK;
}

static trk_status look_at_input(const job_options *options, const char *path, trk_detector *stand_in,
                                input_summary *summary, uint32_t **cells, trk_error *error)
{
    events_reader *reader = NULL;
    TRK_TRY(events_open(path, &reader, error));
    trk_detector detector = {0};
    trk_status status = events_read_detector(reader, &detector, error);
    if (status == TRK_OK)
        status = options->detector ? match_stand_in(path, &detector, options->detector, stand_in, error)
                                   : events_vet_detector(reader, &detector, error);
    if (status == TRK_OK && job_packs(options))
        status = trk_error_in(path, packed_output_check_input(events_get_index(reader), &detector, error), error);
    if (status == TRK_OK && job_packs(options) && options->detector)
        status = trk_error_in(options->detector, packed_output_check_input(events_get_index(reader), stand_in, error),
                              error);
    /* With --events, what was written of an unfinished file may still be used. */
    if (status == TRK_OK && options->range[0] == 0 && options->range[1] == JOB_LAST_EVENT)
        status = events_check_written(reader, error);
    if (status == TRK_OK) {
        summarise(path, reader, options->detector ? stand_in : &detector, summary);
        summary->reference = trk_reference_of(options->detector ? stand_in : &detector, &options->config);
        status = count_cells(events_get_index(reader), cells, error);
    }
    trk_detector_free(&detector);
    events_close(reader);
    return status;
}

/* `cells_by_input` gets an array for each input that this rank looks at. */
static trk_status share_survey(MPI_Comm ranks, const job_options *options, job_inputs *inputs,
                               uint32_t **cells_by_input, trk_error *error)
{
    trk_status status = TRK_OK;
    trk_detector stand_in = {0};
    for (int i = ranks_self(ranks); i < inputs->count && status == TRK_OK; i += ranks_count(ranks))
        status = look_at_input(options, inputs->paths[i], &stand_in, &inputs->summaries[i], &cells_by_input[i], error);
    trk_detector_free(&stand_in);
    TRK_TRY(ranks_agree(ranks, status, error));
    ranks_combine(ranks, inputs->summaries, (size_t)inputs->count * sizeof *inputs->summaries);

    for (int i = 0; i < inputs->count; i++) {
        if (inputs->summaries[i].geometry != inputs->summaries[0].geometry)
            return trk_fail(error, "%s has another geometry than %s; reconstruct it in a run of its own",
                            inputs->paths[i], inputs->paths[0]);
        const trk_reference *own = &inputs->summaries[i].reference, *first = &inputs->summaries[0].reference;
        if (!tracks_same_reference(own, first))
            return trk_fail(error,
                            "%s has its beam elsewhere than %s, so its tracks would be %s, not %s; reconstruct it in a "
                            "run of its own, or give one --detector for all",
                            inputs->paths[i], inputs->paths[0], tracks_word_reference(own).text,
                            tracks_word_reference(first).text);
        inputs->starts[i + 1] = inputs->starts[i] + inputs->summaries[i].recorded.events;
    }
    inputs->cells = ranks_allocate(ranks, inputs->starts[inputs->count], sizeof *inputs->cells, error);
    if (!inputs->cells)
        return TRK_FAILED;
    for (int i = 0; i < inputs->count; i++)
        if (cells_by_input[i])
            memcpy(inputs->cells + inputs->starts[i], cells_by_input[i],
                   inputs->summaries[i].recorded.events * sizeof *inputs->cells);
    ranks_combine(ranks, inputs->cells, inputs->starts[inputs->count] * sizeof *inputs->cells);
    return TRK_OK;
}

static trk_status select_range(const job_options *options, job_inputs *inputs, trk_error *error)
{
    const uint64_t total = inputs->starts[inputs->count], first = options->range[0];
    const uint64_t end = options->range[1] == JOB_LAST_EVENT ? total : options->range[1];
    if (first > total || end > total)
        return trk_misuse(error, "--events reaches to %" PRIu64 ", but the inputs have only %" PRIu64 " events",
                          MAX(first, end), total);
    inputs->header.job_range[0] = first;
    inputs->header.job_range[1] = end;
    for (uint64_t side = 0; side < 2; side++)
        inputs->range[side] = first + (end - first) * (options->part[0] + side) / options->part[1];
    return TRK_OK;
}

static trk_status read_geometry_ids(const char *path, tracks_header *header, trk_error *error)
{
    trk_detector detector = {0};
    TRK_TRY(events_detector_of(path, false, &detector, error));
    header->module_count = detector.module_count;
    header->geometry_id = calloc(header->module_count + 1, sizeof *header->geometry_id);
    for (uint32_t i = 0; header->geometry_id && i < detector.module_count; i++)
        header->geometry_id[i] = detector.modules[i].geometry_id;
    trk_detector_free(&detector);
    return header->geometry_id ? TRK_OK : trk_fail(error, "out of host memory");
}

static trk_status share_geometry_ids(MPI_Comm ranks, const char *path, tracks_header *header, trk_error *error)
{
    const bool reads = ranks_self(ranks) == 0;
    TRK_TRY(ranks_agree(ranks, reads ? read_geometry_ids(path, header, error) : TRK_OK, error));
    ranks_broadcast(ranks, 0, &header->module_count, sizeof header->module_count);
    if (!reads)
        header->geometry_id = calloc(header->module_count + 1, sizeof *header->geometry_id);
    TRK_TRY(ranks_agree(ranks, header->geometry_id ? TRK_OK : trk_fail(error, "out of host memory"), error));
    ranks_broadcast(ranks, 0, header->geometry_id, header->module_count * sizeof *header->geometry_id);
    return TRK_OK;
}

static trk_status describe_job(const job_options *options, job_inputs *inputs, h5_age given_age, trk_error *error)
{
    tracks_header *header = &inputs->header;
    TRK_TRY(tracks_header_grow(header, (uint64_t)inputs->count, error));
    header->version = strdup(TRKMPI_VERSION);
    header->configuration = strdup(options->configuration);
    header->last_stage = strdup(trk_stage_name(options->last_stage));
    header->requests = options->requests;
    header->geometry_checksum = inputs->summaries[0].geometry;
    header->reference = inputs->summaries[0].reference;
    memcpy(header->range, inputs->range, sizeof header->range);
    header->detector = options->detector ? strdup(options->detector) : NULL;
    header->given = options->given ? strdup(options->given) : NULL;
    header->was_seeded = options->given_as_seeds;
    bool ok = header->version && header->configuration && header->last_stage &&
              !header->detector == !options->detector && !header->given == !options->given;
    for (int i = 0; i < inputs->count && ok; i++) {
        header->paths[i] = strdup(inputs->paths[i]);
        header->inputs[i] = inputs->summaries[i].recorded;
        header->inputs[i].age.checksum += given_age.checksum; /* a run cannot be resumed with other given tracks */
        header->inputs[i].age.nanoseconds += given_age.nanoseconds;
        ok = header->paths[i];
    }
    return ok ? TRK_OK : trk_fail(error, "out of host memory");
}

trk_status inputs_survey(MPI_Comm ranks, const job_options *options, job_inputs *inputs, trk_error *error)
{
    const size_t count = (size_t)options->input_count;
    *inputs = (job_inputs){.paths = options->inputs, .count = options->input_count};
    inputs->summaries = ranks_allocate(ranks, count, sizeof *inputs->summaries, error);
    inputs->starts = ranks_allocate(ranks, count + 1, sizeof *inputs->starts, error);
    uint32_t **cells_by_input = ranks_allocate(ranks, count, sizeof *cells_by_input, error);
    const bool allocated = inputs->summaries && inputs->starts && cells_by_input;
    const trk_status status = allocated ? share_survey(ranks, options, inputs, cells_by_input, error) : TRK_FAILED;
    for (size_t i = 0; cells_by_input && i < count; i++)
        free(cells_by_input[i]);
    free(cells_by_input);
    TRK_TRY(status);

    TRK_TRY(select_range(options, inputs, error));
    if (options->given)
        TRK_TRY(ranks_agree(ranks, given_survey(options, inputs, error), error));
    h5_age given_age = inputs->given_age;
    ranks_broadcast(ranks, 0, &given_age, sizeof given_age);
    TRK_TRY(ranks_agree(ranks, describe_job(options, inputs, given_age, error), error));
    return share_geometry_ids(ranks, inputs->paths[0], &inputs->header, error);
}

trk_status inputs_open(const job_inputs *inputs, int input, events_reader **reader, trk_error *error)
{
    TRK_TRY(events_open(inputs->paths[input], reader, error));
    const input_summary *then = &inputs->summaries[input];
    const h5_age age = events_age(*reader);
    /* Another host may have its own copy under the same path, with another time. */
    const bool is_as_old = then->host != host_checksum() || memcmp(&age, &then->recorded.age, sizeof age) == 0;
    if (is_as_old && events_get_index(*reader)->count == then->recorded.events &&
        events_checksum(*reader) == then->recorded.events_checksum)
        return TRK_OK;
    events_close(*reader);
    *reader = NULL;
    return trk_fail(error, "%s, or a file that holds its data, has changed since the run began", inputs->paths[input]);
}

trk_status inputs_read_conditions(const job_options *options, const job_inputs *inputs, int input,
                                  trk_detector *detector, trk_error *error)
{
    const char *path = options->detector ? options->detector : inputs->paths[input];
    TRK_TRY(events_detector_of(path, false, detector, error));
    if (checksum_of_detector(detector) == inputs->summaries[input].conditions)
        return TRK_OK;
    trk_detector_free(detector);
    return trk_fail(error, "%s has changed since the run began", path);
}

void inputs_free(job_inputs *inputs)
{
    free(inputs->summaries);
    free(inputs->starts);
    free(inputs->cells);
    tracks_header_free(&inputs->header);
}

int inputs_find(const job_inputs *inputs, uint64_t event)
{
    int low = 0, high = inputs->count - 1;
    while (low < high) {
        const int middle = low + (high - low) / 2;
        if (event < inputs->starts[middle + 1])
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
