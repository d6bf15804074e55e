#include "dist/inputs.h"

#include "dist/ranks.h"
#include "hdf5io/events_file.h"
#include "hdf5io/given_reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <zlib.h>

/* Member by member, since the padding between them is undefined. */
#define ADD_MEMBER(sum, member) ((sum) = add_bytes(sum, &(member), sizeof(member)))

static uint32_t add_bytes(uint32_t sum, const void *data, size_t bytes)
{
    return bytes > 0 ? (uint32_t)crc32_z(sum, data, bytes) : sum;
}

static uint32_t geometry_checksum(const trk_detector *detector)
{
    uint32_t sum = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
        ADD_MEMBER(sum, module->geometry_id);
        ADD_MEMBER(sum, module->center);
        ADD_MEMBER(sum, module->rotation);
        ADD_MEMBER(sum, module->half_u);
        ADD_MEMBER(sum, module->half_v);
        ADD_MEMBER(sum, module->pitch);
    }
    return sum;
}

static uint32_t add_field(uint32_t sum, const trk_field *field)
{
    ADD_MEMBER(sum, field->kind);
    ADD_MEMBER(sum, field->value);
    ADD_MEMBER(sum, field->center);
    ADD_MEMBER(sum, field->half_length);
    ADD_MEMBER(sum, field->radius);
    ADD_MEMBER(sum, field->points);
    ADD_MEMBER(sum, field->min);
    ADD_MEMBER(sum, field->max);
    return add_bytes(sum, field->map, trk_field_map_size(field) * sizeof *field->map);
}

static uint32_t conditions_checksum(const trk_detector *detector)
{
    uint32_t sum = 0;
    for (const trk_module *module = detector->modules; module < detector->modules + detector->module_count; module++) {
#define X(type, name, width, required, fallback, meaning) ADD_MEMBER(sum, module->name);
        TRK_MODULE_COLUMNS(X)
#undef X
    }
    sum = add_bytes(sum, detector->dead_cells, detector->dead_cell_count * sizeof *detector->dead_cells);
    sum = add_bytes(sum, detector->material, detector->material_count * sizeof *detector->material);
    sum = add_bytes(sum, detector->material_bins, detector->material_bin_count * sizeof *detector->material_bins);
    ADD_MEMBER(sum, detector->beam);
    return add_field(sum, &detector->field);
}

static void summarise(const char *path, const events_index *index, const trk_detector *detector, input_summary *summary)
{
    summary->events = index->count;
    summary->geometry = geometry_checksum(detector);
    summary->conditions = conditions_checksum(detector);
    memcpy(summary->beam_position, detector->beam.position, sizeof summary->beam_position);
    uint32_t sum = add_bytes(summary->conditions, index->id, index->count * sizeof *index->id);
    sum = add_bytes(sum, index->offset, (index->count + 1) * sizeof *index->offset);
    struct stat file = {0};
    stat(path, &file);
    summary->fingerprint = (tracks_fingerprint){(uint64_t)file.st_size, (uint64_t)file.st_mtime, sum};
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

/* Frees the detector, also on failure, and reads the one that stands in for it. */
static trk_status replace_detector(const char *input, const char *path, trk_detector *detector, trk_error *error)
{
    trk_detector own = *detector;
    *detector = (trk_detector){0};
    trk_status status = inputs_read_detector(path, detector, error);
    if (status == TRK_OK && !has_same_modules(&own, detector)) {
        trk_detector_free(detector);
        status = trk_fail(error, "%s has other modules than %s, or has them in another order", path, input);
    }
    trk_detector_free(&own);
    return status;
}

/* Given tracks are part of the input: a run cannot be resumed with others. */
static trk_status look_at_given(const job_options *options, input_summary *summary, trk_error *error)
{
    given_reader *reader = NULL;
    TRK_TRY(given_open(options->given, &reader, error));
    const bool has_hits = given_has_hits(reader);
    given_close(reader);
    if (!has_hits && !options->config.extension.enabled)
        return trk_fail(error, "%s: /tracks/hit_offset is missing, and tracks without hits cannot be refitted",
                        options->given);
    struct stat file = {0};
    stat(options->given, &file);
    uint32_t sum = (uint32_t)summary->fingerprint.checksum;
    ADD_MEMBER(sum, file.st_size);
    summary->fingerprint.checksum = ADD_MEMBER(sum, file.st_mtime);
    return TRK_OK;
}

static trk_status look_at_input(const job_options *options, const char *path, input_summary *summary, uint32_t **cells,
                                trk_error *error)
{
    events_reader *reader = NULL;
    TRK_TRY(events_open(path, &reader, error));
    trk_detector detector = {0};
    trk_status status = events_read_detector(reader, &detector, error);
    if (status == TRK_OK && options->detector)
        status = replace_detector(path, options->detector, &detector, error);
    if (status == TRK_OK) {
        summarise(path, events_get_index(reader), &detector, summary);
        trk_detector_free(&detector);
        status = count_cells(events_get_index(reader), cells, error);
    }
    events_close(reader);
    return status == TRK_OK && options->given ? look_at_given(options, summary, error) : status;
}

/* `cells_by_input` gets an array for each input that this rank looks at. */
static trk_status share_survey(MPI_Comm ranks, const job_options *options, job_inputs *inputs,
                               uint32_t **cells_by_input, trk_error *error)
{
    trk_status status = TRK_OK;
    for (int i = ranks_self(ranks); i < inputs->count && status == TRK_OK; i += ranks_count(ranks))
        status = look_at_input(options, inputs->paths[i], &inputs->summaries[i], &cells_by_input[i], error);
    TRK_TRY(ranks_agree(ranks, status, error));
    ranks_combine(ranks, inputs->summaries, (size_t)inputs->count * sizeof *inputs->summaries);

    for (int i = 0; i < inputs->count; i++) {
        if (inputs->summaries[i].geometry != inputs->summaries[0].geometry)
            return trk_fail(error, "%s has another geometry than %s; reconstruct it in a run of its own",
                            inputs->paths[i], inputs->paths[0]);
        inputs->starts[i + 1] = inputs->starts[i] + inputs->summaries[i].events;
    }
    inputs->cells = ranks_allocate(ranks, inputs->starts[inputs->count], sizeof *inputs->cells, error);
    if (!inputs->cells)
        return TRK_FAILED;
    for (int i = 0; i < inputs->count; i++)
        if (cells_by_input[i])
            memcpy(inputs->cells + inputs->starts[i], cells_by_input[i],
                   inputs->summaries[i].events * sizeof *inputs->cells);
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
    for (uint64_t side = 0; side < 2; side++)
        inputs->range[side] = first + (end - first) * (options->part[0] + side) / options->part[1];
    return TRK_OK;
}

trk_status inputs_read_detector(const char *path, trk_detector *detector, trk_error *error)
{
    events_reader *reader = NULL;
    TRK_TRY(events_open(path, &reader, error));
    const trk_status status = events_read_detector(reader, detector, error);
    events_close(reader);
    return status;
}

static trk_status read_geometry_ids(const char *path, tracks_header *header, trk_error *error)
{
    trk_detector detector = {0};
    TRK_TRY(inputs_read_detector(path, &detector, error));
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

static trk_status describe_job(const job_options *options, job_inputs *inputs, trk_error *error)
{
    tracks_header *header = &inputs->header;
    TRK_TRY(tracks_header_grow(header, (uint64_t)inputs->count, error));
    header->version = strdup(TRKMPI_VERSION);
    header->configuration = strdup(options->configuration);
    header->last_stage = strdup(trk_stage_name(options->last_stage));
    header->requests = options->requests;
    header->geometry_checksum = inputs->summaries[0].geometry;
    memcpy(header->range, inputs->range, sizeof header->range);
    bool ok = header->version && header->configuration && header->last_stage;
    for (int i = 0; i < inputs->count && ok; i++) {
        header->paths[i] = strdup(inputs->paths[i]);
        header->event_counts[i] = inputs->summaries[i].events;
        header->fingerprints[i] = inputs->summaries[i].fingerprint;
        memcpy(header->beam_positions[i], inputs->summaries[i].beam_position, sizeof header->beam_positions[i]);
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
    TRK_TRY(ranks_agree(ranks, describe_job(options, inputs, error), error));
    return share_geometry_ids(ranks, inputs->paths[0], &inputs->header, error);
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
